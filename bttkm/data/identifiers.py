"""Which labels of a category a schema stores, so that it holds no identifier or free text."""

from typing import NamedTuple

import numpy as np

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.column_types import SMALL_LEVEL_COUNT
from bttkm.data.parsing.patterns import Mask

MIN_LEVEL_ROWS = 5  # in a column of mostly unique labels, a rarer label is not stored
MIN_FREQUENT_FRACTION = 0.1  # of the rows with a label, which the stored labels must cover
MAX_SINGLETON_FRACTION = 0.9  # of the distinct labels, which may occur only once


class LevelSelection(NamedTuple):
    """The distinct values of a column that become levels, and those that share a pooled level."""

    is_level: Mask
    is_pooled: Mask

    @property
    def is_empty(self) -> bool:
        """Whether the column has no level at all, and so is left out."""
        return not (self.is_level.any() or self.is_pooled.any())


def is_mostly_unique(cells: Cells) -> bool:
    """Return whether the labels identify rows rather than groups of rows.

    That holds for five or more labels that are all distinct. It also holds for more than
    `SMALL_LEVEL_COUNT` labels that average under two rows each, or nearly all occur once.
    """
    counts = cells.counts[cells.is_present]
    if len(counts) <= SMALL_LEVEL_COUNT:
        return bool(len(counts) == counts.sum() > 4)
    return bool(counts.mean() < 2 or np.mean(counts == 1) > MAX_SINGLETON_FRACTION)


def select_levels(cells: Cells, keep_all: bool = False) -> LevelSelection:
    """Choose the levels of a category: every label, unless they are mostly unique.

    Of mostly unique labels, the frequent ones are kept if they cover enough rows, and the rest are
    pooled. A column that is mostly missing keeps the pooled level alone, since the presence of a
    value is informative. Any other such column gets no level. ``keep_all`` disables all this.
    """
    no_values = np.zeros_like(cells.is_label)
    if keep_all or not is_mostly_unique(cells):
        return LevelSelection(cells.is_label, no_values)
    present_count = cells.counts[cells.is_present].sum()
    is_frequent = cells.is_present & (cells.counts >= MIN_LEVEL_ROWS)
    if cells.counts[is_frequent].sum() >= MIN_FREQUENT_FRACTION * present_count:
        return LevelSelection(is_frequent, cells.is_present & ~is_frequent)
    if present_count < len(cells) / 2:
        return LevelSelection(no_values, cells.is_present)
    return LevelSelection(no_values, no_values)
