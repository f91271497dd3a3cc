import numpy as np
import pytest
from reference_engine import NETWORK_NAMES, make_problem

from bttkm.inference.cores.full import update_full_core
from bttkm.inference.gibbs.cores import sample_full_core


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("inputs", [[0, 1], [3, 0]], ids=["all features", "subspace"])
def test_draws_have_conditional_mean_and_covariance(network_name, inputs):
    inference = make_problem(network_name, inputs=inputs, rank=2, prior_mean=True).inference
    statistics = next(
        inference.row_blocks.iter_statistics(
            inference.columns, inference._get_transfers(), *inference.compute_pseudo_data()
        )
    )
    arguments = statistics, inference.columns[0].features, inference.posterior.get_core_prior(0)
    expected = update_full_core(*arguments)
    rng = np.random.default_rng(0)
    draws = np.array([sample_full_core(*arguments, rng).mean for _ in range(2000)])
    deviations = (draws - expected.mean).reshape(len(draws), -1)
    whitened = np.linalg.solve(np.linalg.cholesky(expected.compute_covariance()), deviations.T)
    assert np.abs(whitened.mean(axis=1)).max() < 0.08
    assert np.abs(np.cov(whitened) - np.eye(len(whitened))).max() < 0.12
