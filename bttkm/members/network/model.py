"""A fitted tensor network: one latent function of the inputs, with its mean-field posterior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bttkm.features.design import Basis, Term
from bttkm.features.points import Points
from bttkm.inference.cores.base import FittedCore, Transfer
from bttkm.inference.cores.levels import FittedLevels
from bttkm.inference.cores.slices import FittedSlices
from bttkm.inference.evaluate import (
    compute_function_moments,
    compute_function_values,
    iter_environments,
)
from bttkm.inference.networks import Network
from bttkm.inference.posterior import Posterior
from bttkm.members.base import Member
from bttkm.members.effects import compute_centred_effect, sum_aperiodic_effects
from bttkm.typing import Array

MAX_SUMMARY_CELLS = 4_000_000  # rows × cores in the averages over the training rows


@dataclass(frozen=True)
class InputCore:
    """The posterior of one core, with its input, its basis φ and three training averages.

    ``mean_environment`` (R R',) is the mean of GL ⊗ GR, the product of the other cores.
    ``feature_means`` (M,) is the mean of φ. ``effect_variance`` is the variance of f when this
    core's input alone is resampled.
    """

    input_index: int
    basis: Basis
    core: FittedCore
    mean_environment: Array
    feature_means: Array
    effect_variance: float

    @cached_property
    def transfer(self) -> Transfer:
        return self.core.compute_transfer(self.basis.compute_features(np.zeros(1)).products)

    @property
    def slopes(self) -> Array:
        """The mean derivative of f in each feature, (M,)."""
        return self.mean_environment @ self.core.mean.reshape(len(self.mean_environment), -1)

    def compute_effect_curve(self, values: Array) -> tuple[Array, Array]:
        """Return the mean and variance of the centred partial dependence on this core."""
        covariance = self.core.compute_feature_covariance(self.mean_environment)
        return compute_centred_effect(
            self.basis, values, self.feature_means, self.slopes, covariance
        )


@dataclass(frozen=True)
class _RowMatrices(Sequence):
    """W(x) of each core at some rows, built on access because together they are large."""

    value_matrices: list[Array]
    codes: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.value_matrices)

    def __getitem__(self, core_index: Any) -> Any:
        return self.value_matrices[core_index].take(self.codes[core_index], axis=0)


@dataclass(frozen=True)
class FittedNetwork(Member):
    """``f(x) = offset + network(x)``, the contraction of ``cores`` with the features of x."""

    network: Network
    cores: list[InputCore]
    offset: float

    @classmethod
    def from_posterior(
        cls, posterior: Posterior, terms: list[Term], offset: float, row_weights: Array
    ) -> Self:
        """Build the network from ``posterior``, with only the features that pruning has kept."""
        kept_terms = []
        for factor in posterior.factors:
            variable, basis, column = terms[factor.column_index]
            kept = factor.feature_indices
            kept_terms.append(Term(variable, basis.select_features(kept), column.select(kept)))
        cores = [factor.core.to_fitted() for factor in posterior.factors]
        return cls.from_cores(posterior.network, cores, kept_terms, offset, row_weights)

    @classmethod
    def from_cores(
        cls,
        network: Network,
        cores: Sequence[FittedCore],
        terms: list[Term],
        offset: float,
        row_weights: Array,
    ) -> Self:
        """Build the network from one term for each core, and compute the training averages."""
        stride = 1 + len(row_weights) * len(cores) // MAX_SUMMARY_CELLS
        row_indices = np.flatnonzero(row_weights)[::stride]
        row_fractions = row_weights[row_indices] / row_weights[row_indices].sum()
        value_matrices = [
            term.column.compute_matrices(core.mean) for term, core in zip(terms, cores, strict=True)
        ]
        codes = [term.column.codes[row_indices] for term in terms]
        environments = iter_environments(network, _RowMatrices(value_matrices, codes))
        input_cores = []
        for term, core, matrices, environment in zip(
            terms, cores, value_matrices, environments, strict=True
        ):
            value_weights = np.bincount(term.column.codes, row_weights, len(matrices))
            value_fractions = value_weights / row_weights.sum()
            entries = matrices.reshape(len(matrices), -1)
            centred = entries - value_fractions @ entries
            entry_covariance = (centred.T * value_fractions) @ centred
            environment_moment = (environment.T * row_fractions) @ environment
            input_cores.append(
                InputCore(
                    input_index=term.variable.input_index,
                    basis=term.basis,
                    core=core,
                    mean_environment=row_fractions @ environment,
                    feature_means=term.column.features.compute_mean(value_fractions),
                    effect_variance=max(float(np.vdot(entry_covariance, environment_moment)), 0.0),
                )
            )
        return cls(network, input_cores, offset)

    @property
    def weight_count(self) -> int:
        return sum(input_core.core.mean.size for input_core in self.cores)

    def predict_mean(self, points: Points) -> Array:
        return self._contract_weights(points, [input_core.core.mean for input_core in self.cores])

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        features_and_transfers = (
            (points.compute_features(core.input_index, core.basis), core.transfer)
            for core in self.cores
        )
        mean, variance = compute_function_moments(self.network, features_and_transfers)
        return mean + self.offset, variance

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        samples_by_core = [input_core.core.sample_weights(count, rng) for input_core in self.cores]
        samples = zip(*samples_by_core, strict=True)
        return np.array([self._contract_weights(points, weights) for weights in samples])

    def compute_input_variances(self, input_count: int) -> Array:
        input_indices = [core.input_index for core in self.cores]
        variances = [core.effect_variance for core in self.cores]
        return np.bincount(input_indices, variances, input_count)

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        cores = self._select_cores(input_index)
        return sum_aperiodic_effects(((core.basis, core.slopes) for core in cores), values)

    def compute_effect_curve(self, input_index: int, values: Array) -> tuple[Array, Array]:
        mean = np.zeros(len(values))
        variance = np.zeros(len(values))
        for core in self._select_cores(input_index):
            core_mean, core_variance = core.compute_effect_curve(values)
            mean += core_mean
            variance += core_variance
        return mean, variance

    def iter_bases(self) -> Iterator[tuple[int, Basis]]:
        return ((core.input_index, core.basis) for core in self.cores)

    def compress_covariance(self) -> Self:
        """Set the covariances to zero. The variance between members then replaces them."""
        cores = [replace(core, core=_drop_covariance(core.core)) for core in self.cores]
        return replace(self, cores=cores)

    def _select_cores(self, input_index: int) -> list[InputCore]:
        return [core for core in self.cores if core.input_index == input_index]

    def _contract_weights(self, points: Points, core_weights: Sequence[Array]) -> Array:
        """Return f at each row, for one array of weights for each core."""
        matrices = (
            points.compute_matrices(core.input_index, core.basis, weights)
            for core, weights in zip(self.cores, core_weights, strict=True)
        )
        return self.offset + compute_function_values(self.network, matrices)


def _drop_covariance(core: FittedCore) -> FittedCore:
    assert isinstance(core, FittedSlices | FittedLevels)
    return replace(core, covariance_factors=np.zeros(core.covariance_factors.shape, np.float16))
