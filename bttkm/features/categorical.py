"""The bases of a categorical input, which is a level index, −1 if unseen, or NaN if missing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bttkm.features.variables import Variable
from bttkm.inference.column import Column, Features, Indicators
from bttkm.inference.rows.packing import Index
from bttkm.typing import Array

# The indices, in a basis's ``entry``, of a missing value and of an unseen level.
MISSING_INDEX = -2
UNSEEN_INDEX = -1
# From 2²³ on, float32 rounds to whole numbers, so a rounded value can be another date or code.
# There it matches only if float32's step is below this fraction of the distance between values.
MAX_RELATIVE_ROUNDING_STEP = 1e-4
MAX_ARITHMETIC_ULPS = 4  # the float64 error of a unit conversion, such as x * 0.1 * 10


@dataclass(frozen=True)
class LevelBasis:
    """One indicator feature per training level, and a last one for any other level.

    Attributes
    ----------
    entry : (levels + 2,) int array
        The feature index of each level, then that of a missing value and of an unseen level.
    additive : bool
        Whether the levels differ by an additive effect only.
    values : (levels,) array or None
        For a numeric input: the sorted training values, each of which is a level.
    """

    entry: Index
    additive: bool = False
    values: Array | None = None

    @classmethod
    def from_variable(cls, variable: Variable, additive: bool) -> LevelBasis:
        """Build the basis with one level per distinct value of ``variable``."""
        if variable.variable_type == "category":
            return cls(assign_feature_indices(variable), additive)
        enumerated = variable._replace(values=np.arange(len(variable.values)))
        return cls(assign_feature_indices(enumerated), additive, variable.values)

    def compute_features(self, x: Array) -> Indicators:
        """Return the indicators of the encoded input ``x`` (n,)."""
        levels = x if self.values is None else match_values(self.values, x)
        feature_count = int(self.entry[UNSEEN_INDEX]) + 1
        return Indicators(_get_feature_indices(self.entry, levels), feature_count, self.additive)

    def build_column(self, variable: Variable, bins: int | None) -> Column:
        """Return the training column of ``variable``. Levels are never binned."""
        indicators = self.compute_features(np.append(variable.values, np.nan))
        codes = indicators.levels.astype(np.int32)[variable.codes]
        return Column(replace(indicators, levels=np.arange(indicators.n_levels)), codes)

    def select_features(self, feature_indices: Index) -> LevelBasis | TableBasis:
        """Return this basis, or a constant one if only the levels' shared feature is selected."""
        if len(feature_indices) > 1:
            return self
        return TableBasis(np.zeros_like(self.entry), np.ones((1, 1)))


@dataclass(frozen=True)
class TableBasis:
    """``φ(x) = table[entry[x]]``, where ``entry`` is as in `LevelBasis` and φ has M features."""

    entry: Index
    table: Array

    def compute_values(self, x: Array) -> Array:
        """Return φ (n, M) at the encoded input ``x`` (n,)."""
        return self.table[_get_feature_indices(self.entry, x)]

    def compute_features(self, x: Array) -> Features:
        """Return φ with its pair functions at the encoded input ``x`` (n,)."""
        values, pairs = self._table_features.get_values(_get_feature_indices(self.entry, x))
        return Features(values, pairs, self._table_features.products)

    def build_column(self, variable: Variable, bins: int | None) -> Column:
        """Return the training column of ``variable``. Levels are never binned."""
        features = Features.from_values(self.compute_values(variable.distinct_values))
        return Column(features.compress_pairs(), variable.codes)

    def select_features(self, feature_indices: Index) -> TableBasis:
        """Return the basis with only the features at ``feature_indices``."""
        return replace(self, table=self.table.take(feature_indices, axis=1))

    @cached_property
    def _table_features(self) -> Features:
        return Features.from_values(self.table).compress_pairs()


def assign_feature_indices(variable: Variable) -> Index:
    """Return the `LevelBasis.entry` that numbers the levels of ``variable`` in order.

    A missing value has the next index if training had one. Anything else has the last index.
    """
    level_count = int(variable.values[-1]) + 1
    entry = np.full(level_count + 2, variable.distinct_count)
    entry[variable.values.astype(np.intp)] = np.arange(len(variable.values))
    if variable.missing_weight > 0:
        entry[MISSING_INDEX] = len(variable.values)
    return entry


def make_indicator_table(variable: Variable) -> Array:
    """Return a `TableBasis.table` of a constant and centred indicators with total variance 1.

    The last row, for an unseen level, is the mean. Two levels share one indicator.
    """
    counts = np.append(variable.counts, variable.missing_weight)[: variable.distinct_count]
    fractions = counts / counts.sum()
    indicators = (np.eye(len(fractions)) - fractions) / np.sqrt(1.0 - fractions @ fractions)
    if len(fractions) == 2:
        indicators = np.sqrt(2.0) * indicators[:, :1]
    indicators = np.pad(indicators, ((0, 1), (0, 0)))
    return np.column_stack([np.ones(len(indicators)), indicators])


def match_values(values: Array, x: Array) -> Array:
    """Return the index in the sorted ``values`` of each ``x``: −1 for no match, and NaN for NaN.

    An ``x`` matches its nearest value if they are equal to within `MAX_ARITHMETIC_ULPS`, or if
    either is the other rounded to float32, so that a column's precision may change after the fit.
    """
    upper_indices = np.searchsorted(values[:-1], x)
    lower_indices = np.maximum(upper_indices - 1, 0)
    spacings = np.diff(values, prepend=-np.inf, append=np.inf)
    neighbour_distances = np.minimum(spacings[:-1], spacings[1:])
    with np.errstate(over="ignore", invalid="ignore"):  # beyond the range of float32
        is_lower_nearer = x - values[lower_indices] < values[upper_indices] - x
        indices = np.where(is_lower_nearer, lower_indices, upper_indices)
        rounded_values = values.astype(np.float32)
        is_rounded = (rounded_values[indices] == x) | (x.astype(np.float32) == values[indices])
        steps = np.spacing(np.abs(rounded_values))
        # The limit of 0.5 keeps consecutive integers distinct.
        tolerances = np.minimum(MAX_ARITHMETIC_ULPS * np.spacing(np.abs(values)), 0.5)
        is_equal = np.abs(x - values[indices]) <= tolerances[indices]
    allows_rounding = (steps < 1.0) | (steps < MAX_RELATIVE_ROUNDING_STEP * neighbour_distances)
    is_match = is_equal | (is_rounded & allows_rounding[indices])
    return np.select([np.isnan(x), is_match], [np.nan, indices], UNSEEN_INDEX)


def _get_feature_indices(entry: Index, levels: Array) -> Index:
    """Look up ``levels`` in ``entry``. A level that only other folds contain counts as unseen."""
    is_known = (levels >= 0) & (levels < len(entry) - 2)
    indices = np.where(is_known, levels, UNSEEN_INDEX)
    indices = np.where(np.isnan(levels), MISSING_INDEX, indices)
    return entry[indices.astype(np.intp)]
