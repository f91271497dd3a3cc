"""Principal components as additional kernel inputs, for strongly correlated numbers.

In a spectrum, the target depends on small differences between inputs, which a distance that
weights each input separately cannot resolve.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bttkm.features.points import Points
from bttkm.members.base import Member
from bttkm.members.kernel.model import KernelMember
from bttkm.typing import Array

MAX_COMPONENT_COUNT = 16
MIN_INPUT_COUNT = 4
MIN_DISTINCT_VALUES = 10  # of a number that takes part
MAX_SAMPLE_ROWS = 5000
MAX_SCORE = 6.0  # limits the influence of an extreme value on the components
MAX_RELATIVE_RANK = 0.6  # the effective rank over the number of inputs, up to which it is tried


@dataclass(frozen=True, eq=False)
class Projection:
    """``components = clip((inputs[:, input_indices] − centers) / scales) @ loadings``."""

    input_indices: np.ndarray
    centers: Array
    scales: Array
    loadings: Array

    @classmethod
    def fit(cls, inputs: Array, is_category: np.ndarray) -> Self | None:
        """Return the leading components of the continuous ``inputs``, if those are correlated."""
        sample = inputs[:: 1 + len(inputs) // MAX_SAMPLE_ROWS]
        distinct_counts = np.array([len(np.unique(column)) for column in sample.T])
        input_indices = np.flatnonzero(~is_category & (distinct_counts >= MIN_DISTINCT_VALUES))
        if len(input_indices) < MIN_INPUT_COUNT:
            return None
        values = sample[:, input_indices]
        centers = np.nanmean(values, axis=0)
        ranges = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
        scales = ranges * np.nanstd((values - centers) / ranges, axis=0)  # avoids overflow
        scores = _compute_scores(values, centers, scales)
        _, singular_values, directions = np.linalg.svd(scores, full_matrices=False)
        variances = singular_values**2
        effective_rank = variances.sum() ** 2 / (variances @ variances)
        if effective_rank > MAX_RELATIVE_RANK * len(variances):
            return None
        count = min(MAX_COMPONENT_COUNT, np.count_nonzero(variances > 1e-14 * variances[0]))
        return cls(input_indices, centers, scales, directions[:count].T.copy())

    def append_components(self, inputs: Array) -> Array:
        """Return ``inputs`` (rows, D) with the components as further columns."""
        scores = _compute_scores(inputs[:, self.input_indices], self.centers, self.scales)
        return np.hstack([inputs, scores @ self.loadings])

    def extend_points(self, inputs: Array) -> Points:
        """Return `append_components` as points, which cache a kernel's values for all outputs."""
        return Points(self.append_components(inputs))


def _compute_scores(values: Array, centers: Array, scales: Array) -> Array:
    """Return clipped standard scores, with 0 for a missing value."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.clip((values - centers) / scales, -MAX_SCORE, MAX_SCORE))


@dataclass(frozen=True)
class ProjectedKernelMember(Member):
    """A kernel ``member`` of the inputs and their components. It is no product over the inputs."""

    projection: Projection
    member: KernelMember

    is_correction = True

    @property
    def weight_count(self) -> int:
        return self.member.weight_count

    def predict_mean(self, points: Points) -> Array:
        return self.member.predict_mean(points.apply_cached(self.projection.extend_points))

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        return self.member.predict_moments(points.apply_cached(self.projection.extend_points))

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        return self.member.sample_functions(self.projection.extend_points(points.table), count, rng)

    def compute_input_variances(self, input_count: int) -> Array:
        """Attribute each component's variance to the inputs, by their squared loadings."""
        variances, component_variances = np.split(self.member.input_variances.copy(), [input_count])
        variances[self.projection.input_indices] += (
            self.projection.loadings**2 @ component_variances
        )
        return variances
