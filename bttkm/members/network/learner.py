"""Tensor trains as a candidate of an ensemble: one for each fold, later continued on every row."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.families.base import Family
from bttkm.features.design import BasisConfig, Term, build_terms
from bttkm.inference.column import Indicators
from bttkm.inference.gaussian import NumericalError
from bttkm.inference.likelihoods import GaussianLikelihood
from bttkm.inference.memory import estimate_network_bytes
from bttkm.inference.networks import TENSOR_TRAIN
from bttkm.inference.priors import FastCentredPrior
from bttkm.inference.sweep import Schedule
from bttkm.members.base import FoldPrediction, Learner, MemberFit, MemberSettings, SelectionState
from bttkm.members.network.defaults import MIN_LEVEL_ROWS, WARM_UP_SWEEPS, get_default_prior
from bttkm.members.network.ordering import order_inputs
from bttkm.members.network.trainer import NetworkConfig, NetworkState, NetworkTrainer
from bttkm.members.task import Fold, Task
from bttkm.resources import check_memory, limit_blas_threads
from bttkm.tuning import (
    BINS_PER_NOISE_STD,
    CLEAR_IMPROVEMENT,
    MAX_INITIAL_PRECISION,
    MIN_IMPROVEMENT,
    WARM_UP_TEMPERING,
    TensorTrainSize,
)
from bttkm.typing import Array

MAX_BIN_COUNT = 4096
FEW_LEVEL_ROWS = 20


class OutputState(NamedTuple):
    """One output's tensor train. Its core d belongs to the term ``term_order[d]``."""

    term_order: np.ndarray
    state: NetworkState


class TensorTrainLearner(Learner):
    """Fits a tensor train of one ``size`` to each of ``outputs``, in each fold.

    Any other output keeps the f of the additive model. The residuals of the stack so far set the
    initial noise precision and the number of bins.
    """

    min_improvement = MIN_IMPROVEMENT / 4
    is_costly = True

    def __init__(self, state: SelectionState, size: TensorTrainSize, outputs: list[int]) -> None:
        task = state.task
        super().__init__(task)
        _check_memory(task, size, len(outputs))
        self.size = size
        self._state = state
        self._outputs = outputs
        self._family = _initialize_noise(task, state.oof_latent)
        noise_fraction = np.sqrt(state.unexplained_fraction)
        bin_count = np.clip(
            BINS_PER_NOISE_STD / noise_fraction, 8 * size.basis_count, MAX_BIN_COUNT
        )
        basis = BasisConfig(
            size.function_set,
            size.basis_count,
            bins=int(bin_count),
            rank_fraction=size.rank_fraction,
            decay=size.decay,
            min_level_rows=MIN_LEVEL_ROWS,
        )
        self._basis = basis
        self._fold_states: list[dict[int, OutputState]] = []

    @cached_property
    def _terms(self) -> list[Term]:
        return build_terms(self.task.variables, self._basis)

    @cached_property
    def _config(self) -> NetworkConfig:
        size = self.size
        if any(map(_has_random_slopes, self._terms)):  # tempering would overfit those
            size = size._replace(tempering=1.0)
        return _make_config(size, self._basis, len(self._terms))

    @property
    def settings(self) -> MemberSettings:
        size = self.size
        return MemberSettings(size.rank, size.basis_count, size.tempering, size.sweeps)

    @property
    def byte_count(self) -> float:
        has_covariance = self.task.family.output_count == 1
        return len(self._outputs) * estimate_file_bytes(self._terms, self.size.rank, has_covariance)

    def predict_folds(self, folds: Sequence[Fold]) -> list[FoldPrediction]:
        problem = _Problem(self._config, self._terms, self._family, self.task.dataset)
        jobs = [
            partial(
                problem.fit_fold,
                fold,
                self._outputs,
                self._state.baseline.fold_latents[fold.number],
                self._state.interactions,
                [self.task.seed, fold.number, self.size.rank, self.size.basis_count],
            )
            for fold in folds
        ]
        results = self.task.run_jobs(jobs)
        self._fold_states += [states for states, _ in results]
        return [prediction for _, prediction in results]

    def fit_members(self, component_weights: Array, max_fit_count: int) -> list[MemberFit]:
        terms = self.task.extend_terms(self._terms, self._config.basis.bins)
        problem = _Problem(self._config, terms, self._family, self.task.full_dataset)
        return self.task.run_jobs(
            [
                partial(problem.resume_fit, states, self._state.baseline.full_latent)
                for states in self._fold_states[:max_fit_count]
            ]
        )


