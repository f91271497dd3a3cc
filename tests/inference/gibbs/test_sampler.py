"""The sampler against the joint distribution that it should leave invariant."""

from dataclasses import replace

import numpy as np
import pytest
from reference_engine import ADDITIVE_LEVELS, LEVELS, make_problem
from scipy.special import digamma, expit, polygamma

from bttkm.features.design import BasisConfig
from bttkm.inference.gamma import Gamma
from bttkm.inference.gibbs.diagnostics import compute_diagnostics
from bttkm.inference.gibbs.sampler import GibbsSampler, Hyperpriors
from bttkm.inference.likelihoods import BernoulliLikelihood, GaussianLikelihood

PRECISION_PRIOR = Gamma(6.0, 3.0)
NOISE_PRIOR = Gamma(5.0, 5.0)
SWEEP_COUNT = 1200
TOY_SIZE = {"row_count": 6, "rank": 2, "basis": BasisConfig("power", 3, False, 0.2)}


def simulate_targets(sampler, rng):
    """Draw the targets from the likelihood, given the sampler's current f and τ."""
    f = sampler.mean
    if isinstance(sampler.likelihood, BernoulliLikelihood):
        return np.where(rng.random(len(f)) < expit(f), 1.0, -1.0)
    return f + rng.standard_normal(len(f)) / np.sqrt(sampler.likelihood.precision)


def compute_standardized_statistics(sampler):
    """Return statistics of the state that have mean 0 under the prior."""

    def standardize_logs(precisions, prior):
        expected_log = digamma(prior.shape) - np.log(prior.rate)
        scores = (np.log(precisions) - expected_log) / np.sqrt(polygamma(1, prior.shape))
        return [scores.mean(), np.mean(scores**2) - 1.0]

    posterior = sampler.posterior
    statistics = []
    for core_index, factor in enumerate(posterior.factors):
        weighted_squares, counts = posterior.compute_weighted_squares(core_index)
        statistics.append(weighted_squares.sum() / counts.sum() - 1.0)
        statistics += standardize_logs(factor.feature_precision, PRECISION_PRIOR)
    for bond in posterior.free_bonds:
        statistics += standardize_logs(posterior.rank_precisions[bond], PRECISION_PRIOR)
    if isinstance(sampler.likelihood, GaussianLikelihood):
        statistics += standardize_logs(np.array([sampler.likelihood.precision]), NOISE_PRIOR)
    return statistics


def run_geweke_test(network_name, options, feature_prior=PRECISION_PRIOR):
    """Alternate sweeps with fresh targets, and return the z-score of each statistic's mean.

    If every conditional is right, the state's stationary distribution is the prior (Geweke, 2004).
    """
    inference = make_problem(network_name, **TOY_SIZE | options).inference
    likelihood = inference.likelihood
    if isinstance(likelihood, GaussianLikelihood):
        likelihood = replace(likelihood, prior=NOISE_PRIOR, precision=1.0)
    rng = np.random.default_rng(0)
    hyperpriors = Hyperpriors(feature_prior, PRECISION_PRIOR)
    sampler = GibbsSampler(
        inference.posterior, inference.columns, inference.observations, likelihood, hyperpriors, rng
    )
    draws = []
    for _ in range(SWEEP_COUNT):
        sampler.observations = sampler.observations._replace(targets=simulate_targets(sampler, rng))
        sampler.sample_sweep()
        draws.append(compute_standardized_statistics(sampler))
    draws = np.array(draws[50:])
    effective_sizes = compute_diagnostics(draws[None]).effective_sample_size
    assert effective_sizes.min() > 25
    return draws.mean(axis=0) / draws.std(axis=0) * np.sqrt(effective_sizes)


@pytest.mark.parametrize(
    ("network_name", "options"),
    [
        ("train", {"inputs": [0, 3, 4]}),
        ("cp", {"inputs": [0, 3], "prior_mean": True}),
        (
            "train",
            {"inputs": [0, 1], "prior_mean": True, "likelihood": BernoulliLikelihood()} | LEVELS,
        ),
        ("train", {"inputs": [1, 3]} | ADDITIVE_LEVELS),
    ],
    ids=["tensor train", "cp with a prior mean", "classes with a category", "additive levels"],
)
def test_sampler_passes_geweke_test(network_name, options):
    assert np.abs(run_geweke_test(network_name, options)).max() < 3.5


def test_geweke_test_detects_wrong_conditional():
    z_scores = run_geweke_test("cp", {"inputs": [0, 3]}, feature_prior=Gamma(6.5, 3.0))
    assert np.abs(z_scores).max() > 3.5
