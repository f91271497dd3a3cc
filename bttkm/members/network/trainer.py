"""The trainer of one tensor network, for the single networks and for ensemble members."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bttkm.features.design import BasisConfig, Term
from bttkm.features.points import Points
from bttkm.inference.column import Column
from bttkm.inference.evaluate import compute_function_values
from bttkm.inference.likelihoods import Likelihood, Observations
from bttkm.inference.memory import estimate_network_bytes
from bttkm.inference.networks import Network
from bttkm.inference.posterior import Posterior
from bttkm.inference.priors import CentredPrior, Prior, ZeroMeanPrior
from bttkm.inference.sweep import History, Inference, Schedule
from bttkm.members.network.model import FittedNetwork
from bttkm.resources import check_memory
from bttkm.typing import Array

FULL_TABLE_SWEEPS = 8  # after the fit to a sample
COLLAPSE_TOLERANCE = 1e-6  # on the range of f over the rows
RESCUE_SWEEPS = 5
RESCUE_TEMPERING = 1e3
PROBE_ROW_COUNT = 500
MAX_BINNING_ERROR = 0.02  # the fraction of the noise variance that binning may add
MAX_BINNED_VALUES = 2_000_000  # over all inputs, since their features are kept in memory
MAX_LARGE_TABLE_BINS = 4096  # keeps each tile several rows long


@dataclass(frozen=True)
class NetworkConfig:
    """The settings of one network's fit. ``rank`` is R_max."""

    network: Network
    rank: int
    basis: BasisConfig
    prior: Prior
    schedule: Schedule
    refine_bins: bool = False  # add bins once the binning error is significant
    engine: type[Inference] = Inference
    use_float32: bool = False  # pass over the rows in single precision while the noise allows
    sample_row_count: int = 65_536  # a table of over twice as many rows is first fitted on a sample

    def check_memory(self, row_count: int, input_count: int, output_count: int = 1) -> None:
        """Raise `InputError` if fitting ``output_count`` networks in turn would exhaust memory."""
        has_matrix_cores = self.network.name == "train" and input_count > 2
        entry_count = self.rank**2 if has_matrix_cores else self.rank
        basis_counts = [self.basis.size] * input_count
        shape = basis_counts, entry_count, self.rank, self.schedule.covariance == "full"
        finished_bytes = 0.2 * (output_count - 1) * estimate_network_bytes(0, *shape)
        required_bytes = finished_bytes + estimate_network_bytes(row_count, *shape)
        check_memory(required_bytes, row_count, self.rank, self.basis.size)


class NetworkState(NamedTuple):
    """All that resumes a fit. f is the network under ``posterior``, plus ``offset``."""

    posterior: Posterior
    likelihood: Likelihood
    offset: float


