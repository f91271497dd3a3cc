"""The variances behind Sobol indices, and their pick-freeze estimators.

Take two independent points A and B. Let ``Δ_i`` be the change of f at A when input i is taken from
B, and ``Δ'_i`` the change at B when it is taken from A. Then ``E[Δ_i²] / 2`` is the total variance
of input i, ``−E[Δ_i Δ'_i] / 2`` is its first-order variance, and ``E[Δ_i Δ'_j]`` that of a pair.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from bttkm.explain.queries import InputDistribution, PairedSample
from bttkm.typing import Array


@dataclass(frozen=True)
class Variances:
    """The variance components of a function of D independent inputs. Arithmetic is by field.

    Attributes
    ----------
    overall : float
        Var[f].
    first, total : ndarray of shape (D,)
        Each input's first-order variance, and that plus all of its interactions.
    pairs : ndarray of shape (D, D)
        Each pair's second-order variance, in the upper triangle. A scalar 0 if not requested.
    """

    overall: float
    first: Array
    total: Array
    pairs: Array

    @classmethod
    def from_additive(cls, first: Array) -> Variances:
        """Return the variances of a sum of main effects with the variances ``first``."""
        return cls(float(first.sum()), first, first, np.zeros(()))

    def __add__(self, other: Variances) -> Variances:
        return Variances(
            self.overall + other.overall,
            self.first + other.first,
            self.total + other.total,
            self.pairs + other.pairs,
        )

    def __sub__(self, other: Variances) -> Variances:
        return self + -1.0 * other

    def __rmul__(self, factor: float) -> Variances:
        return Variances(
            factor * self.overall, factor * self.first, factor * self.total, factor * self.pairs
        )


@dataclass(frozen=True)
class SwapValues:
    """A function on a `PairedSample` of n pairs. Arithmetic is that of the functions.

    ``original`` (2, n) has its values at A and B. ``swapped`` (2, D, n) has its values when one
    input is taken from the other point of the pair.
    """

    original: Array
    swapped: Array

    @classmethod
    def from_effects(cls, effects: list[Array], sample: PairedSample) -> SwapValues:
        """Evaluate the sum of ``effects``, which has one array (V_j,) for each input's values."""
        pairs = zip(effects, sample.indices, strict=True)
        terms = np.stack([effect[indices] for effect, indices in pairs], axis=1)
        original = terms.sum(axis=1)
        return cls(original, original[:, np.newaxis] + terms[::-1] - terms)

    def __add__(self, other: SwapValues) -> SwapValues:
        return SwapValues(self.original + other.original, self.swapped + other.swapped)

    def __sub__(self, other: SwapValues) -> SwapValues:
        return SwapValues(self.original - other.original, self.swapped - other.swapped)

    def map_values(self, function: Callable[[Array], Array]) -> SwapValues:
        """Apply the elementwise ``function`` to every value."""
        return SwapValues(function(self.original), function(self.swapped))

    def transform_linearly(self, factor: float = 1.0, offset: float = 0.0) -> SwapValues:
        """Return the values of ``factor · f + offset``."""
        return self.map_values(lambda values: factor * values + offset)

    def estimate_variances(self, with_pairs: bool) -> Variances:
        """Return the sample means of the estimators in the module's docstring."""
        changes = self.swapped - self.original[:, np.newaxis]
        pair_count = self.original.shape[1]
        return Variances(
            overall=float(self.original.var()),
            first=-0.5 * np.einsum("jn,jn->j", *changes) / pair_count,
            total=0.25 * np.einsum("sjn,sjn->j", changes, changes) / pair_count,
            pairs=changes[0] @ changes[1].T / pair_count if with_pairs else np.zeros(()),
        )


def compute_grid_variances(values: Array, distribution: InputDistribution) -> Variances:
    """Return the exact variances of a function with ``values`` at ``distribution.grid_points``."""
    input_count = len(distribution.marginals)
    varying = [index for index, count in enumerate(distribution.value_counts) if count > 1]
    varying_weights = [distribution.weights[index] for index in varying]
    weights = reduce(np.multiply.outer, varying_weights, np.ones(()))
    values = values.reshape(weights.shape)
    weighted = weights * (values - np.vdot(values, weights))

    def compute_closed_variance(*inputs: int) -> float:
        """Return ``Var[E[f | inputs]]``."""
        axes = tuple(axis for axis, index in enumerate(varying) if index not in inputs)
        return float(np.sum(weighted.sum(axis=axes) ** 2 / weights.sum(axis=axes)))

    overall = compute_closed_variance(*varying)
    first = np.zeros(input_count)
    total = np.zeros(input_count)
    for index in varying:
        first[index] = compute_closed_variance(index)
        total[index] = overall - compute_closed_variance(*set(varying) - {index})
    pairs = np.zeros((input_count, input_count))
    for i, j in combinations(varying, 2):
        pairs[i, j] = compute_closed_variance(i, j) - first[i] - first[j]
    return Variances(overall, first, total, pairs)
