"""The basis of a numeric input: a linear transform of a function set and a missing indicator."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bttkm.features.calendar import CycleKey, apply_cycle
from bttkm.features.function_sets import Custom, FunctionSet
from bttkm.features.variables import Variable
from bttkm.inference.column import Column, Features
from bttkm.inference.rows.packing import Index, get_packed_size
from bttkm.typing import Array

UNLIMITED = (-np.inf, np.inf)


class FunctionValues(NamedTuple):
    """``functions`` (n, F + 1) and ``pairs`` (n, K + 1) or None, each with a missing indicator."""

    functions: Array
    pairs: Array | None


@dataclass(frozen=True, eq=False)
class Functions:
    """``function_set`` applied to an input, or to its phase in ``cycle``, clipped to ``limits``.

    A last function indicates a missing value, for which the others are 0. Several bases can share
    one instance, so that the members of an ensemble evaluate it once.
    """

    function_set: FunctionSet
    cycle: CycleKey | None = None
    limits: tuple[float, float] = UNLIMITED

    def evaluate_input(self, x: Array, with_pairs: bool) -> FunctionValues:
        """Evaluate the functions at the encoded input ``x`` (n,), after applying the cycle."""
        return self.evaluate_variable(apply_cycle(x, self.cycle), with_pairs)

    def evaluate_variable(self, values: Array, with_pairs: bool) -> FunctionValues:
        """Evaluate the functions at ``values`` (n,), which are already phases if there is a cycle.

        The pair functions are None without ``with_pairs``, and for a custom basis.
        """
        function_set = self.function_set
        is_missing = np.isnan(values)
        fill_value = function_set.centre if isinstance(function_set, Custom) else 0.0
        values = np.where(is_missing, fill_value, values)
        values = np.minimum(np.maximum(values, self.limits[0]), self.limits[1])
        if isinstance(function_set, Custom) or not with_pairs:
            functions = function_set.compute_functions(values)
            return FunctionValues(_append_missing_indicator(functions, is_missing), None)
        functions, pairs = function_set.compute_with_pairs(values)
        return FunctionValues(
            _append_missing_indicator(functions, is_missing),
            _append_missing_indicator(pairs, is_missing),
        )

    @cached_property
    def products(self) -> Array | None:
        """The set's product coefficients (K, F, F), or None for a custom basis."""
        if isinstance(self.function_set, Custom):
            return None
        return self.function_set.compute_products()


def _append_missing_indicator(functions: Array, is_missing: np.ndarray) -> Array:
    """Return ``functions`` (n, F) with zeros in the missing rows, and ``is_missing`` appended."""
    extended = np.empty((len(functions), functions.shape[1] + 1), order="F")
    extended[:, :-1] = functions
    extended[:, -1] = is_missing
    extended[is_missing, :-1] = 0.0
    return extended


class _PairProducts(NamedTuple):
    """``φ φᵀ = Σ_k ψ[first_index + k] products[k]``, where the last ψ is the missing indicator."""

    first_index: int
    products: Array


@dataclass(frozen=True)
class NumericBasis:
    """``φ(x) = functions(x) @ transform``. Row F of ``transform`` (F + 1, M) is φ(missing)."""

    functions: Functions
    transform: Array

    def compute_values(self, x: Array) -> Array:
        """Return φ (n, M) at the encoded input ``x`` (n,)."""
        return self.functions.evaluate_input(x, with_pairs=False).functions @ self.transform

    def compute_features(self, x: Array) -> Features:
        """Return φ with its pair functions at the encoded input ``x`` (n,)."""
        return self.transform_functions(self.functions.evaluate_input(x, with_pairs=True))

    def transform_functions(self, function_values: FunctionValues) -> Features:
        """Return φ with its pair functions, from the evaluated ``functions``."""
        values = function_values.functions @ self.transform
        if function_values.pairs is None or self._pair_products is None:
            return Features.from_values(values)
        pairs = function_values.pairs[:, self._pair_products.first_index :]
        return Features(values, pairs, self._pair_products.products)

    def build_column(self, variable: Variable, bins: int | None) -> Column:
        """Return the training column of ``variable``, with its values merged into ``bins``."""
        variable = variable.bin_values(self.functions.function_set, bins)
        functions, pairs = self.functions.evaluate_variable(variable.distinct_values, True)
        if pairs is not None:
            pairs = np.ascontiguousarray(pairs)
        features = self.transform_functions(FunctionValues(functions, pairs))
        return Column(features.compress_pairs(), variable.codes)

    def select_features(self, feature_indices: Index) -> NumericBasis:
        """Return the basis with only the features at ``feature_indices``."""
        return replace(self, transform=self.transform.take(feature_indices, axis=1))

    @cached_property
    def _pair_products(self) -> _PairProducts | None:
        """The expansion of φ φᵀ in pair functions, or None if its upper triangle is no larger."""
        transform = self.transform[:-1]
        missing_features = self.transform[-1]
        assert self.functions.products is not None
        products = transform.T @ self.functions.products @ transform
        first_index = int(products.any(axis=(1, 2)).argmax())
        missing_product = np.outer(missing_features, missing_features)
        products = np.concatenate([products[first_index:], missing_product[None]])
        if len(products) >= get_packed_size(len(missing_features)):
            return None
        return _PairProducts(first_index, products)
