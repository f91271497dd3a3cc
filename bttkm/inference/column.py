"""One input as the engine stores it: the features of each distinct value, and their products."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from bttkm.inference.cores.base import Statistics, Transfer
from bttkm.inference.rows.packing import (
    Index,
    get_packed_size,
    get_triangle_indices,
    get_triangle_layout,
)
from bttkm.typing import Array


@dataclass(frozen=True)
class Features:
    """The features φ of U distinct values, with ``φ φᵀ = Σ_k ψ_k products[k]``.

    ``values`` is φ (U, M), ``pairs`` holds the pair functions ψ (U, K), and ``products`` is
    (K, M, M). K is far below M² for a basis whose products span few functions. For any other basis
    ``pairs`` is None, and ψ is the upper triangle of φ φᵀ, computed on demand.
    """

    values: Array
    pairs: Array | None
    products: Array

    @classmethod
    def from_values(cls, values: Array) -> Features:
        """Wrap φ (U, M) of a basis whose products have no known structure."""
        return cls(values, None, _make_triangle_products(values.shape[1]))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def size(self) -> int:
        """M, the number of precisions δ."""
        return self.values.shape[1]

    @cached_property
    def square_coefficients(self) -> Array:
        """The (M, K) coefficients of each φ_m² on the pair functions."""
        return self.products.diagonal(axis1=1, axis2=2).T.copy()

    @cached_property
    def stacked_products(self) -> Array:
        """``products`` as one (M K, M) matrix."""
        return self.products.swapaxes(0, 1).reshape(-1, self.size)

    @cached_property
    def _float32_features(self) -> Features:
        pairs = None if self.pairs is None else self.pairs.astype(np.float32)
        return Features(self.values.astype(np.float32), pairs, self.products)

    def multiply(self, table: Array) -> Array:
        """Return ``φ @ table`` at every distinct value, for a ``table`` (M, ...)."""
        return self.values @ table

    def compute_mean(self, value_fractions: Array) -> Array:
        """Return the mean of φ, (M,), given the fraction of the rows at each value, (U,)."""
        return value_fractions @ self.values

    def evaluate_transfer(
        self, value_indices: Index | slice, transfer: Transfer
    ) -> tuple[Array, Array]:
        """Return E[W(x)] and the packed E[W(x) ⊗ W(x)] at some values, in the transfer's dtype."""
        features = self._float32_features if transfer.mean.dtype == np.float32 else self
        values, pairs = features.get_values(value_indices)
        return values @ transfer.mean, pairs @ transfer.second_moment

    def accumulate_statistics(
        self, statistics: Statistics, value_indices: Index | slice, shifts: Array, grams: Array
    ) -> None:
        """Add ``φᵀ shifts`` and ``ψᵀ grams`` to ``statistics``: the adjoint of `evaluate_transfer`.

        ``shifts`` and ``grams`` have one row for each of ``value_indices``.
        """
        values, pairs = self.get_values(value_indices)
        shift, gram = statistics
        shift += values.T @ shifts
        gram += pairs.T @ grams

    def get_values(self, value_indices: Index | slice) -> tuple[Array, Array]:
        """Return φ and ψ at ``value_indices``."""
        values = self.values[value_indices]
        if self.pairs is not None:
            return values, self.pairs[value_indices]
        rows, columns = get_triangle_indices(values.shape[1])
        return values, values[:, rows] * values[:, columns]

    def select_features(self, feature_indices: Index) -> Features:
        """Return the features at ``feature_indices``, with the same pair functions."""
        values = self.values[:, feature_indices]
        if self.pairs is None:
            return Features.from_values(values)
        products = self.products.take(feature_indices, axis=1).take(feature_indices, axis=2)
        return Features(values, self.pairs, products)

    def compress_pairs(self) -> Features:
        """Return the same features with the smallest K.

        The candidates are the present pair functions, one indicator for each value, and one
        product for each pair of features.
        """
        value_count, feature_count = self.values.shape
        triangle_size = get_packed_size(feature_count)
        if value_count <= min(len(self.products), triangle_size):
            products = self.values[:, :, None] * self.values[:, None, :]
            return Features(self.values, np.eye(value_count), products)
        if triangle_size < len(self.products):
            unstructured = Features.from_values(self.values)
            return replace(unstructured, pairs=unstructured.get_values(slice(None))[1])
        return self


@dataclass(frozen=True)
class Indicators:
    """One-hot features of a category with ``n_levels`` levels, with the methods of `Features`.

    Distinct value u has the level ``levels[u]``. If ``additive``, the levels of a tensor train's
    core differ in one entry only, which is an additive effect.
    """

    levels: Index
    n_levels: int
    additive: bool = False

    size = 2  # one δ for the slice that the levels share, and one for their random effects
    products = np.empty((0, 0, 0))

    def __len__(self) -> int:
        return len(self.levels)

    def multiply(self, table: Array) -> Array:
        """Return the row of ``table`` (n_levels, ...) for every distinct value."""
        return table.take(self.levels, axis=0)

    def compute_mean(self, value_fractions: Array) -> Array:
        """Return the fraction of the rows at each level, given that at each distinct value."""
        return np.bincount(self.levels, value_fractions, self.n_levels)

    def evaluate_transfer(
        self, value_indices: Index | slice, transfer: Transfer
    ) -> tuple[Array, Array]:
        """Return E[W(x)] and the packed E[W(x) ⊗ W(x)] of the levels at ``value_indices``."""
        levels = self.levels[value_indices]
        return transfer.mean.take(levels, axis=0), transfer.second_moment.take(levels, axis=0)

    def accumulate_statistics(
        self, statistics: Statistics, value_indices: Index | slice, shifts: Array, grams: Array
    ) -> None:
        """Store each level's sums. Assignment suffices, since a level has one tile in a block."""
        levels = self.levels[value_indices]
        statistics.shift[levels] = shifts
        statistics.gram[levels] = grams

    def select_features(self, feature_indices: Index) -> Indicators | Features:
        """Return the indicators, or the constant feature if only the shared slice is selected."""
        if len(feature_indices) > 1:
            return self
        return Features.from_values(np.ones((len(self), 1)))

    def compress_pairs(self) -> Indicators:
        """Return the indicators unchanged: they have no pair functions."""
        return self


@lru_cache(maxsize=64)
def _make_triangle_products(feature_count: int) -> Array:
    """Return the ``products`` (K, M, M) that rebuild φ φᵀ from its upper triangle."""
    positions, scales = get_triangle_layout(feature_count)
    return (positions == np.arange(len(scales))[:, None, None]).astype(float)


@dataclass(frozen=True)
class Column:
    """The ``features`` of an input's distinct values, and each row's value index ``codes`` (N,)."""

    features: Features | Indicators
    codes: np.ndarray

    @cached_property
    def value_fractions(self) -> Array:
        """The fraction of the rows at each distinct value, (U,)."""
        return np.bincount(self.codes, minlength=len(self.features)) / len(self.codes)

    def compute_matrices(self, weights: Array) -> Array:
        """Return W(x) at each distinct value, (U, *ranks), for a core's ``weights`` (*ranks, M)."""
        table = weights.reshape(-1, weights.shape[-1]).T
        return self.features.multiply(table).reshape(-1, *weights.shape[:-1])

    def select(self, feature_indices: Index) -> Column:
        """Return the column with only the features at ``feature_indices``, which are sorted."""
        if len(feature_indices) == self.features.size:
            return self
        return Column(self.features.select_features(feature_indices).compress_pairs(), self.codes)
