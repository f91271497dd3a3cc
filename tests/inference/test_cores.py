import numpy as np
import pytest
from reference_engine import NETWORK_NAMES, assert_close, get_row_features, make_problem

from bttkm.inference.evaluate import iter_environments
from bttkm.inference.gaussian import NumericalError, solve_gaussian
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.sweep import Schedule


@pytest.fixture(params=NETWORK_NAMES)
def inference(request):
    inference = make_problem(request.param, rank=2, prior_mean=True).inference
    inference.run(ZeroMeanPrior(), Schedule(max_iter=2))
    return inference


def test_input_with_few_values_has_reduced_solve(inference):
    assert [
        factor.core.covariance_triangle.shape[-1] for factor in inference.posterior.factors
    ] == [4, 3, 1, 2, 4]


@pytest.mark.parametrize("d", [0, 1])
def test_sampled_weights_have_posterior_mean_and_covariance(inference, d):
    core = inference.posterior.factors[d].core
    draws = (core.to_fitted().sample_weights(20_000, np.random.RandomState(0)) - core.mean).reshape(
        20_000, -1
    )
    white = np.linalg.solve(np.linalg.cholesky(core.compute_covariance()), draws.T)
    assert np.abs(white @ white.T / 20_000 - np.eye(len(white))).max() < 0.05


def test_core_contracted_with_environment_equals_function(inference):
    means = [factor.core.mean for factor in inference.posterior.factors]
    cores = list(zip(get_row_features(inference), means, strict=True))
    actual = iter_environments(
        inference.posterior.network, [np.einsum("nm,...m->n...", *core) for core in cores]
    )
    for environment, (phi, mean) in zip(actual, cores, strict=True):
        assert_close(
            np.einsum("ni,im,nm->n", environment, mean.reshape(-1, 4), phi), inference.mean
        )


@pytest.mark.parametrize("entry", [-1.0, 0.0, np.inf, np.nan])
def test_indefinite_or_nonfinite_precision_raises(entry):
    with pytest.raises(NumericalError):
        solve_gaussian(np.diag([1.0, entry]), np.ones(2))
