import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference_engine import LEVELS, make_problem
from scipy.signal import lfilter

from bttkm.inference.gamma import Gamma
from bttkm.inference.gibbs.chains import ChainConfig, SamplingProblem, sample_chains
from bttkm.inference.gibbs.diagnostics import compute_diagnostics
from bttkm.inference.gibbs.sampler import Hyperpriors


def make_autoregressive_draws(correlation):
    """Return 4 chains of 2,000 draws of 5 independent AR(1) quantities."""
    noise = np.random.default_rng(0).standard_normal((4, 2000, 5))
    return lfilter([1.0], [1.0, -correlation], noise, axis=1)


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.9])
def test_effective_sample_size_matches_autoregressive_theory(correlation):
    r_hat, effective_size = compute_diagnostics(make_autoregressive_draws(correlation))
    assert_allclose(effective_size.mean(), 8000 * (1 - correlation) / (1 + correlation), rtol=0.15)
    assert r_hat.max() < 1.03


@pytest.mark.parametrize("fault", ["shifted chain", "trend"])
def test_r_hat_detects_nonstationary_chains(fault):
    draws = make_autoregressive_draws(0.0)
    if fault == "trend":
        draws += np.linspace(0, 3, 2000)[:, None]
    else:
        draws[0] += 2.0
    r_hat, effective_size = compute_diagnostics(draws)
    assert r_hat.min() > 1.2
    assert effective_size.max() < 50


def test_constant_quantity_has_finite_diagnostics():
    assert np.isfinite(compute_diagnostics(np.ones((2, 4, 1)))).all()


def test_chains_are_thinned_and_do_not_depend_on_serialization():
    inference = make_problem("train", inputs=[0, 1], rank=2, **LEVELS).inference
    hyperpriors = Hyperpriors(Gamma(1.0, 1.0), None)
    problem = SamplingProblem(inference.columns, inference.observations, hyperpriors)
    config = ChainConfig(chain_count=2, draw_count=40, stored_count=10)
    arguments = problem, inference.posterior, inference.likelihood, config

    def map_with_pickling(function, states):
        return [pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(s))) for s in states]

    progress = []
    sample = sample_chains(*arguments, np.random.default_rng(0), map, progress.append)
    pickled_sample = sample_chains(*arguments, np.random.default_rng(0), map_with_pickling)
    assert [weights.shape for weights in sample.weights] == [(10, 1, 2, 4), (10, 2, 1, 4)]
    assert len(set(sample.noise_precisions)) == 80
    assert sum(progress) == 2 * 60
    assert_array_equal(sample.weights[0], pickled_sample.weights[0])
