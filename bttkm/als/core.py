"""The Gaussian distribution of one core, and its update from a complete tensor."""

from dataclasses import dataclass
from enum import IntEnum
from math import prod

import numpy as np
from scipy.linalg import lapack

from bttkm.inference.cores.base import multiply_axis
from bttkm.inference.gaussian import solve_gaussian, solve_mean
from bttkm.typing import Array


class RankAxis(IntEnum):
    """The index of a rank axis in a core of shape (r, m, r')."""

    LEFT = 0
    RIGHT = 2


@dataclass(frozen=True)
class CorePosterior:
    """A Gaussian with ``mean`` (r, m, r') and ``precision`` (r, k, r', r, k, r'); k is m or 1.

    With k = 1 the m slices are independent and share one precision. A complete tensor never couples
    them, so k stays 1 under an isotropic prior, which saves a factor m³ in time and m² in memory.
    A precision of zero is the flat prior.
    """

    mean: Array
    precision: Array

    @classmethod
    def from_variance(cls, mean: Array, variance: float) -> CorePosterior:
        """Build the isotropic Gaussian in which every entry has this ``variance``."""
        left_rank, _, right_rank = mean.shape
        precision = np.eye(left_rank * right_rank) / variance
        return cls(mean, precision.reshape((left_rank, 1, right_rank) * 2))

    @classmethod
    def from_covariance(cls, mean: Array, covariance: Array) -> CorePosterior:
        """Build the Gaussian in which ``mean.ravel()`` has this ``covariance`` matrix."""
        return cls(mean, _invert_matrix(covariance).reshape(mean.shape * 2))

    def compute_covariance(self) -> Array:
        """Return the inverse of ``precision``, in the same shape."""
        return _invert_matrix(self.precision).reshape(self.precision.shape)

    def has_valid_precision(self) -> bool:
        """Return whether ``precision`` has a shape that fits ``mean``, and is positive definite."""
        left_rank, _, right_rank = self.mean.shape
        if self.precision.shape not in (self.mean.shape * 2, (left_rank, 1, right_rank) * 2):
            return False
        return not lapack.dpotrf(_to_matrix(self.precision).T, lower=True)[1]

    def compute_dense_covariance(self) -> Array:
        """Return the covariance of every pair of entries, (r, m, r', r, m, r')."""
        covariance = self.compute_covariance()
        if covariance.shape[:3] == self.mean.shape:
            return covariance
        return covariance * np.eye(self.mean.shape[1])[:, None, None, :, None]


class CoreUpdate:
    """The state of one core during the sweeps over one sample: prior, mean and Gram matrices.

    The core's design matrix U has ``UᵀU = L ⊗ I ⊗ R``, with the Gram matrices L and R of the left
    and right interfaces. A change of basis transforms the means, L and R immediately, and the
    prior's precision, which is much larger, only when it is next used.
    """

    def __init__(self, prior: CorePosterior, initial_mean: Array, noise_variance: float) -> None:
        self.mean = initial_mean
        self._prior_mean = prior.mean
        self._prior_precision = prior.precision
        self._has_flat_prior = not prior.precision.flat[0]  # any other is positive definite
        self._noise_variance = noise_variance
        self._grams = {axis: np.eye(initial_mean.shape[axis]) for axis in RankAxis}
        self._to_prior_basis: dict[RankAxis, Array] = {}

    def change_basis(self, axis: RankAxis, matrix: Array, inverse: Array) -> None:
        """Multiply the rank ``axis`` of the core by ``matrix``, whose inverse is ``inverse``."""
        self.mean = _transform_axis(matrix, self.mean, axis)
        self._prior_mean = _transform_axis(matrix, self._prior_mean, axis)
        self._grams[axis] = inverse.T @ self._grams[axis] @ inverse
        self._to_prior_basis[axis] = self._to_prior_basis.get(axis, np.eye(len(matrix))) @ inverse

    def update_mean(self, left_gram: Array, right_gram: Array, projection: Array) -> None:
        """Set ``mean = (P0⁻¹ + UᵀU/σ²)⁻¹ (Uᵀy/σ² + P0⁻¹ m0)``; ``projection`` is Uᵀy."""
        self._grams = {RankAxis.LEFT: left_gram, RankAxis.RIGHT: right_gram}
        if self._has_flat_prior:  # plain ALS: the inverse of L ⊗ I ⊗ R is L⁻¹ ⊗ I ⊗ R⁻¹
            left_solved = _transform_axis(_invert_matrix(left_gram), projection, RankAxis.LEFT)
            self.mean = _transform_axis(_invert_matrix(right_gram), left_solved, RankAxis.RIGHT)
            return
        precision = self._transform_prior_precision()
        left_rank, coupled_count, right_rank = precision.shape[:3]

        def to_columns(core: Array) -> Array:
            """Reshape ``core`` to one column for each group of slices that shares the precision."""
            grouped = core.reshape(left_rank, coupled_count, -1, right_rank).swapaxes(2, 3)
            return grouped.reshape(left_rank * coupled_count * right_rank, -1)

        shift = _to_matrix(precision) @ to_columns(self._prior_mean)
        shift += to_columns(projection) / self._noise_variance
        self._add_data_precision(precision)
        columns = solve_mean(_to_matrix(precision), shift)[0]
        grouped_mean = columns.reshape(left_rank, coupled_count, right_rank, -1)
        self.mean = grouped_mean.swapaxes(2, 3).reshape(projection.shape)

    def to_posterior(self) -> CorePosterior:
        """Return the current mean with the precision ``P0⁻¹ + UᵀU/σ²`` of the last update."""
        precision = self._transform_prior_precision()
        self._add_data_precision(precision)
        return CorePosterior(self.mean, precision)

    def _transform_prior_precision(self) -> Array:
        """Return the prior's precision in the current basis, as a new array."""
        precision = self._prior_precision
        if self._has_flat_prior:
            return np.zeros_like(precision)
        for rank_axis, inverse in self._to_prior_basis.items():
            for axis in (rank_axis, rank_axis + 3):
                precision = _transform_axis(inverse.T, precision, axis)
        return precision if self._to_prior_basis else precision.copy()

    def _add_data_precision(self, precision: Array) -> None:
        """Add ``L ⊗ I ⊗ R / σ²`` to ``precision`` in place, in row blocks that fit in the cache."""
        left_gram = self._grams[RankAxis.LEFT] / self._noise_variance
        right_gram = self._grams[RankAxis.RIGHT]
        for rows, weights in zip(precision, left_gram, strict=True):
            block = right_gram[:, None, :] * weights[:, None]
            for index in range(len(rows)):
                rows[index, :, :, index, :] += block


def _transform_axis(matrix: Array, array: Array, axis: int) -> Array:
    """Multiply ``axis`` of ``array`` by the square ``matrix``; the last axis takes one GEMM."""
    if axis == array.ndim - 1:
        return (array.reshape(-1, len(matrix)) @ matrix.T).reshape(array.shape)
    return multiply_axis(matrix, array, axis)


def _to_matrix(array: Array) -> Array:
    """Reshape ``array`` to the matrix whose rows are the first half of its axes."""
    return array.reshape(prod(array.shape[: array.ndim // 2]), -1)


def _invert_matrix(array: Array) -> Array:
    """Return the inverse of the positive definite matrix ``_to_matrix(array)``."""
    matrix = _to_matrix(array).copy()
    return solve_gaussian(matrix, np.zeros(len(matrix))).covariance
