"""The additive model against Bayesian regression on its dense design matrix."""

from dataclasses import replace

import numpy as np
import pytest
from additive_problem import make_additive_problem
from reference_engine import EXACT_TOLERANCE, assert_close
from scipy import optimize
from scipy.special import expit

from bttkm.inference.additive import DENSE_LEVELS, INTERCEPT_PRECISION, AdditivePosterior
from bttkm.inference.likelihoods import NewtonBernoulliLikelihood

FEW = 5
MANY = DENSE_LEVELS + 10


def get_prior_precisions(posterior, design):
    return np.append(INTERCEPT_PRECISION, posterior.precisions[design.effect_indices])


@pytest.mark.parametrize("n_levels", [FEW, MANY])
@pytest.mark.parametrize("block_row_count", [70, 10**6])
def test_update_equals_bayesian_regression(n_levels, block_row_count):
    """The mean is exact. The weights of a sparse effect have independent variances."""
    before, design, observations, _, Phi = make_additive_problem(n_levels)
    design = replace(design, block_row_count=block_row_count)
    after = before.update(design, observations, tolerance=EXACT_TOLERANCE)
    omega = before.likelihood.precision * observations.weights
    precision = Phi.T * omega @ Phi + np.diag(get_prior_precisions(before, design))
    weights = np.linalg.solve(
        precision, Phi.T @ (omega * (observations.targets - observations.offset))
    )
    assert_close(after.weights, weights, 1e-6)
    assert_close(after.fitted, Phi @ weights, 1e-6)

    dense = np.arange(len(weights)) < design.dense_count
    assert len(design.sparse) == (2 if n_levels == MANY else 0)
    covariance = np.linalg.inv(
        precision * (np.outer(dense, dense) | np.eye(len(dense), dtype=bool))
    )
    assert_close(
        after.covariance_triangle + after.covariance_triangle.T,
        covariance[np.ix_(dense, dense)],
        1e-6,
    )
    assert_close(after.variances, covariance.diagonal(), 1e-6)
    rows = np.arange(0, len(Phi), 3)
    assert_close(
        after.compute_row_variance(design, rows), np.diag(Phi @ covariance @ Phi.T)[rows], 1e-6
    )


def test_without_pooling_the_precisions_maximise_the_evidence():
    posterior, design, observations, _, Phi = make_additive_problem(FEW, steps=0, weighted=False)
    for _ in range(200):
        posterior = posterior.update(design, observations, pooling=0.0)

    def compute_log_evidence(prior, noise):
        covariance = Phi / prior @ Phi.T + np.eye(len(Phi)) / noise
        y = observations.targets - observations.offset
        return -0.5 * (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1])

    prior = get_prior_precisions(posterior, design)
    noise = posterior.likelihood.precision
    best = compute_log_evidence(prior, noise)
    for factor in (0.8, 1.25):
        assert compute_log_evidence(prior, factor * noise) < best
        for e in range(len(design.columns)):
            perturbed = prior * np.append(1.0, np.where(design.effect_indices == e, factor, 1.0))
            assert compute_log_evidence(perturbed, noise) < best + 1e-6


def test_sparse_effects_converge_with_default_tolerances():
    posterior, design, observations, _, Phi = make_additive_problem(MANY, steps=15)
    omega = posterior.likelihood.precision * observations.weights
    precision = Phi.T * omega @ Phi + np.diag(get_prior_precisions(posterior, design))
    weights = np.linalg.solve(
        precision, Phi.T @ (omega * (observations.targets - observations.offset))
    )
    assert np.abs(posterior.fitted - Phi @ weights).max() < 0.01


def test_labels_give_ridge_logistic_regression():
    _, design, observations, _, Phi = make_additive_problem(FEW)
    labels = np.random.RandomState(0).rand(len(Phi)) < expit(observations.targets)
    observations = observations._replace(targets=2.0 * labels - 1.0)
    posterior = AdditivePosterior.initialize(design, NewtonBernoulliLikelihood())
    for _ in range(60):
        posterior = posterior.update(design, observations)
    prior = get_prior_precisions(posterior, design)

    def compute_gradient(w):
        return (
            observations.weights * (labels - expit(Phi @ w + observations.offset))
        ) @ Phi - prior * w

    assert_close(posterior.fitted, Phi @ optimize.root(compute_gradient, 0.0 * prior).x, 1e-3)
