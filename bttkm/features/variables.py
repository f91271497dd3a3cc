"""The argument of a core: an input, or a calendar cycle of a date, as its distinct values.

Rows with equal values share most of the cost of training, so a continuous input is trained on the
means of fine bins. Prediction always uses the exact value.
"""

from typing import NamedTuple

import numpy as np

from bttkm.features.calendar import CycleKey, apply_cycle, find_repeated_cycles
from bttkm.features.function_sets import FunctionSet
from bttkm.typing import Array


class Variable(NamedTuple):
    """One input of N training rows, as its U distinct values.

    Attributes
    ----------
    input_index : int
        The column of the encoded table.
    variable_type : str
        "number", "date", "category", or "values" for a number whose values are levels.
    cycle : str, float or None
        The cycle whose phases the values are.
    values, counts : (U,) arrays
        The sorted non-missing values, and the total row weight of each.
    codes : (N,) int array
        Each row's index in ``values``, or U for a missing value.
    missing_weight : float
        The total weight of the rows with a missing value.
    """

    input_index: int
    variable_type: str
    cycle: CycleKey | None
    values: Array
    counts: Array
    codes: np.ndarray
    missing_weight: float

    @classmethod
    def from_table(
        cls,
        table: Array,
        weights: Array,
        input_index: int,
        variable_type: str,
        cycle: CycleKey | None = None,
    ) -> Variable:
        """Build the variable of column ``input_index`` of ``table`` (N, D)."""
        x = apply_cycle(table[:, input_index], cycle)
        values, codes = np.unique(x, return_inverse=True)
        if np.isnan(values[-1]):
            values = values[:-1]
        counts = np.bincount(codes, weights, len(values) + 1)
        return cls(
            input_index,
            variable_type,
            cycle,
            values,
            counts=counts[:-1],
            codes=codes.astype(np.int32),
            missing_weight=float(counts[-1]),
        )

    @property
    def distinct_values(self) -> Array:
        """``values``, followed by NaN if training has a missing value."""
        return np.append(self.values, np.nan) if self.missing_weight else self.values

    @property
    def distinct_count(self) -> int:
        """The length of `distinct_values`."""
        return len(self.values) + 1 if self.missing_weight else len(self.values)

    def to_levels(self) -> Variable:
        """Return this numeric variable with a separate effect for each of its values."""
        return self._replace(variable_type="values")

    def bin_values(self, function_set: FunctionSet, bins: int | None) -> Variable:
        """Merge the values within each of ``bins`` equal intervals of the set's coordinate.

        Nothing is merged if ``bins`` is None or ``function_set`` has no smooth coordinate.
        """
        if not (hasattr(function_set, "compute_coordinate") and bins and len(self.values) > bins):
            return self
        coordinates = function_set.compute_coordinate(self.values)
        bins_per_unit = (bins - 0.01) / (np.ptp(coordinates) or 1.0)
        return self._merge_bins(np.floor((coordinates - coordinates[0]) * bins_per_unit))

    def merge_values(self, max_count: int) -> Variable:
        """Merge adjacent values into about ``max_count`` groups of equally many values.

        The ``max_count // 200`` values at each end are not merged.
        """
        if self.variable_type == "category" or len(self.values) <= max_count:
            return self
        ranks = np.arange(len(self.values))
        tail_count = max_count // 200
        inner_ranks = np.clip(ranks, tail_count, len(ranks) - tail_count)
        return self._merge_bins(inner_ranks * max_count // len(ranks) + ranks - inner_ranks)

    def _merge_bins(self, bin_labels: Array) -> Variable:
        """Replace the values with equal ``bin_labels`` (U,), which are sorted, by their mean."""
        bin_indices = np.cumsum(np.diff(bin_labels, prepend=bin_labels[0]) > 0)
        counts = np.bincount(bin_indices, self.counts)
        values = np.bincount(bin_indices, self.values * (self.counts / counts[bin_indices]))
        codes = np.append(bin_indices, len(values)).astype(np.int32)[self.codes]
        return self._replace(values=values, counts=counts, codes=codes)


def has_repeated_values(counts: Array) -> bool:
    """Return whether an input whose distinct values occur ``counts`` times is discrete.

    It is if its typical value occurs twice. Otherwise its values are the cells of single rows,
    which a model must not store. Two values are only the input's range.
    """
    return len(counts) <= 2 or bool(np.median(counts) > 1.5)


def extract_variables(
    table: Array, column_types: list[str], weights: Array, cycles: bool = True
) -> list[Variable]:
    """Return a variable for each column of ``table`` (N, D), with row ``weights`` (N,).

    With ``cycles``, a date is followed by a variable for each calendar cycle that it repeats.
    """
    variables = []
    for input_index, column_type in enumerate(column_types):
        variables.append(Variable.from_table(table, weights, input_index, column_type))
        if cycles and column_type == "date":
            for cycle in find_repeated_cycles(table[:, input_index]):
                variable = Variable.from_table(table, weights, input_index, column_type, cycle)
                variables.append(variable)
    return variables
