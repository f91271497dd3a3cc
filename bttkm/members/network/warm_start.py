"""Continuing a network's fit from an earlier posterior, on the same rows or on others."""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import joblib
import numpy as np

from bttkm.features.calendar import CycleKey
from bttkm.features.design import Basis, BasisConfig, Term
from bttkm.features.points import Points
from bttkm.inference import start
from bttkm.inference.column import Column, Indicators
from bttkm.inference.likelihoods import GaussianLikelihood, Likelihood, Observations
from bttkm.inference.posterior import Posterior
from bttkm.inference.sweep import History
from bttkm.members.network.trainer import NetworkState, NetworkTrainer
from bttkm.typing import Array

MAX_PROJECTION_ROWS = 10_000
PROJECTION_RIDGE = 1e-8  # relative to the trace of the features' Gram matrix

type TermKey = tuple[int, CycleKey | None]  # a term's input index and calendar cycle


class Checkpoint(NamedTuple):
    """The end of a fit, without its rows.

    ``term_keys`` and ``bases`` describe each core. ``data_hash`` and ``basis_config`` identify the
    columns that the fit was made on, and ``bin_count`` is their number of bins after refinement.
    """

    state: NetworkState
    term_keys: list[TermKey]
    bases: list[Basis]
    data_hash: str
    basis_config: BasisConfig
    bin_count: int | None


def create_checkpoint(trainer: NetworkTrainer) -> Checkpoint:
    """Return the checkpoint of the fit that ``trainer`` has just finished."""
    state = trainer.get_state()
    factors = state.posterior.factors
    terms = [trainer.terms[factor.column_index] for factor in factors]
    return Checkpoint(
        state=state,
        term_keys=[_get_term_key(term) for term in terms],
        bases=[
            term.basis.select_features(factor.feature_indices)
            for term, factor in zip(terms, factors, strict=True)
        ],
        data_hash=_hash_data(trainer, trainer.inference.observations),
        basis_config=trainer.config.basis,
        bin_count=trainer.bin_count,
    )


def resume_fit(
    trainer: NetworkTrainer,
    checkpoint: Checkpoint,
    observations: Observations,
    likelihood: Likelihood,
    rng: np.random.RandomState,
) -> History:
    """Run the trainer's schedule from ``checkpoint``, with the arguments of `NetworkTrainer.fit`.

    On the same inputs, the sweeps continue exactly. On other inputs the bases have changed, so the
    mean of each core is projected onto its new basis, and δ, λ and τ are learned again.
    """
    schedule = trainer.config.schedule
    state = trainer.initialize_state(float(observations.offset), likelihood, rng)
    has_same_basis = checkpoint.basis_config == trainer.config.basis
    if has_same_basis and checkpoint.data_hash == _hash_data(trainer, observations):
        trainer.set_bin_count(checkpoint.bin_count)
        state = state._replace(posterior=deepcopy(checkpoint.state.posterior))
        if isinstance(likelihood, GaussianLikelihood) and not schedule.fixed_noise:
            precision = checkpoint.state.likelihood.precision
            state = state._replace(likelihood=replace(likelihood, precision=precision))
        return trainer.run_sweeps(state, observations, replace(schedule, warm_up_sweeps=0))
    if not set(checkpoint.term_keys) <= set(map(_get_term_key, trainer.terms)):
        return trainer.fit(observations, likelihood, rng)  # a core's input no longer varies
    posterior = _project_posterior(checkpoint, trainer, state.posterior)
    return trainer.run_sweeps(state._replace(posterior=posterior), observations, schedule)


def _get_term_key(term: Term) -> TermKey:
    return term.variable.input_index, term.variable.cycle


def _hash_data(trainer: NetworkTrainer, observations: Observations) -> str:
    """Return a digest of all that determines the trainer's columns, apart from its settings."""
    variables = [(_get_term_key(term), term.variable.variable_type) for term in trainer.terms]
    return joblib.hash(
        (np.ascontiguousarray(trainer.inputs), observations.weights, repr(variables))
    )


def _project_posterior(
    checkpoint: Checkpoint, trainer: NetworkTrainer, initial: Posterior
) -> Posterior:
    """Return the checkpoint's cores on the trainer's terms, with the precisions of ``initial``."""
    previous = checkpoint.state.posterior
    term_indices = {_get_term_key(term): index for index, term in enumerate(trainer.terms)}
    column_indices = [term_indices[key] for key in checkpoint.term_keys]
    columns = [trainer.terms[index].column for index in column_indices]
    rows = slice(None, None, 1 + len(trainer.inputs) // MAX_PROJECTION_ROWS)
    points = Points(trainer.inputs[rows])
    means = []
    for factor, (input_index, _), basis, column in zip(
        previous.factors, checkpoint.term_keys, checkpoint.bases, columns, strict=True
    ):
        matrices = points.compute_matrices(input_index, basis, factor.core.mean)
        means.append(_fit_weights(column, rows, matrices))

    free_bond = next(iter(initial.free_bonds), 0)
    rank_precision = initial.rank_precisions[free_bond][0]
    feature_precision = initial.factors[0].feature_precision[0]
    posterior = start.initialize_posterior(
        previous.network, columns, means, 0.0, rank_precision, feature_precision
    )
    for factor, previous_factor, column_index in zip(
        posterior.factors, previous.factors, column_indices, strict=True
    ):
        factor.column_index = column_index
        factor.prior_mean[..., 0] = previous_factor.prior_mean[..., 0]
    return posterior


def _fit_weights(column: Column, rows: slice, matrices: Array) -> Array:
    """Return the weights (*ranks, M) whose W(x) best fits ``matrices`` (rows, *ranks).

    A category gets only its shared slice, since the codes of its levels may have changed.
    """
    if isinstance(column.features, Indicators):
        shared = matrices.mean(axis=0)
        return np.stack([shared, np.zeros_like(shared)], axis=-1)
    features = column.features.values[column.codes[rows]]
    gram = features.T @ features
    gram += PROJECTION_RIDGE * np.trace(gram) * np.eye(len(gram))
    weights = np.linalg.solve(gram, features.T @ matrices.reshape(len(matrices), -1))
    return weights.T.reshape(*matrices.shape[1:], -1)
