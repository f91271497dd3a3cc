"""One core is a generalised linear model, whose optimum a root finder gives independently."""

import numpy as np
import pytest
from reference_engine import COSINES, NOISE_PRIOR, assert_close, get_row_features, make_terms
from scipy import optimize
from scipy.special import expit

from bttkm.inference import start
from bttkm.inference.likelihoods import (
    MAX_LOGIT_STEP,
    NewtonBernoulliLikelihood,
    Observations,
    QuasiLikelihood,
)
from bttkm.inference.networks import TENSOR_TRAIN
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.sweep import Inference, Schedule

X = np.random.RandomState(0).uniform(-1, 1, 2000)
WEIGHT = np.resize([0.0, 1.0, 2.5], len(X))
DELTA = 0.5


def fit_single_core(y, likelihood, initial_intercept=0.0):
    """Run 80 core updates. Return the engine, the features (N, M) and the mean weights (M,)."""
    columns = [term.column for term in make_terms(X[:, None], COSINES)]
    first = initial_intercept * np.eye(1, 4)[None]
    posterior = start.initialize_posterior(TENSOR_TRAIN, columns, [first], feature_precision=DELTA)
    inference = Inference(posterior, columns, Observations(y, WEIGHT, 0.2), likelihood)
    for _ in range(80):
        inference.update_cores(ZeroMeanPrior(), Schedule())
        inference.update_moments()
    return inference, get_row_features(inference)[0], posterior.factors[0].core.mean.ravel()


@pytest.mark.parametrize("power", [1.0, 1.5, 2.0])
@pytest.mark.parametrize("initial_intercept", [-12.0, 0.0, 12.0])
def test_quasi_likelihood_solves_score_equation_from_any_start(power, initial_intercept):
    rng = np.random.RandomState(1)
    y = np.exp(X + rng.standard_normal(len(X))) * (rng.rand(len(X)) < 0.6)
    _, phi, actual = fit_single_core(y, QuasiLikelihood(NOISE_PRIOR, 0.7, power), initial_intercept)

    def compute_score(w):
        mu = np.exp(phi @ w + 0.2)
        return 0.7 * (WEIGHT * (y - mu) * mu ** (1 - power)) @ phi - DELTA * w

    assert_close(actual, optimize.root(compute_score, np.zeros(4), tol=1e-12).x, 1e-6)


@pytest.mark.parametrize("power", [1.0, 2.0])
def test_quasi_likelihood_estimates_dispersion(power):
    mu = np.exp(X)
    y = np.random.RandomState(1).gamma(mu ** (2 - power) / 0.25, 0.25 * mu ** (power - 1))
    likelihood = QuasiLikelihood(NOISE_PRIOR, 1.0, power)
    learned = likelihood.update_posterior(Observations(y, WEIGHT), X, np.zeros(len(X)))
    assert learned.precision == pytest.approx(4.0, rel=0.15)


def test_quasi_likelihood_step_is_limited_to_log_ratio():
    y = np.array([0.0, 0.5, 1.0, 3.0, 1e6])
    zeros = np.zeros(5)
    observations = Observations(y, np.ones(5))
    precision, target = QuasiLikelihood(NOISE_PRIOR, 1.0).compute_pseudo_data(
        observations, zeros, zeros
    )
    assert_close(target[2:], np.log(y[2:]))
    np.testing.assert_allclose(precision * target, y - 1.0)


@pytest.mark.parametrize("initial_intercept", [-25.0, 0.0, 25.0])
def test_newton_steps_zero_expected_logistic_gradient(initial_intercept):
    labels = np.random.RandomState(1).rand(len(X)) < expit(4 * X)
    inference, phi, actual = fit_single_core(
        2.0 * labels - 1.0, NewtonBernoulliLikelihood(), initial_intercept
    )
    nodes, quadrature_weights = np.polynomial.hermite_e.hermegauss(20)
    deviations = np.sqrt(inference.variance)[:, None] * nodes

    def compute_gradient(w):
        probability = (
            expit((phi @ w + 0.2)[:, None] + deviations)
            @ quadrature_weights
            / quadrature_weights.sum()
        )
        return (WEIGHT * (labels - probability)) @ phi - DELTA * w

    assert_close(
        actual, optimize.root(compute_gradient, np.zeros(4)).x, 1e-2
    )  # the probit approximation


def test_newton_step_is_bounded_and_preserves_gradient():
    f = np.linspace(-40, 40, 17)
    observations = Observations(np.ones(17), np.ones(17))
    precision, target = NewtonBernoulliLikelihood().compute_pseudo_data(
        observations, f, np.zeros(17)
    )
    assert np.abs(target - f).max() <= MAX_LOGIT_STEP
    assert_close(precision * (target - f), expit(-f))
