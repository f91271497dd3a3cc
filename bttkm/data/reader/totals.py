"""Detection of summary rows. A total is rare, and equals a sum of the other rows."""

from collections.abc import Iterator

import numpy as np

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.dates import DATE_PATTERN
from bttkm.data.parsing.patterns import Integers, Mask
from bttkm.data.reader.sheet import UNCOMPUTED_FORMULA
from bttkm.typing import Array

MAX_TRAILING_ROWS = 10  # footnotes and final statistics are searched for in this many last rows
MAX_TOTAL_FRACTION = 0.25  # of the rows; a more frequent label is a level of a category
MIN_SUMMANDS = 4  # the nonzero values that an unlabelled total must add up
SUM_TOLERANCE = 1e-4  # relative
ROUNDING_TOLERANCE = 5e-3  # relative, for a labelled row, whose value may be rounded for display
_TOTAL = r"(sub-? ?)?(totals?|totaal|totale|gesamt|summe|合计|合計|итого)"
_TOTAL_PATTERN = rf"(.* )?{_TOTAL}:?( .*)?|sum:?( of .*)?"
_MEAN_PATTERN = r"(average|avg|mean):?"
_STATISTIC_PATTERN = rf"{_TOTAL_PATTERN}|{_MEAN_PATTERN}|(median|count|min|max):?"


def is_number_or_date(cells: Cells, row: int) -> bool:
    """Return whether the cell at the index ``row`` is a number or a date."""
    cell = cells[[row]]
    return bool(cell.is_number[0] or cell.match_pattern(DATE_PATTERN)[0])


def find_summary_rows(columns: list[Cells], is_filled: Mask, is_record: Mask) -> Mask:
    """Return an (N,) mask of the subtotals, totals and final statistics among ``is_record``.

    ``is_filled`` is the (columns, N) mask of the non-empty cells.
    """
    is_total = np.zeros_like(is_record)
    for cells in columns:
        has_label = is_record & cells.match_formatted(_TOTAL_PATTERN)[cells.codes]
        if 0 < has_label.sum() <= MAX_TOTAL_FRACTION * is_record.sum():
            is_total |= _verify_totals(columns, cells, has_label, is_record & ~has_label)
    return is_total | _find_trailing_statistics(columns, is_filled, is_record, is_total)


def _iter_numbers(cells: Cells) -> Iterator[Array]:
    """Yield the (N,) values with each decimal mark; NaN for any that cannot be summed."""
    for numbers in cells.numbers.by_decimal_mark.values():
        yield np.where(np.abs(numbers) < 1e200, numbers, np.nan)[cells.codes]


def _verify_totals(columns: list[Cells], labels: Cells, has_label: Mask, is_data: Mask) -> Mask:
    """Return a mask of the rows in ``has_label`` that hold a sum of the rows in ``is_data``.

    In one column, most labelled rows must equal the sum of the block above them, of the block below
    them, or of all data rows. A label that also occurs on a row with no such sum is a category.
    """
    rows = np.flatnonzero(has_label)
    boundaries = np.concatenate([[0], rows, [len(has_label)]])
    is_total = np.zeros_like(has_label)
    for cells in columns:
        if not cells[rows].is_number.any():
            continue
        for numbers in _iter_numbers(cells):
            summands = np.where(is_data, np.nan_to_num(numbers), 0)
            block_sums = np.diff(np.append(0, np.cumsum(summands))[boundaries])
            block_sizes = np.diff(np.append(0, np.cumsum(summands != 0))[boundaries])
            is_grand_total = np.isclose(summands.sum(), numbers[rows], ROUNDING_TOLERANCE, 0)
            is_grand_total &= block_sizes.sum() > 1
            for blocks in (slice(None, -1), slice(1, None)):
                is_subtotal = np.isclose(block_sums[blocks], numbers[rows], SUM_TOLERANCE, 0)
                is_subtotal &= (is_subtotal & (block_sizes[blocks] > 1)).any()
                if np.mean(is_subtotal | is_grand_total) > 0.5:
                    is_total[rows[is_subtotal | is_grand_total]] = True
    return is_total & ~np.isin(labels.codes, labels.codes[has_label & ~is_total])


def _find_trailing_statistics(
    columns: list[Cells], is_filled: Mask, is_record: Mask, is_total: Mask
) -> Mask:
    """Return a mask of the last rows, from a total or mean on, that are labelled as statistics.

    A label alone is not enough, since "Average" may be a grade and "Max" a name.
    """
    is_summary = np.zeros_like(is_record)
    rows = np.flatnonzero(is_record)
    for position in range(len(rows) - 1, max(len(rows) - MAX_TRAILING_ROWS, 1), -1):
        row = int(rows[position])
        cells = columns[is_filled[:, row].argmax()]
        label = cells[[row]]
        is_unique = cells.counts[cells.codes[row]] == 1
        is_labelled = is_unique and label.match_pattern(_STATISTIC_PATTERN)[0]
        data_rows = rows[:position][~is_total[rows[:position]]]
        if not is_labelled:
            if is_total[row] or _is_unlabelled_total(columns, data_rows, row):
                is_summary[rows[position:]] = True
            break
        is_mean = label.match_pattern(_MEAN_PATTERN)[0]
        if (
            is_total[row]
            or is_number_or_date(cells, int(rows[0]))  # a word cannot be a value of this column
            or any(column.get_text(row) == UNCOMPUTED_FORMULA for column in columns)
            or any(_is_aggregate(column, data_rows, row, is_mean) for column in columns)
        ):
            is_summary[rows[position:]] = True
    return is_summary


def _is_unlabelled_total(columns: list[Cells], data_rows: Integers, row: int) -> bool:
    """Return whether every number in ``row`` is its column's sum, and no label in it repeats."""
    numeric_columns = []
    for cells in columns:
        cell = cells[[row]]
        if cell.is_number[0]:
            sample = cells[np.append(data_rows[:100], row)]
            if not any(
                abs(numbers[-1]) > np.nanmax(np.abs(numbers[:-1]), initial=0)
                for numbers in _iter_numbers(sample)
            ):
                return False  # nearly every table exits here, before a whole column is parsed
            numeric_columns.append(cells)
        elif cell.is_present[0] and cells.counts[cells.codes[row]] > 1:
            return False
    return bool(numeric_columns) and all(
        _is_aggregate(cells, data_rows, row, False, SUM_TOLERANCE, MIN_SUMMANDS)
        for cells in numeric_columns
    )


def _is_aggregate(
    cells: Cells,
    data_rows: Integers,
    row: int,
    is_mean: bool,
    tolerance: float = ROUNDING_TOLERANCE,
    min_summands: int = 2,
) -> bool:
    """Return whether the value in ``row`` is the mean (if ``is_mean``) or sum of ``data_rows``."""
    if not cells[[row]].is_number[0]:
        return False
    for numbers in _iter_numbers(cells):
        summands = numbers[data_rows]
        summands = summands[~np.isnan(summands)]
        if np.count_nonzero(summands) >= min_summands:
            aggregate = summands.mean() if is_mean else summands.sum()
            if np.isclose(aggregate, numbers[row], tolerance, 0):
                return True
    return False
