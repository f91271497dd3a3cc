"""A fitted member's moments, draws and effect curves against its dense posterior."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from additive_problem import build_design_matrix, make_additive_problem
from reference_engine import (
    COSINES,
    LEVELS,
    NETWORK_NAMES,
    ReferenceEngine,
    assert_close,
    make_problem,
    to_dense_features,
)

from bttkm.features.points import Points
from bttkm.inference.additive import DENSE_LEVELS
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.sweep import Schedule
from bttkm.members.additive.model import AdditiveModel
from bttkm.members.network.model import FittedNetwork

CORE_TYPES = {
    "full": ("full", {"basis": COSINES}),
    "slices": ("slices", {"basis": COSINES}),
    "two levels": ("slices", {"basis": COSINES, "categories": [3]}),
    "levels": ("slices", LEVELS | {"basis": COSINES}),
    "additive levels": ("slices", LEVELS | {"basis": replace(COSINES, min_level_rows=np.inf)}),
}
GRID = np.array([0.0, 1.0, 2.0, -1.0, np.nan])
OFFSET = 0.7


@pytest.fixture(scope="module", params=list(product(NETWORK_NAMES, CORE_TYPES)), ids=" ".join)
def network(request):
    network_name, core_type = request.param
    covariance, options = CORE_TYPES[core_type]
    inference, terms, X = make_problem(
        network_name, inputs=[0, 1, 3], rank=2, prior_mean=True, weighted=True, **options
    )
    inference.run(ZeroMeanPrior(), Schedule(2, covariance=covariance))
    weights = inference.observations.weights
    return SimpleNamespace(
        member=FittedNetwork.from_posterior(inference.posterior, terms, OFFSET, weights),
        reference=ReferenceEngine(inference),
        terms=terms,
        X=X,
        row_fractions=weights / weights.sum(),
    )


@pytest.fixture(scope="module", params=[5, DENSE_LEVELS + 10], ids=["few levels", "many levels"])
def additive(request):
    posterior, design, observations, (terms, X), _ = make_additive_problem(request.param, steps=4)
    covariance = np.diag(posterior.variances)
    dense = slice(design.dense_count)
    covariance[dense, dense] = posterior.covariance_triangle + posterior.covariance_triangle.T
    return SimpleNamespace(
        member=AdditiveModel.from_posterior(posterior, design, terms, OFFSET, observations.weights),
        mean=posterior.weights,
        covariance=covariance,
        compute_features=lambda rows: build_design_matrix(terms, design, rows),
        X=X,
        row_fractions=observations.weights / observations.weights.sum(),
    )


def compute_dense_features(terms, X):
    columns = zip(terms, X.T, strict=True)
    return [to_dense_features(term.basis.compute_features(values)) for term, values in columns]


def substitute_input(X, input_index, values):
    """Return every row of ``X`` with each of ``values``, of shape (values · rows, inputs)."""
    result = np.tile(X, (len(values), 1))
    result[:, input_index] = np.repeat(values, len(X))
    return result


def assert_draws_have_moments(member, rows, mean, variance):
    draws = member.sample_functions(Points(rows), 3000, np.random.RandomState(0))
    assert np.abs((draws.mean(axis=0) - mean) / np.sqrt(variance / len(draws))).max() < 4.5
    np.testing.assert_allclose(draws.var(axis=0), variance, rtol=0.2)


def test_network_moments_and_draws_match_reference(network):
    rows = substitute_input(network.X[:2], 1, GRID)
    mean, variance = network.reference.compute_moments(compute_dense_features(network.terms, rows))
    moments = network.member.predict_moments(Points(rows))
    assert_close(np.array(moments), np.array([mean + OFFSET, variance]), 1e-6)
    assert_draws_have_moments(network.member, rows, mean + OFFSET, variance)


@pytest.mark.parametrize("input_index", range(3))
def test_network_curve_is_partial_dependence_with_core_variance(network, input_index):
    reference = network.reference
    core_mean = reference.means[input_index]
    values = np.append(GRID, network.X[:, input_index])
    rows = substitute_input(network.X, input_index, values)
    features = compute_dense_features(network.terms, rows)

    def compute_centred_dependence(core_weights):
        reference.means[input_index] = core_weights.reshape(core_mean.shape)
        latent = reference.compute_accumulators(range(3), features)[0].sum(axis=1)
        reference.means[input_index] = core_mean
        curve = latent.reshape(len(values), -1) @ network.row_fractions
        return curve[: len(GRID)] - network.row_fractions @ curve[len(GRID) :]

    jacobian = np.array([compute_centred_dependence(unit) for unit in np.eye(core_mean.size)]).T
    mean, variance = network.member.compute_effect_curve(input_index, GRID)
    assert_close(mean, jacobian @ core_mean.ravel(), 1e-6)
    covariance = jacobian @ reference.covariances[input_index] @ jacobian.T
    assert_close(variance, np.diag(covariance), 1e-5)


def test_network_curve_at_no_values_is_empty(network):
    assert np.shape(network.member.compute_effect_curve(1, GRID[:0])) == (2, 0)


def test_network_input_variance_equals_resampling_variance(network):
    fractions = network.row_fractions
    for input_index, variance in enumerate(network.member.compute_input_variances(3)):
        rows = substitute_input(network.X, input_index, network.X[:, input_index])
        latent = network.member.predict_mean(Points(rows)).reshape(len(fractions), -1)
        expected = fractions @ (latent - fractions @ latent) ** 2 @ fractions
        assert variance == pytest.approx(expected, rel=1e-5)


def test_additive_moments_and_draws_match_reference(additive):
    rows = np.vstack([substitute_input(additive.X[:1], index, GRID) for index in range(4)])
    features = additive.compute_features(rows)
    expected_mean = features @ additive.mean + OFFSET
    expected_variance = np.diag(features @ additive.covariance @ features.T)
    mean, variance = additive.member.predict_moments(Points(rows))
    assert_close(mean, expected_mean)
    assert_close(variance, expected_variance, 1e-5)
    assert_draws_have_moments(additive.member, rows, expected_mean, expected_variance)

    mean, variance = additive.member.to_point_estimate(2.0).predict_moments(Points(rows))
    assert_close(mean, 2.0 * expected_mean, 2e-3)  # negligible effects are dropped
    assert not variance.any()


@pytest.mark.parametrize("input_index", range(4))
def test_additive_curves_and_input_variances_match_reference(additive, input_index):
    def compute_features_at(values):
        return additive.compute_features(substitute_input(additive.X[:1], input_index, values))

    row_features = compute_features_at(additive.X[:, input_index])
    jacobian = compute_features_at(GRID) - additive.row_fractions @ row_features
    mean, variance = additive.member.compute_effect_curve(input_index, GRID)
    assert_close(mean, jacobian @ additive.mean)
    assert_close(variance, np.diag(jacobian @ additive.covariance @ jacobian.T), 1e-5)
    expected = np.cov(row_features @ additive.mean, aweights=additive.row_fractions, ddof=0)
    assert additive.member.compute_input_variances(5)[input_index] == pytest.approx(expected)
