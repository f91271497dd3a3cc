"""The recursion over complete tensors against its dense reference."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from als import reference_als as reference
from numpy.testing import assert_allclose

from bttkm import BayesianALS
from bttkm.als.train_algebra import compute_left_interfaces

NOISE_VARIANCE = 0.3
SHAPES_AND_RANKS = {
    "matrix": ((4, 5), (1, 2, 1)),
    "three axes": ((3, 4, 5), (1, 2, 3, 1)),
    "five axes": ((3, 2, 1, 3, 4), (1, 2, 3, 3, 2, 1)),
    "rank one": ((3, 2, 3), (1, 1, 1, 1)),
}


class Case(NamedTuple):
    samples: np.ndarray
    prior_mean: list


class PriorCovariance(NamedTuple):
    parameter: list
    matrices: list


@pytest.fixture(params=SHAPES_AND_RANKS)
def case(request):
    shape, ranks = SHAPES_AND_RANKS[request.param]
    rng = np.random.default_rng(0)
    tensor = reference.contract_cores(reference.draw_cores(rng, shape, ranks))
    samples = tensor + NOISE_VARIANCE**0.5 * rng.normal(size=(3, *shape))
    return Case(samples, reference.draw_cores(rng, shape, ranks))


@pytest.fixture(params=["isotropic", "dense", "mixed"])
def prior_covariance(request, case):
    rng = np.random.default_rng(1)
    dense_axes = {"isotropic": (), "dense": range(9), "mixed": (1,)}[request.param]
    covariance = PriorCovariance([], [])
    for axis, mean in enumerate(case.prior_mean):
        value = reference.draw_covariance(rng, mean.size) if axis in dense_axes else 2.0 + axis
        covariance.parameter.append(value)
        covariance.matrices.append(np.dot(value, np.eye(mean.size)))
    return covariance


def make_model(prior_mean, prior_covariance, orthogonalize, sweep_count=2):
    return BayesianALS(
        noise_variance=NOISE_VARIANCE,
        prior_mean=prior_mean,
        prior_covariance=prior_covariance,
        orthogonalize=orthogonalize,
        max_iter=sweep_count,
        tol=0,
    )


@pytest.mark.parametrize("sweep_count", [1, 3])
def test_core_updates_match_dense_bayesian_regressions(case, prior_covariance, sweep_count):
    model = make_model(case.prior_mean, prior_covariance.parameter, False, sweep_count)
    means = case.prior_mean
    covariances = prior_covariance.matrices
    for sample in case.samples:
        model.partial_fit(sample)
        means, covariances = reference.run_bayesian_als(
            sample, means, covariances, NOISE_VARIANCE, sweep_count
        )
        arrays = model.cores_ + model.core_covariances_
        for actual, expected in zip(arrays, means + covariances, strict=True):
            assert_allclose(actual, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("orthogonalize", [False, True])
def test_covariance_is_unscented_transform_plus_misfit(case, prior_covariance, orthogonalize):
    model = make_model(case.prior_mean, prior_covariance.parameter, orthogonalize)
    means = case.prior_mean
    covariances = prior_covariance.matrices
    for sample in case.samples:
        model.partial_fit(sample)
        means, covariances = reference.run_bayesian_als(
            sample, means, covariances, NOISE_VARIANCE, 2
        )
    expected_mean, covariance = reference.apply_unscented_transform(means, covariances)
    mean, std = model.predict(return_std=True)
    assert_allclose(mean.ravel(), expected_mean, rtol=0, atol=1e-7)  # the weights reach 1e7
    misfit_variance = std.flat[0] ** 2 - covariance[0, 0]
    assert misfit_variance > -1e-10
    expected = covariance + misfit_variance * np.eye(mean.size)
    assert_allclose(reference.contract_matrix_cores(model.covariance_train()), expected, atol=1e-10)
    assert_allclose(std.ravel() ** 2, expected.diagonal(), rtol=0, atol=1e-10)
    without_misfit = replace(model.model_, sketch=None).compute_entry_variances()
    assert_allclose(without_misfit.ravel(), covariance.diagonal(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("orthogonalize", [False, True])
@pytest.mark.parametrize("variance", [np.inf, 1e14])
def test_flat_prior_matches_plain_als(case, variance, orthogonalize):
    model = make_model(case.prior_mean, variance, orthogonalize, 3).fit(case.samples[0])
    expected = reference.contract_cores(reference.run_als(case.samples[0], case.prior_mean, 3))
    assert_allclose(model.predict(), expected, rtol=0, atol=1e-9)


def test_flat_prior_matches_diffuse_prior_on_later_samples(case):
    flat = make_model(case.prior_mean, np.inf, orthogonalize=True)
    diffuse = make_model(case.prior_mean, 1e14, orthogonalize=True)
    for sample in case.samples:
        flat.partial_fit(sample)
        diffuse.partial_fit(sample)
    assert_allclose(flat.predict(return_std=True), diffuse.predict(return_std=True), atol=1e-9)


def test_orthogonalize_leaves_left_orthogonal_cores(case):
    cores = make_model(case.prior_mean, 2.0, orthogonalize=True).fit(case.samples[0]).cores_
    for interface in compute_left_interfaces(cores)[:-1]:
        assert_allclose(interface.T @ interface, np.eye(interface.shape[1]), atol=1e-10)
