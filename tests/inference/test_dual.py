"""The dual solution and its rounding, against the full weight tensor of a small problem."""

from functools import reduce

import numpy as np
import pytest
from numpy.polynomial import legendre
from numpy.testing import assert_allclose
from scipy import optimize, stats

from bttkm.als.train_algebra import contract
from bttkm.inference.cores.isotropic import IsotropicCore
from bttkm.inference.dual import DualPrior
from bttkm.inference.rounding import round_to_tensor_train
from bttkm.inference.smoothness import SMOOTHNESS_PRIORS

RNG = np.random.RandomState(0)
X = RNG.uniform(-1, 1, (3, 40))
WEIGHTS = RNG.uniform(0.5, 2, 30)
Y = (np.sin(2 * X[0]) * X[1] + 0.05 * RNG.randn(40))[:30]
DEGREES = np.array([[0, 1, 2, 3], [0, 1, 2, 3], [0, 1, 2, -1]])


def compute_polynomials(x, degree):
    return legendre.legvander(x, degree) * np.sqrt(2 * np.arange(degree + 1) + 1)


FEATURES, NEW_FEATURES = np.split(compute_polynomials(X, 3), [30], axis=1)


def make_perturbed_prior(prior_index):
    prior = DualPrior.initialize(prior_index, DEGREES)
    perturbation = np.random.RandomState(1).uniform(0, 0.3, len(prior.parameters))
    return prior._replace(parameters=np.append((prior.parameters + perturbation)[:-1], -5.0))


def expand_features(features):
    return np.array([reduce(np.kron, row) for row in features.swapaxes(0, 1)])


@pytest.mark.parametrize("prior_index", [0, 1])
def test_dual_equals_bayesian_regression_on_full_tensor(prior_index):
    dual = make_perturbed_prior(prior_index).compute_posterior(FEATURES, Y, WEIGHTS)
    phi = expand_features(FEATURES)
    prior = reduce(np.kron, dual.covariances)

    def solve_primal(rows):
        scaled = phi[rows].T / dual.noise[rows]
        covariance = np.linalg.inv(scaled @ phi[rows] + np.linalg.inv(prior))
        return covariance @ scaled @ Y[rows], covariance

    mean, covariance = solve_primal(slice(None))
    alpha, residuals = dual.solve_coefficients(Y)
    assert_allclose(
        dual.compute_kernel(NEW_FEATURES) @ alpha, expand_features(NEW_FEATURES) @ mean, rtol=1e-7
    )
    assert_allclose(
        dual.compute_variance(NEW_FEATURES),
        np.diag(expand_features(NEW_FEATURES) @ covariance @ expand_features(NEW_FEATURES).T),
        rtol=1e-6,
    )
    assert residuals[0] == pytest.approx(Y[0] - phi[0] @ solve_primal(slice(1, None))[0])


@pytest.mark.parametrize("prior_index", [0, 1])
def test_loss_equals_negative_log_evidence_with_correct_gradient(prior_index):
    def compute_loss(parameters):
        return (
            make_perturbed_prior(prior_index)
            ._replace(parameters=parameters)
            .compute_loss(FEATURES, Y, WEIGHTS)
        )

    initial_values = make_perturbed_prior(prior_index).parameters
    assert_allclose(
        compute_loss(initial_values)[1],
        optimize.approx_fprime(initial_values, lambda p: compute_loss(p)[0], 1e-6),
        atol=1e-3,
    )
    differences = []
    for noise in (-5.0, -2.0):
        prior = make_perturbed_prior(prior_index)._replace(
            parameters=np.append(initial_values[:-1], noise)
        )
        dual = prior.compute_posterior(FEATURES, Y, WEIGHTS)
        distribution = stats.multivariate_normal(
            cov=dual.compute_kernel(FEATURES) + np.diag(dual.noise)
        )
        differences.append(compute_loss(prior.parameters)[0] + distribution.logpdf(Y))
    assert differences[0] == pytest.approx(differences[1])


@pytest.mark.parametrize("prior_index", [0, 1])
def test_optimisation_finds_irrelevant_input_and_noise(prior_index):
    prior = DualPrior.initialize(prior_index, DEGREES).optimize_evidence(FEATURES, Y, np.ones(30))[
        1
    ]
    dual = prior.compute_posterior(FEATURES, Y, np.ones(30))
    relevances = np.trace(dual.covariances[:, 1:, 1:], axis1=1, axis2=2) / dual.covariances[:, 0, 0]
    assert relevances[2] < 0.01 * relevances[:2].min()
    assert 0.025 < dual.noise[0] ** 0.5 < 0.1


def test_the_stationary_prior_is_the_squared_exponential():
    x = np.linspace(0, 1, 50)
    kernel = np.exp(-0.5 * (np.subtract.outer(x, x) / 0.2) ** 2)
    covariance = SMOOTHNESS_PRIORS[1].compute_derivatives(
        np.log([[3.0, 0.2]]), np.arange(24)[None]
    )[0, 0]
    features = compute_polynomials(2 * x - 1, 23)
    assert_allclose(features @ covariance @ features.T, 3 * kernel, atol=1e-7)


def test_rounding_respects_tolerance_and_max_rank():
    rng = np.random.RandomState(0)
    factors = [rng.randn(30, size) for size in (5, 6, 4, 5)]
    weights = np.full(30, 1e-9)
    weights[:3] = 1.0
    tensor = np.einsum("n,na,nb,nc,nd->abcd", weights, *factors)
    cores = round_to_tensor_train(weights, factors, 8, 1e-5, rng)
    assert [len(core) for core in cores] == [1, 3, 3, 3]
    assert_allclose(contract([core.swapaxes(1, 2) for core in cores]), tensor, atol=1e-6)
    cores = round_to_tensor_train(weights, factors, 2, 0.0, rng)
    assert [len(core) for core in cores] == [1, 2, 2, 2]
    (only_core,) = round_to_tensor_train(weights, factors[:1], 8, 1e-5, rng)
    assert_allclose(only_core[0, 0], weights @ factors[0])


def test_an_isotropic_core_has_the_moments_of_its_draws():
    core = IsotropicCore(RNG.randn(1, 2, 3), np.array([0.1, 1.0, 2.0]))
    environment = RNG.randn(2)
    draws = core.sample_weights(40_000, np.random.RandomState(0))[:, 0]
    assert_allclose(
        (environment @ draws).var(axis=0), core.compute_feature_covariance(environment), rtol=0.03
    )
    second = core.compute_transfer(np.eye(3)[None]).second_moment[0]
    assert_allclose(second[[0, 2]], np.square(draws).sum(axis=2).mean(axis=0), rtol=0.03)
