import numpy as np
import pytest

from bttkm.experiments.baselines import textbook
from bttkm.experiments.studies.speed_sweeps import to_textbook_state
from bttkm.experiments.studies.synthetic import make_power_columns
from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import GaussianLikelihood, Observations
from bttkm.inference.networks import TENSOR_TRAIN
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.sweep import Inference, Schedule


@pytest.mark.parametrize("max_block_entries", [500, 10**6])
def test_textbook_matches_engine(max_block_entries):
    rng = np.random.RandomState(0)
    prior = ZeroMeanPrior()
    X = rng.standard_normal((40, 4))
    columns = make_power_columns(X, 4, 0.2)
    observations = Observations(X[:, 0] * X[:, 1], np.ones(40))
    posterior = prior.initialize_posterior(TENSOR_TRAIN, columns, 3, rng)[0]
    inference = Inference(
        posterior, columns, observations, GaussianLikelihood(Gamma(2.0, 0.1), 50.0)
    )
    state = to_textbook_state(inference, inference.likelihood.precision)
    for _ in range(3):
        textbook.run_sweep(state, max_block_entries)
        inference.update_cores(prior, Schedule())
        inference.update_moments()
    expected = to_textbook_state(inference, 1.0)
    for actual, array in zip(
        [*state.means, *state.covariances], [*expected.means, *expected.covariances], strict=True
    ):
        np.testing.assert_allclose(actual, array, rtol=0, atol=1e-8 * np.abs(array).max())
