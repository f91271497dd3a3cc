"""The prior covariance ``k = Σ_s amplitudes[s] · exp(−DECAY_RATES[s] · D²)``.

D² is a sum over the inputs of a weighted squared distance, so each term is a product kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from bttkm.inference.kernel.embedding import EmbeddedRows, Embedding
from bttkm.inference.kernel.linalg import get_relative_jitter
from bttkm.typing import Array

DECAY_RATES = 4.0 ** np.arange(-2, 4)  # each correlation is the previous one to the fourth power
MIN_CORRELATION = 1e-4  # its fourth power is negligible, and no subnormal number arises
CACHE_BLOCK_ELEMENTS = 2**17  # elementwise passes over such a block stay in the CPU cache
MIN_FLOAT32_NOISE_RATIO = 1e-4  # below this noise-to-signal variance ratio, use float64
FLOAT32_VARIANCE_RANGE = (1e-15, 1e15)


@dataclass(frozen=True)
class Covariance:
    """The kernel's hyperparameters. Variances are in the squared unit of the targets.

    Attributes
    ----------
    embedding : Embedding
    block_weights : (blocks,)
        The ARD weight of each block of ``embedding.layout`` in D².
    amplitudes : (scales,)
        The variance of the term with each of `DECAY_RATES`.
    noise_variance : float
        The residual variance of a row of weight 1.
    group_variance : float
        The variance of a random effect for each group. It counts as noise, and is not predicted.
    """

    embedding: Embedding
    block_weights: Array
    amplitudes: Array
    noise_variance: float
    group_variance: float

    @property
    def prior_variance(self) -> float:
        """``k(x, x)``."""
        return float(self.amplitudes.sum())

    @property
    def working_dtype(self) -> np.dtype:
        """float32, unless it could overflow or its rounding errors would approach the noise."""
        is_in_range = FLOAT32_VARIANCE_RANGE[0] < self.prior_variance < FLOAT32_VARIANCE_RANGE[1]
        is_noisy = self.noise_variance > MIN_FLOAT32_NOISE_RATIO * self.prior_variance
        return np.dtype(np.float32 if is_noisy and is_in_range else np.float64)

    @property
    def jitter(self) -> float:
        """The variance that covers the rounding errors of a kernel matrix in `working_dtype`."""
        return get_relative_jitter(self.working_dtype) * self.prior_variance

    @cached_property
    def column_scales(self) -> Array:
        """(columns,): the square root of each feature column's weight."""
        return np.sqrt(self.block_weights[self.embedding.layout.column_blocks])

    @cached_property
    def mismatch_distances(self) -> Array:
        """(equality blocks,): the squared distance between unequal levels, as if one-hot."""
        first_block = len(self.block_weights) - len(self.embedding.equality_inputs)
        return 2.0 * self.block_weights[first_block:]

    def scale_points(self, points: EmbeddedRows, dtype: DTypeLike) -> EmbeddedRows:
        """Apply the ARD weights to unweighted ``points``."""
        return EmbeddedRows(points.features * self.column_scales.astype(dtype), points.levels)

    def embed_rows(self, standardized: Array, dtype: DTypeLike = np.float64) -> EmbeddedRows:
        """Return the weighted points of the ``standardized`` table (rows, D)."""
        return self.scale_points(self.embedding.embed_rows(standardized, dtype), dtype)

    def compute_matrix(self, table: Array, other_table: Array) -> Array:
        """Return the prior covariance (rows, other rows) between two encoded tables."""
        points = self.embed_rows(self.embedding.standardize_table(table))
        other_points = self.embed_rows(self.embedding.standardize_table(other_table))
        return self.evaluate_kernel(points, ReferencePoints(self, other_points))

    def evaluate_kernel(self, points: EmbeddedRows, reference: ReferencePoints) -> Array:
        """Return k (points, reference points), in the dtype of ``points``."""
        matrix = reference.compute_distances(points)
        for rows in split_rows(len(matrix), CACHE_BLOCK_ELEMENTS // max(matrix.shape[1], 1)):
            total = np.zeros_like(matrix[rows])
            correlations = iter_correlations(matrix[rows])
            for amplitude, correlation in zip(self.amplitudes.tolist(), correlations, strict=True):
                total += amplitude * correlation
            matrix[rows] = total
        return matrix

    def compute_input_distances(
        self, index: int, points: EmbeddedRows, other_points: EmbeddedRows
    ) -> Array:
        """Return the term of input ``index`` in D² (points, other points). The terms sum to D²."""
        layout = self.embedding.layout
        columns = layout.block_inputs[layout.column_blocks] == index
        features = points.features[:, columns]
        other_features = other_points.features[:, columns]
        distances = features @ (-2.0 * other_features.T)
        distances += np.square(features).sum(axis=1)[:, None]
        distances += np.square(other_features).sum(axis=1)
        for block in np.flatnonzero(self.embedding.equality_inputs == index):
            is_mismatch = points.levels[:, block, None] != other_points.levels[:, block]
            distances += self.mismatch_distances[block] * is_mismatch
        return distances


class ReferencePoints:
    """Weighted points, prepared so that the squared distances to them take one GEMM."""

    def __init__(self, covariance: Covariance, points: EmbeddedRows) -> None:
        features = points.features
        squared_norms = np.einsum("ij,ij->i", features, features)
        self._factors = np.vstack([-2.0 * features.T, squared_norms, np.ones_like(squared_norms)])
        self._levels = np.ascontiguousarray(points.levels.T)
        self._mismatch_distances = covariance.mismatch_distances.astype(features.dtype)

    def compute_distances(self, points: EmbeddedRows) -> Array:
        """Return D² (points, reference points). Rounding can make an entry slightly negative."""
        squared_norms = np.einsum("ij,ij->i", points.features, points.features)
        factors = np.column_stack([points.features, np.ones_like(squared_norms), squared_norms])
        distances = factors @ self._factors
        for block, mismatch_distance in enumerate(self._mismatch_distances):
            distances += mismatch_distance * (points.levels[:, block, None] != self._levels[block])
        return distances


def iter_correlations(distances: Array) -> Iterator[Array]:
    """Yield ``exp(−rate · distances)`` for each of `DECAY_RATES`, in one reused buffer."""
    correlation = distances * -float(DECAY_RATES[0])
    np.clip(correlation, 4.0 * float(np.log(MIN_CORRELATION)), 0.0, out=correlation)
    yield np.exp(correlation, out=correlation)
    for _ in DECAY_RATES[1:]:
        if correlation.dtype == np.float32:  # in float64, few values pass through the subnormals
            np.maximum(correlation, MIN_CORRELATION, out=correlation)
        np.square(correlation, out=correlation)
        yield np.square(correlation, out=correlation)


def split_rows(row_count: int, block_size: int) -> Iterator[slice]:
    """Yield consecutive slices of ``max(block_size, 1)`` rows that cover ``row_count`` rows."""
    block_size = max(block_size, 1)
    for start in range(0, row_count, block_size):
        yield slice(start, start + block_size)
