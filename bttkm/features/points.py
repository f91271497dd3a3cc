"""The rows at which a model is evaluated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bttkm.features.categorical import LevelBasis
from bttkm.features.design import Basis
from bttkm.features.numeric import Functions, FunctionValues, NumericBasis
from bttkm.inference.column import Features, Indicators
from bttkm.typing import Array

MAX_CACHE_BYTES = 64e6


class Points:
    """An encoded ``table`` (rows, inputs), with a cache of the functions that members share."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self._cache: dict[tuple[int, Functions], FunctionValues] = {}
        self._results: dict[Callable, Any] = {}

    def __len__(self) -> int:
        return len(self.table)

    def apply_cached[T](self, function: Callable[[Array], T]) -> T:
        """Return ``function(table)``, which is computed once for the members that share it."""
        if function not in self._results:
            self._results[function] = function(self.table)
        return self._results[function]

    def compute_features(self, input_index: int, basis: Basis) -> Features | Indicators:
        """Return the features φ of input ``input_index`` at each row, with their pair functions."""
        if isinstance(basis, NumericBasis):
            function_values = self._get_function_values(input_index, basis.functions, True)
            return basis.transform_functions(function_values)
        return basis.compute_features(self.table[:, input_index])

    def multiply_features(self, input_index: int, basis: Basis, coefficients: Array) -> Array:
        """Return ``φ @ coefficients`` at each row, for ``coefficients`` (M,) or (M, k)."""
        if isinstance(basis, NumericBasis):
            function_values = self._get_function_values(input_index, basis.functions, False)
            return function_values.functions @ (basis.transform @ coefficients)
        x = self.table[:, input_index]
        if isinstance(basis, LevelBasis):
            return basis.compute_features(x).multiply(coefficients)
        return basis.compute_values(x) @ coefficients

    def compute_matrices(self, input_index: int, basis: Basis, weights: Array) -> Array:
        """Return ``W(x) = weights @ φ(x)`` (rows, *ranks), for a core's weights (*ranks, M)."""
        coefficients = weights.reshape(-1, weights.shape[-1]).T
        matrices = self.multiply_features(input_index, basis, coefficients)
        return matrices.reshape(-1, *weights.shape[:-1])

    def _get_function_values(
        self, input_index: int, functions: Functions, with_pairs: bool
    ) -> FunctionValues:
        """Return ``functions`` at input ``input_index``, from the cache if it has them."""
        values = self._cache.get((input_index, functions))
        if values is None or (with_pairs and values.pairs is None):
            values = functions.evaluate_input(self.table[:, input_index], with_pairs)
            entry_bytes = 3 * values.functions.nbytes  # the pairs are twice the functions
            if entry_bytes * len(self._cache) < MAX_CACHE_BYTES:
                self._cache[input_index, functions] = values
        return values


def make_column_points(values: Array, input_index: int) -> Points:
    """Return points whose input ``input_index`` has ``values``. No other input may be read."""
    return Points(np.broadcast_to(values[:, np.newaxis], (len(values), input_index + 1)))
