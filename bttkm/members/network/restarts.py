"""Recovering a network's true size: restarts, and an evidence test for each feature."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bttkm.inference.ard import compute_feature_evidence
from bttkm.inference.column import Indicators
from bttkm.inference.likelihoods import Likelihood, Observations
from bttkm.inference.sweep import History
from bttkm.members.network.trainer import NetworkTrainer


class NetworkFit(NamedTuple):
    trainer: NetworkTrainer
    history: History


def fit_with_restarts(
    create_trainer: Callable[[], NetworkTrainer],
    observations: Observations,
    likelihood: Likelihood,
    rng: np.random.RandomState,
    restart_count: int,
    min_evidence: float,
) -> NetworkFit:
    """Return the fit with the highest ELBO among ``restart_count`` random starts.

    In each, features with under ``min_evidence`` nats are dropped one at a time, and the sweeps
    resume after each.
    """

    def fit_once() -> NetworkFit:
        trainer = create_trainer()
        history = trainer.fit(observations, likelihood, rng)
        schedule = replace(trainer.config.schedule, warm_up_sweeps=0)
        while min_evidence and _drop_weakest_feature(trainer, min_evidence):
            state = trainer.get_state()
            if schedule.fixed_noise:
                state = state._replace(likelihood=likelihood)
            resumed = trainer.run_sweeps(state, observations, schedule)
            history = History(history.elbos + resumed.elbos, resumed.converged)
        return NetworkFit(trainer, history)

    return max((fit_once() for _ in range(restart_count)), key=lambda fit: fit.history.elbos[-1])


def _drop_weakest_feature(trainer: NetworkTrainer, min_evidence: float) -> bool:
    """Drop the non-constant feature with the lowest evidence, if that is under ``min_evidence``."""
    posterior = trainer.inference.posterior
    weak_features = []
    for core_index, column in enumerate(trainer.inference.columns):
        has_constant = trainer.config.basis.centred or isinstance(column.features, Indicators)
        evidence = compute_feature_evidence(posterior, core_index)
        if len(evidence) > 1:
            weak_features += [
                (evidence[feature_index], core_index, feature_index)
                for feature_index in range(1 if has_constant else 0, len(evidence))
                if evidence[feature_index] < min_evidence
            ]
    if not weak_features:
        return False
    _, core_index, feature_index = min(weak_features)
    factor = posterior.factors[core_index]
    factor.select_features(np.delete(np.arange(len(factor.feature_indices)), feature_index))
    return True
