from copy import deepcopy

import numpy as np
import pytest
from reference_engine import LEVELS, ReferenceEngine, assert_close, make_problem, to_dense_core

from bttkm.inference import ard
from bttkm.inference.elbo import compute_network_elbo
from bttkm.inference.gamma import Gamma
from bttkm.inference.gauge import optimize_gauge
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.sweep import Schedule

FLAT = ZeroMeanPrior(rank_prior=Gamma(1e-12, 1e-12))
BONDS = [1, 2, 3, 4]


def fit_problem(covariance, **options):
    inference = make_problem("train", **options).inference
    inference.run(FLAT, Schedule(max_iter=2, covariance=covariance))
    return inference


@pytest.fixture(params=["full", "slices", "levels"])
def inference(request):
    return (
        fit_problem("full", **LEVELS) if request.param == "levels" else fit_problem(request.param)
    )


def compute_elbo_after_rank_update(posterior, bond):
    """Update λ, and return the network's ELBO terms. The others do not depend on the gauge."""
    ard.update_rank_precision(posterior, bond, posterior.free_bonds[bond], FLAT.rank_prior)
    return compute_network_elbo(posterior, FLAT.feature_prior, FLAT.rank_prior)


@pytest.mark.parametrize("bond", BONDS)
def test_gauge_step_preserves_function_at_new_features(inference, bond):
    before = ReferenceEngine(inference)
    rng = np.random.RandomState(0)
    new_features = [rng.standard_normal((10, mean.shape[-1])) for mean in before.means]
    optimize_gauge(inference.posterior, bond)
    after = ReferenceEngine(inference)
    assert np.abs(after.means[bond] - before.means[bond]).max() > 0.01
    for actual, expected in zip(
        after.compute_moments(new_features), before.compute_moments(new_features), strict=True
    ):
        assert_close(actual, expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_transform_axis_matches_dense_transform(inference, axis):
    core = inference.posterior.factors[1].core
    assert getattr(core, "prior_factors", True)
    mean, covariance = to_dense_core(core)
    factors = [np.eye(size) for size in mean.shape]
    factors[axis] = np.random.RandomState(0).standard_normal((3, 3))
    kronecker = np.kron(np.kron(*factors[:2]), factors[2])
    transformed = core.transform_axis(axis, factors[axis])
    covariance = kronecker @ covariance @ kronecker.T
    assert_close(to_dense_core(transformed)[0].ravel(), kronecker @ mean.ravel())
    assert_close(to_dense_core(transformed)[1], covariance)
    delta_indicators = np.eye(len(inference.posterior.factors[1].feature_indices))[
        ReferenceEngine(inference).delta_indices[1]
    ]
    variance = covariance.diagonal().reshape(mean.shape) @ delta_indicators
    assert_close(transformed.compute_deviations(0.0 * variance).variance, variance)
    assert_close(transformed.log_det, np.linalg.slogdet(covariance)[1])


@pytest.mark.parametrize("bond", BONDS)
def test_gauge_step_maximizes_elbo(inference, bond):
    posterior = inference.posterior
    rng = np.random.RandomState(0)
    initial_elbo = compute_elbo_after_rank_update(deepcopy(posterior), bond)
    optimize_gauge(posterior, bond)
    best = compute_elbo_after_rank_update(posterior, bond)
    assert best > initial_elbo + 1e-3
    for _ in range(10):
        other = deepcopy(posterior)
        change = np.eye(3) + 0.01 * rng.standard_normal((3, 3))
        other.factors[bond - 1].transform_axis(1, change.T)
        other.factors[bond].transform_axis(0, np.linalg.inv(change))
        assert compute_elbo_after_rank_update(other, bond) < best


@pytest.mark.parametrize("options", [{"inputs": [0]}, {"inputs": [1], **LEVELS}])
def test_mackay_update_has_fixed_point_of_plain_update(options):
    inference = make_problem("train", **options).inference
    prior = Gamma(0.5, 0.5)
    inference.run(ZeroMeanPrior(prior), Schedule(max_iter=200, tol=0))
    fixed_point = ard.compute_relevance(inference.posterior, 0, prior).fixed_point
    assert_close(fixed_point, inference.posterior.factors[0].feature_precision)