class NetworkTrainer:
    """Runs the sweeps of one network over ``terms``, which were built from ``inputs`` (N, D).

    ``map_function`` maps over blocks of rows; pass a thread pool's to use more cores.
    """

    inference: Inference

    def __init__(
        self, config: NetworkConfig, inputs: Array, terms: list[Term], map_function: Callable = map
    ) -> None:
        self.config = config
        self.inputs = inputs
        self.terms = list(terms)
        self.bin_count = config.basis.bins
        self._map_function = map_function

    @property
    def columns(self) -> list[Column]:
        return [term.column for term in self.terms]

    def set_bin_count(self, bin_count: int | None) -> None:
        """Rebuild the column of every term with ``bin_count`` bins, if that is a change."""
        if bin_count != self.bin_count:
            self.bin_count = bin_count
            self.terms = [
                Term.from_basis(term.variable, term.basis, bin_count) for term in self.terms
            ]

    def initialize_state(
        self, prior_mean: float, likelihood: Likelihood, rng: np.random.RandomState
    ) -> NetworkState:
        """Draw the initial posterior, with the offset at which f has the mean ``prior_mean``."""
        config = self.config
        posterior, network_mean = config.prior.initialize_posterior(
            config.network, self.columns, config.rank, rng
        )
        return NetworkState(posterior, likelihood, prior_mean - network_mean)

    def load_state(self, state: NetworkState, observations: Observations) -> None:
        """Set up ``inference`` to update ``state.posterior`` in place, on ``observations``."""
        self._offset = state.offset
        self.inference = self.config.engine(
            state.posterior,
            self.columns,
            observations._replace(offset=state.offset),
            state.likelihood,
            self._map_function,
            self.config.use_float32,
        )

    def get_state(self) -> NetworkState:
        return NetworkState(self.inference.posterior, self.inference.likelihood, self._offset)

    def iter_sweeps(self, schedule: Schedule) -> Iterator[History]:
        """Run the sweeps of ``schedule`` from the loaded state, and yield after each."""
        for history in self.inference.iter_sweeps(self.config.prior, schedule):
            sweep_count = len(history.elbos)
            continues = not history.converged and sweep_count < schedule.max_iter
            if self.config.refine_bins and continues and sweep_count % 2:
                self._refine_bins()
            yield history

    def run_sweeps(
        self, state: NetworkState, observations: Observations, schedule: Schedule
    ) -> History:
        """Load ``state`` and run ``schedule`` to its end."""
        self.load_state(state, observations)
        return deque(self.iter_sweeps(schedule), maxlen=1)[0]

    def fit(
        self, observations: Observations, likelihood: Likelihood, rng: np.random.RandomState
    ) -> History:
        """Fit from a new random start. ``observations.offset`` is the prior mean of f."""
        prior = self.config.prior
        schedule = self.config.schedule
        state = self.initialize_state(float(observations.offset), likelihood, rng)
        is_large = len(self.inputs) > 2 * self.config.sample_row_count
        if is_large and isinstance(prior, CentredPrior) and schedule.tol:
            state = self._fit_sample(state, observations, rng)
            max_iter = min(schedule.max_iter, FULL_TABLE_SWEEPS)
            schedule = replace(schedule, warm_up_sweeps=0, max_iter=max_iter)
        history = self.run_sweeps(state, observations, schedule)
        can_rescue = isinstance(prior, ZeroMeanPrior) and not prior.random_init
        if can_rescue and np.ptp(self.inference.mean) < COLLAPSE_TOLERANCE:
            return self._refit_collapsed(history, likelihood, rng)
        return history

    def to_member(self) -> FittedNetwork:
        """Return the network under the current posterior."""
        row_weights = self.inference.observations.weights
        posterior = self.inference.posterior
        return FittedNetwork.from_posterior(posterior, self.terms, self._offset, row_weights)

    def _fit_sample(
        self, state: NetworkState, observations: Observations, rng: np.random.RandomState
    ) -> NetworkState:
        """Run the whole schedule on a random sample of the rows, and return the resulting state."""
        row_count = len(self.inputs)
        rows = rng.permutation(row_count)[: max(self.config.sample_row_count, row_count // 16)]
        terms = [term.select_rows(rows) for term in self.terms]
        trainer = NetworkTrainer(self.config, self.inputs[rows], terms, self._map_function)
        trainer.run_sweeps(state, observations.select_rows(rows), self.config.schedule)
        return trainer.get_state()

    def _refit_collapsed(
        self, history: History, likelihood: Likelihood, rng: np.random.RandomState
    ) -> History:
        """Restart with a few sweeps at a far higher τ, and keep the fit with the higher ELBO.

        Under a zero-mean prior and a low τ, a first input with no main effect takes its core to
        zero, which removes the data from the update of every other core.
        """
        collapsed = self.inference
        state = self.initialize_state(self._offset, likelihood, rng)
        self.load_state(state, collapsed.observations)
        tempered = replace(self.config.schedule, tempering=RESCUE_TEMPERING)
        for _ in range(RESCUE_SWEEPS):
            self.inference.update_cores(self.config.prior, tempered)
            self.inference.update_moments()
        new_history = self.run_sweeps(state, collapsed.observations, self.config.schedule)
        if new_history.elbos[-1] >= history.elbos[-1]:
            return new_history
        self.inference = collapsed
        return history

    def _refine_bins(self) -> None:
        """Rebuild the columns with more bins if binning adds over `MAX_BINNING_ERROR`."""
        factors = self.inference.posterior.factors
        bin_count = self.bin_count or 0
        if len(self.inputs) < self.config.sample_row_count:
            max_bin_count = MAX_BINNED_VALUES // len(factors)
        else:
            max_bin_count = MAX_LARGE_TABLE_BINS
        max_value_count = max(len(column.features) for column in self.inference.columns)
        if not 0 < 2 * bin_count <= max_bin_count or 16 * max_value_count < bin_count:
            return
        excess = self._compute_binning_error() / MAX_BINNING_ERROR
        if excess <= 1.0:
            return
        growth = max(4.0, 2.0 * np.sqrt(excess))  # the error falls with the squared bin count
        self.set_bin_count(min(max_bin_count, int(bin_count * growth)))
        self.inference.set_columns(self.columns)

    def _compute_binning_error(self) -> float:
        """Return the mean squared change of f from binned to exact inputs, in noise variances."""
        inference = self.inference
        rows = slice(None, None, 1 + len(self.inputs) // PROBE_ROW_COUNT)
        points = Points(self.inputs[rows])
        matrices = []
        for factor in inference.posterior.factors:
            variable, basis, _ = self.terms[factor.column_index]
            basis = basis.select_features(factor.feature_indices)
            matrices.append(points.compute_matrices(variable.input_index, basis, factor.core.mean))
        exact_latent = compute_function_values(self.config.network, matrices) + self._offset
        precisions = inference.compute_pseudo_data()[0][rows]
        squared_error = precisions @ (exact_latent - inference.mean[rows]) ** 2
        return float(squared_error / (inference.observations.weights[rows].sum() or 1.0))
