"""Coordinate ascent on the ELBO: Algorithm 1, for any network, prior, basis and likelihood."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bttkm.inference.ard import Relevance
from bttkm.inference.column import Column, Indicators
from bttkm.inference.cores.base import Core, Statistics, Transfer
from bttkm.inference.cores.full import update_full_core
from bttkm.inference.cores.levels import LevelCore, update_level_core
from bttkm.inference.cores.slices import update_slice_core
from bttkm.inference.elbo import compute_network_elbo
from bttkm.inference.gaussian import DEFAULT_TOLERANCE, NumericalError, Tolerance
from bttkm.inference.likelihoods import Likelihood, Observations
from bttkm.inference.posterior import Posterior
from bttkm.inference.priors import Prior
from bttkm.inference.rows.blocks import DEFAULT_BLOCK_CONFIG, BlockConfig, RowBlocks
from bttkm.typing import Array

FIRST_PRUNING_SWEEP = 3  # counted from 0 at the end of the warm-up
FINAL_SWEEP_COUNT = 3  # the last sweeps before max_iter, in which the centred prior prunes ranks
MAX_FLOAT32_NOISE_PRECISION = 1e3  # the largest τ for float32 passes, for a target of order 1
FLOAT32_JITTER = 1e-6


@dataclass(frozen=True)
class Schedule:
    """The settings of one run. The defaults are the thesis's Algorithm 1."""

    max_iter: int = 50
    tol: float | None = 1e-4  # on the ELBO's relative change; None runs max_iter sweeps without it
    warm_up_sweeps: int = 0  # initial sweeps with τ, δ and λ fixed; at most half of max_iter
    warm_up_tempering: float = 1.0  # an additional factor on κ during the warm-up
    fixed_noise: bool = True  # τ is updated only after the last sweep
    tempering: float = 1.0  # κ, the factor on the log likelihood in the core updates
    covariance: str = "full"  # or "slices"
    jitter: float = 0.0  # the fraction of a Gram matrix's diagonal that is added to it
    subspace_tol: float = 0.0  # of `find_subspace`, for "full"; 0 is exact
    solver_tolerance: Tolerance = DEFAULT_TOLERANCE  # of conjugate gradients, for "slices"


class History(NamedTuple):
    """The ELBO after each sweep so far, and whether its change has met the tolerance."""

    elbos: list[float]
    converged: bool