class _Problem(NamedTuple):
    """The part of a learner that a worker process needs."""

    config: NetworkConfig
    terms: list[Term]
    family: Family
    dataset: Dataset

    def fit_fold(
        self,
        fold: Fold,
        outputs: list[int],
        baseline_latent: Array,
        interactions: Array,
        seed: list[int],
    ) -> tuple[dict[int, OutputState], FoldPrediction]:
        """Fit each of ``outputs`` without ``fold``, in an order that suits ``interactions``."""
        rng = np.random.RandomState(seed)
        input_indices = np.array([term.variable.input_index for term in self.terms])
        states = {}
        for output in outputs:
            input_ranks = np.argsort(order_inputs(interactions, rng))
            term_order = np.argsort(input_ranks[input_indices], kind="stable")
            intercept = float(self.family.intercept[output, 0])
            trainer = self._create_trainer(term_order)
            state = trainer.initialize_state(intercept, self.family.likelihood, rng)
            states[output] = OutputState(term_order, state)
        problem = self._replace(dataset=self.dataset.exclude_rows(fold.excluded))
        trainers, mean, variance = problem._run_sweeps(
            states, baseline_latent, self.config.schedule
        )
        states = {
            output: states[output]._replace(state=trainer.get_state())
            for output, trainer in trainers.items()
        }
        return states, FoldPrediction(mean[:, fold.validation], variance[:, fold.validation])

    def resume_fit(self, states: dict[int, OutputState], baseline_latent: Array) -> MemberFit:
        """Continue a fold's ``states`` on every row. If that diverges, keep them unchanged."""
        # The noise precision stays fixed, since the errors at the new rows would pass for noise.
        schedule = replace(self.config.schedule, warm_up_sweeps=0, fixed_noise=True)
        try:
            trainers, _, variance = self._run_sweeps(deepcopy(states), baseline_latent, schedule)
        except NumericalError:
            schedule = replace(schedule, max_iter=0)
            trainers, _, variance = self._run_sweeps(states, baseline_latent, schedule)
        with limit_blas_threads():
            members = {output: trainer.to_member() for output, trainer in trainers.items()}
        return MemberFit(members, float(variance.mean()))

    def _create_trainer(self, term_order: np.ndarray) -> NetworkTrainer:
        terms = [self.terms[index] for index in term_order]
        return NetworkTrainer(self.config, self.dataset.inputs, terms)

    @limit_blas_threads()
    @np.errstate(over="ignore", invalid="ignore")
    def _run_sweeps(
        self, states: dict[int, OutputState], baseline_latent: Array, schedule: Schedule
    ) -> tuple[dict[int, NetworkTrainer], Array, Array]:
        """Sweep the outputs in turn, since a softmax couples them.

        Return the trainers, and E[f] and Var[f] of shape (outputs, rows). A schedule with no
        warm-up stops once a sweep removes less than `CLEAR_IMPROVEMENT` of the loss.
        """
        mean = baseline_latent.copy()
        variance = np.zeros(mean.shape)
        trainers = {}
        for output, (term_order, state) in states.items():
            trainer = trainers[output] = self._create_trainer(term_order)
            trainer.load_state(state, self.family.make_observations(self.dataset, output, 0.0))
            mean[output] = trainer.inference.mean
            variance[output] = trainer.inference.variance
        sweeps = {output: trainer.iter_sweeps(schedule) for output, trainer in trainers.items()}
        previous_loss = np.inf
        for _ in range(schedule.max_iter):
            for output, trainer in trainers.items():
                output_offset = self.family.compute_output_offset(mean, output)
                trainer.inference.set_offset(states[output].state.offset + output_offset)
                next(sweeps[output])
                mean[output] = trainer.inference.mean - output_offset
                variance[output] = trainer.inference.variance
            if not schedule.warm_up_sweeps:
                loss = self.family.compute_loss(self.dataset, mean)
                if loss > (1.0 - CLEAR_IMPROVEMENT) * previous_loss:
                    break
                previous_loss = loss
        return trainers, mean, variance


def _check_memory(task: Task, size: TensorTrainSize, output_count: int) -> None:
    """Raise `InputError` if the folds that run at once would exhaust the memory."""
    row_count = len(task.full_dataset)
    basis_counts = [size.basis_count] * task.dataset.input_count
    train_bytes = estimate_network_bytes(row_count, basis_counts, size.rank**2, size.rank, False)
    job_count = 1 if task.is_subsampled else min(task.worker_count, len(task.folds))
    check_memory(job_count * output_count * train_bytes, row_count, size.rank, size.basis_count)


def _has_random_slopes(term: Term) -> bool:
    """Return whether ``term`` gives a full matrix to levels with under `FEW_LEVEL_ROWS` rows."""
    features = term.column.features
    has_matrices = isinstance(features, Indicators) and not features.additive
    return has_matrices and len(term.column.codes) < FEW_LEVEL_ROWS * len(features)


def _make_config(size: TensorTrainSize, basis: BasisConfig, core_count: int) -> NetworkConfig:
    """Build the settings of a member. Its ranks are not pruned, since it later gets more rows."""
    default = get_default_prior("centred", "fast", core_count)
    prior = FastCentredPrior(default.feature_prior, None, default.feature_tol, 0.0)
    schedule = Schedule(
        max_iter=size.sweeps,
        tol=None,
        warm_up_sweeps=WARM_UP_SWEEPS,
        warm_up_tempering=WARM_UP_TEMPERING / size.tempering,
        fixed_noise=False,
        tempering=size.tempering,
        covariance="slices",
        jitter=1e-15,
    )
    return NetworkConfig(TENSOR_TRAIN, size.rank, basis, prior, schedule, use_float32=True)


def _initialize_noise(task: Task, oof_latent: Array) -> Family:
    """Return the task's family, with the noise precision of the residuals of ``oof_latent``."""
    family = task.family
    observations = family.make_observations(task.dataset.select_rows(task.validation_mask), 0, 0.0)
    no_variance = np.zeros_like(oof_latent[0])
    likelihood = family.likelihood.update_posterior(observations, oof_latent[0], no_variance)
    if isinstance(likelihood, GaussianLikelihood) and likelihood.precision > MAX_INITIAL_PRECISION:
        likelihood = replace(likelihood, precision=MAX_INITIAL_PRECISION)
    return replace(family, likelihood=likelihood)


def estimate_file_bytes(terms: list[Term], rank: int, has_covariance: bool) -> float:
    """Estimate the size in a model file of one unpruned tensor train over ``terms``."""
    total = 0.0
    for term in terms:
        features = term.column.features
        if isinstance(features, Indicators):
            slice_count = len(features)
            entry_count = 1 if features.additive else rank**2
            basis_bytes = 8
        else:
            slice_count = features.size
            entry_count = rank**2
            basis_bytes = 4 * slice_count
        covariance_bytes = 2 * entry_count**2 if has_covariance else 0
        total += slice_count * (8 * entry_count + covariance_bytes + basis_bytes)
    return total
