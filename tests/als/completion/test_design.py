"""The sparse normal equations and the slice sampler against dense references."""

import numpy as np
import pytest
from als.reference_als import build_design_matrix, contract_cores, draw_cores, draw_covariance
from numpy.testing import assert_allclose

from bttkm.als.completion.design import CompletionDesign, NormalEquations
from bttkm.als.completion.slices import MAX_BATCHED_SIZE, SlicePrior, sample_slices


@pytest.mark.parametrize("observed_fraction", [0.04, 0.7])
@pytest.mark.parametrize(
    ("shape", "ranks"),
    [((9, 12), (1, 3, 1)), ((7, 10, 5), (1, 2, 3, 1)), ((3, 4, 1, 5, 6), (1, 2, 3, 3, 2, 1))],
)
def test_normal_equations_match_dense_design_matrix(shape, ranks, observed_fraction):
    rng = np.random.default_rng(0)
    cores = draw_cores(rng, shape, ranks)
    is_observed = rng.random(shape) < observed_fraction
    weights, values = rng.random((2, is_observed.sum()))
    design = CompletionDesign(np.nonzero(is_observed), shape)
    left_interfaces = design.compute_left_interfaces(cores)
    right_interfaces = design.compute_right_interfaces(cores)
    entries = design.evaluate_entries(left_interfaces[-1], cores[-1])
    assert_allclose(entries, contract_cores(cores)[is_observed])
    for axis, core in enumerate(cores):
        matrix = build_design_matrix(cores, axis)[is_observed.ravel()].reshape(-1, *core.shape)
        rows = matrix.transpose(2, 0, 1, 3).reshape(shape[axis], len(weights), -1)
        equations = design.compute_normal_equations(
            axis, left_interfaces[axis], right_interfaces[axis], weights, values
        )
        assert_allclose(equations.grams, rows.mT * weights @ rows, atol=1e-10)
        assert_allclose(equations.shifts, weights * values @ rows, atol=1e-10)


@pytest.mark.parametrize("size", [3, MAX_BATCHED_SIZE + 1])
def test_slice_draws_have_the_conditional_mean_and_covariance(size):
    rng = np.random.default_rng(0)
    gram = draw_covariance(rng, size)
    shift = rng.normal(size=size)
    prior = SlicePrior(mean=rng.normal(size=size), precision=rng.random(size))
    equations = NormalEquations(np.tile(gram, (4000, 1, 1)), np.tile(shift, (4000, 1)))
    draws = sample_slices(equations, prior, rng)
    covariance = np.linalg.inv(gram + np.diag(prior.precision))
    expected_mean = covariance @ (shift + prior.precision * prior.mean)
    assert_allclose(draws.mean(axis=0), expected_mean, atol=0.06)
    assert_allclose(np.cov(draws.T), covariance, atol=0.06)