class Inference:
    """Variational inference that updates ``posterior`` in place and replaces ``likelihood``.

    The attributes ``mean`` and ``variance`` (N,) are E[f] and Var[f] under the current posterior.
    ``map_function`` maps over the blocks of rows: pass that of a thread pool to use more cores.
    With ``use_float32``, the passes over the rows use it while the noise is far above its rounding.
    """

    row_blocks_class: type[RowBlocks] = RowBlocks
    n_iter_no_change = 1  # the number of consecutive sweeps that must meet the tolerance
    mean: Array
    variance: Array

    def __init__(
        self,
        posterior: Posterior,
        columns: list[Column],
        observations: Observations,
        likelihood: Likelihood,
        map_function: Callable = map,
        use_float32: bool = False,
        block_config: BlockConfig = DEFAULT_BLOCK_CONFIG,
    ) -> None:
        self.posterior = posterior
        self.observations = observations
        self.likelihood = likelihood
        self._map_function = map_function
        self._use_float32 = use_float32
        self._block_config = block_config
        self.set_columns(columns)

    def set_columns(self, columns: list[Column]) -> None:
        """Continue on ``columns``, which have all the features of the initial, unpruned ones."""
        posterior = self.posterior
        self.columns = [
            columns[factor.column_index].select(factor.feature_indices)
            for factor in posterior.factors
        ]
        rank = max(len(precision) for precision in posterior.rank_precisions)
        self.row_blocks = self.row_blocks_class(
            posterior.network, self.columns, rank, self._map_function, self._block_config
        )
        self._transfer_cache: dict[int, tuple[Core, Transfer]] = {}
        self.update_moments()

    def set_offset(self, offset: Array | float) -> None:
        """Replace the known part of f, and shift ``mean`` to match."""
        self.mean = self.mean + (offset - self.observations.offset)
        self.observations = self.observations._replace(offset=offset)

    def run(self, prior: Prior, schedule: Schedule) -> History:
        """Sweep until the ELBO's relative change is below ``tol``, or ``max_iter`` times."""
        (history,) = deque(self.iter_sweeps(prior, schedule), maxlen=1)
        return history

    def iter_sweeps(self, prior: Prior, schedule: Schedule) -> Iterator[History]:
        """Run the sweeps of `run`, and yield the history after each."""
        elbos: list[float] = []
        previous_objective = -np.inf
        change = np.inf
        converged = False
        no_change_count = 0
        warm_up_sweeps = min(schedule.warm_up_sweeps, schedule.max_iter // 2)
        for sweep in range(schedule.max_iter):
            is_warm_up = sweep < warm_up_sweeps
            is_last = sweep + 1 == schedule.max_iter
            relevances = self._run_sweep(prior, schedule, is_warm_up)

            if schedule.tol is not None:
                data_term, network_term = self._compute_elbo_terms(prior)
                elbos.append(data_term + network_term)
                objective = schedule.tempering * data_term + network_term
                change = objective - previous_objective
                previous_objective = objective
                # The objective can pass through zero, so its scale is at least one nat per row.
                scale = max(abs(objective), self.observations.weights.sum())
                meets_tolerance = not is_warm_up and abs(change) < schedule.tol * scale
                no_change_count = no_change_count + 1 if meets_tolerance else 0
                converged = no_change_count >= self.n_iter_no_change

            if not is_warm_up and not is_last:
                should_prune = converged or sweep >= warm_up_sweeps + FIRST_PRUNING_SWEEP
                is_final = converged or sweep >= schedule.max_iter - FINAL_SWEEP_COUNT
                use_fixed_point = not converged and prior.should_use_fixed_point(change)
                self._update_features(prior, relevances, use_fixed_point, should_prune)
                if should_prune and self._prune_network(prior, is_final):
                    previous_objective = -np.inf
                    converged = False
            if schedule.fixed_noise and (converged or is_last):
                self._update_likelihood()
            yield History(elbos, converged)
            if converged:
                return

    def compute_pseudo_data(self) -> tuple[Array, Array]:
        """Return the likelihood's precisions ω and pseudo-targets z at the current moments."""
        return self.likelihood.compute_pseudo_data(self.observations, self.mean, self.variance)

    def update_cores(
        self, prior: Prior, schedule: Schedule, extra_tempering: float = 1.0
    ) -> list[Relevance | None]:
        """Update each core from left to right (2-20 to 2-27), and return its ARD statistics.

        `update_moments` must run between two calls.
        """
        precisions, targets = self.compute_pseudo_data()
        transfers = self._get_transfers()
        statistics = self.row_blocks.iter_statistics(
            self.columns,
            transfers,
            extra_tempering * schedule.tempering * precisions,
            targets - self.observations.offset,
        )
        relevances = []
        for core_index, factor in enumerate(self.posterior.factors):
            factor.core = self._solve_core(core_index, next(statistics), schedule)
            transfers[core_index] = self._get_transfer(core_index)
            relevances.append(prior.compute_relevance(self.posterior, core_index))
        return relevances

    def update_moments(self) -> None:
        """Recompute ``mean`` and ``variance`` by a right pass, which prepares the next sweep."""
        is_noisy = self.likelihood.precision < MAX_FLOAT32_NOISE_PRECISION
        self._dtype: type = np.float32 if self._use_float32 and is_noisy else np.float64
        mean, self.variance = self.row_blocks.run_right_pass(
            self.columns, self._get_transfers(), self._dtype
        )
        self.mean = mean + self.observations.offset
        if not (np.isfinite(mean).all() and np.isfinite(self.variance).all()):
            raise NumericalError("the product of the cores overflowed")

    def _run_sweep(
        self, prior: Prior, schedule: Schedule, is_warm_up: bool
    ) -> list[Relevance | None]:
        """Update the cores and, after the warm-up, δ, λ and τ. Return the ARD statistics."""
        if is_warm_up:
            relevances = self.update_cores(prior, schedule, schedule.warm_up_tempering)
            self.update_moments()
            return relevances
        relevances = self.update_cores(prior, schedule)
        prior.update_precisions(self.posterior)
        self.update_moments()
        if not schedule.fixed_noise:
            self._update_likelihood()
        return relevances

    def _compute_elbo_terms(self, prior: Prior) -> tuple[float, float]:
        """Return the likelihood's and the network's terms of the ELBO."""
        data_term = self.likelihood.compute_elbo(self.observations, self.mean, self.variance)
        network_term = compute_network_elbo(self.posterior, prior.feature_prior, prior.rank_prior)
        return data_term, network_term

    def _update_likelihood(self) -> None:
        self.likelihood = self.likelihood.update_posterior(
            self.observations, self.mean, self.variance
        )

    def _solve_core(self, core_index: int, statistics: Statistics, schedule: Schedule) -> Core:
        """Return the optimal q(W) of one core, given its sufficient ``statistics``."""
        features = self.columns[core_index].features
        prior = self.posterior.get_core_prior(core_index)
        jitter = FLOAT32_JITTER if self._dtype is np.float32 else schedule.jitter
        previous = self.posterior.factors[core_index].core
        if isinstance(features, Indicators):
            assert isinstance(previous, LevelCore)
            return update_level_core(statistics, features, prior, previous, jitter)
        if schedule.covariance == "full":
            return update_full_core(statistics, features, prior, jitter, schedule.subspace_tol)
        return update_slice_core(
            statistics, features, prior, previous.mean, jitter, schedule.solver_tolerance
        )

    def _update_features(
        self,
        prior: Prior,
        relevances: list[Relevance | None],
        use_fixed_point: bool,
        should_prune: bool,
    ) -> None:
        """Apply MacKay's δ and drop irrelevant features, as requested. Both can lower the ELBO."""
        for core_index, relevance in enumerate(relevances):
            if relevance is None:
                continue
            factor = self.posterior.factors[core_index]
            column = self.columns[core_index]
            feature_count = len(factor.feature_indices)
            indices = np.arange(feature_count)
            if should_prune:
                indices = prior.find_relevant_features(self.posterior, core_index, relevance)
            if use_fixed_point:
                factor.feature_precision = relevance.fixed_point
            if len(indices) < feature_count:
                indices = np.union1d(indices, prior.find_required_feature(column, relevance))
            if len(indices) < feature_count:
                factor.select_features(indices)
                self.columns[core_index] = column.select(indices)

    def _prune_network(self, prior: Prior, is_final: bool) -> bool:
        """Drop irrelevant inputs and rank components.

        Return whether any core has been pruned since the last `update_moments`, and if so run it.
        """
        posterior = self.posterior
        if prior.feature_tol:
            remaining = prior.prune_inputs(posterior)
            self.columns = [self.columns[index] for index in remaining]
            self.row_blocks.select_columns(remaining)
        if prior.rank_tol:
            precisions, _ = self.compute_pseudo_data()
            noise_variance = self.observations.weights.sum() / precisions.sum()
            prior.prune_ranks(posterior, self.columns, noise_variance, is_final)
        was_pruned = any(
            factor.core is not self._transfer_cache[factor.column_index][0]
            for factor in posterior.factors
        )
        if was_pruned:
            self.update_moments()
        return was_pruned

    def _get_transfers(self) -> list[Transfer]:
        return [self._get_transfer(core_index) for core_index in range(len(self.columns))]

    def _get_transfer(self, core_index: int) -> Transfer:
        """Return a core's transfer, from the cache unless the core has been replaced."""
        factor = self.posterior.factors[core_index]
        cached_core, transfer = self._transfer_cache.get(factor.column_index, (None, None))
        if transfer is None or cached_core is not factor.core:
            transfer = factor.core.compute_transfer(self.columns[core_index].features.products)
            self._transfer_cache[factor.column_index] = factor.core, transfer
        return transfer
