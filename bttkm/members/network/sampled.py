"""A tensor network whose posterior is represented by draws of its weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bttkm.features.design import Basis, Term
from bttkm.features.points import Points, make_column_points
from bttkm.inference.cores.point import PointCore
from bttkm.inference.evaluate import compute_function_values
from bttkm.inference.networks import Network
from bttkm.members.base import Member
from bttkm.members.network.model import FittedNetwork, InputCore
from bttkm.typing import Array

MAX_MATRIX_ENTRIES = 2**18  # in the W(x) of one core, over the rows and draws evaluated at a time


@dataclass(frozen=True)
class SampledCore:
    """S draws of one core: ``weights`` (S, *ranks, M), and the averages of an `InputCore`.

    ``mean_environments`` is (S, n), ``effect_variances`` is (S,), and ``feature_means`` is (M,).
    """

    input_index: int
    basis: Basis
    weights: Array
    mean_environments: Array
    effect_variances: Array
    feature_means: Array

    def get_draw(self, draw_index: int) -> InputCore:
        """Return the core of one draw."""
        return InputCore(
            input_index=self.input_index,
            basis=self.basis,
            core=PointCore(self.weights[draw_index].astype(float)),
            mean_environment=self.mean_environments[draw_index],
            feature_means=self.feature_means,
            effect_variance=float(self.effect_variances[draw_index]),
        )


@dataclass(frozen=True)
class SampledNetwork(Member):
    """``f(x) = offset + network(x)``, with a uniform posterior over S joint draws of ``cores``.

    The draws are averaged as functions, since each has its own gauge. ``r_hat`` and
    ``effective_sample_size`` are the diagnostics of the chains that they come from.
    """

    network: Network
    cores: list[SampledCore]
    offset: float
    r_hat: float
    effective_sample_size: float

    @classmethod
    def from_weights(
        cls,
        network: Network,
        core_weights: Sequence[Array],
        terms: list[Term],
        offset: float,
        row_weights: Array,
        r_hat: float,
        effective_sample_size: float,
    ) -> Self:
        """Build the member from each core's term and its draws (S, *ranks, M), kept as float32."""
        core_weights = [weights.astype(np.float32) for weights in core_weights]
        draws = []
        for draw_weights in zip(*core_weights, strict=True):
            point_cores = [PointCore(weights.astype(float)) for weights in draw_weights]
            draw = FittedNetwork.from_cores(network, point_cores, terms, offset, row_weights)
            draws.append(draw.cores)
        cores = [
            SampledCore(
                input_index=core_draws[0].input_index,
                basis=core_draws[0].basis,
                weights=weights,
                mean_environments=np.array([core.mean_environment for core in core_draws]),
                effect_variances=np.array([core.effect_variance for core in core_draws]),
                feature_means=core_draws[0].feature_means,
            )
            for weights, core_draws in zip(core_weights, zip(*draws, strict=True), strict=True)
        ]
        return cls(network, cores, offset, r_hat, effective_sample_size)

    @property
    def draw_count(self) -> int:
        return len(self.cores[0].weights)

    @cached_property
    def draws(self) -> list[FittedNetwork]:
        """Each draw as a network with zero variance."""
        return [
            FittedNetwork(self.network, [core.get_draw(index) for core in self.cores], self.offset)
            for index in range(self.draw_count)
        ]

    @property
    def weight_count(self) -> int:
        """The number of weights in one draw."""
        return sum(core.weights[0].size for core in self.cores)

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        values = self._evaluate_draws(points, np.arange(self.draw_count))
        return values.mean(axis=0), values.var(axis=0)

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        """Return ``count`` of the stored draws in random order. They repeat if it exceeds S."""
        indices = rng.permutation(self.draw_count)[:count]
        return self._evaluate_draws(points, indices)[np.arange(count) % len(indices)]

    def compute_input_variances(self, input_count: int) -> Array:
        input_indices = [core.input_index for core in self.cores]
        variances = [core.effect_variances.mean() for core in self.cores]
        return np.bincount(input_indices, variances, input_count)

    def compute_effect_curve(self, input_index: int, values: Array) -> tuple[Array, Array]:
        points = make_column_points(values, input_index)
        curves = np.zeros((len(values), self.draw_count))
        for core in self.cores:
            if core.input_index == input_index:
                weights = core.weights.reshape(*core.mean_environments.shape, -1)
                slopes = np.einsum("sn,snm->ms", core.mean_environments, weights, dtype=float)
                curves += points.multiply_features(input_index, core.basis, slopes)
                curves -= core.feature_means @ slopes
        return curves.mean(axis=1), curves.var(axis=1)

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        return np.mean([draw.compute_trend_curve(input_index, values) for draw in self.draws], 0)

    def iter_bases(self) -> Iterator[tuple[int, Basis]]:
        return ((core.input_index, core.basis) for core in self.cores)

    def _evaluate_draws(self, points: Points, draw_indices: np.ndarray) -> Array:
        """Return f (draws, rows) under the draws at ``draw_indices``."""
        entry_count = max(core.weights[0, ..., 0].size for core in self.cores)
        batch_size = 1 + MAX_MATRIX_ENTRIES // (entry_count * max(len(points), 1))
        values = np.empty((len(draw_indices), len(points)))
        for start in range(0, len(draw_indices), batch_size):
            batch = draw_indices[start : start + batch_size]
            matrices = (
                points.compute_matrices(
                    core.input_index, core.basis, core.weights[batch].astype(float)
                ).reshape(-1, *core.weights.shape[1:-1])
                for core in self.cores
            )
            batch_values = compute_function_values(self.network, matrices)
            values[start : start + batch_size] = batch_values.reshape(len(points), len(batch)).T
        return values + self.offset
