"""The columns of a training file: which are used, their values, and a description of each."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bttkm.data.column import COLUMN_TYPES, TIMEDELTA_UNIT, Column, Notation, replace_with_nan
from bttkm.data.convert import fit_column, infer_column_type
from bttkm.data.identifiers import select_levels
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.durations import COMPOUND_UNIT
from bttkm.data.parsing.numbers import CENSORED_PATTERN, FRACTION_UNIT
from bttkm.data.parsing.patterns import Integers
from bttkm.data.parsing.values import infer_decimal_mark
from bttkm.data.reader.labels import read_labels
from bttkm.data.reader.options import ReadOptions
from bttkm.data.reader.sheet import Sheet
from bttkm.errors import InputError
from bttkm.text import format_count, format_list
from bttkm.typing import Array

_UNIT_DESCRIPTIONS = {
    "%": "(1 is 100%)",
    TIMEDELTA_UNIT: "seconds",
    COMPOUND_UNIT: "hours",
    FRACTION_UNIT: "",
}


class ParsedColumn(NamedTuple):
    """A column's schema entry, its (N,) values, and remarks on how they were read."""

    column: Column
    values: Any
    remarks: tuple[str, ...] = ()

    def with_sentinels(self, sentinels: tuple[float, ...]) -> ParsedColumn:
        """Return this numeric column with ``sentinels`` as missing values."""
        column = replace(self.column, sentinels=sentinels)
        return ParsedColumn(column, replace_with_nan(self.values, sentinels), self.remarks)

    def describe_values(self) -> str:
        """Return the range or the first labels of the values, followed by the remarks."""
        column = self.column
        if column.empty:
            return "no values"
        if column.kind == "category":
            summary = (
                f"{format_count(len(column.levels), 'label')}: {format_list(column.levels, 4)}"
            )
        elif column.kind == "date":
            limits = np.array([np.nanmin(self.values), np.nanmax(self.values)], "datetime64[D]")
            summary = " to ".join(limits.astype(str))
            summary += f", written {column.date_order}" if column.date_order else ""
        else:
            unit = _UNIT_DESCRIPTIONS.get(column.unit, column.unit)
            summary = f"{np.nanmin(self.values):.7g} to {np.nanmax(self.values):.7g} {unit}".strip()
        return "; ".join([summary, *self.remarks])


@dataclass
class ParsedSheet:
    """By column index: the columns that are used, and the reason why each other one is not."""

    notation: Notation
    columns: dict[int, ParsedColumn]
    exclusions: dict[int, str]


def parse_sheet(
    sheet: Sheet, declared_types: dict[int, str], exclusions: dict[int, str], options: ReadOptions
) -> ParsedSheet:
    """Parse every column of ``sheet`` outside ``exclusions``, as declared or else as inferred."""
    notation = Notation(sheet.separator, None, tuple(options.missing))
    exclusions = dict(exclusions)
    column_types: dict[int, str] = {}
    for index, (name, values) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        if index in exclusions:
            continue
        if name:
            outcome = declared_types.get(index) or _infer_type_or_reason(name, values, notation)
            if outcome in COLUMN_TYPES:
                column_types[index] = outcome
            else:
                exclusions[index] = outcome
        elif Cells.from_values(name, values).is_label.any():
            exclusions[index] = "it has no name"
    sheet.find_columns(sheet.names[index] for index in column_types)  # raises for a duplicate name
    numeric_indices = [index for index in column_types if column_types[index] == "number"]
    decimal_mark = options.decimal or infer_decimal_mark(sheet.columns[i] for i in numeric_indices)
    notation = replace(notation, decimal=decimal_mark)
    columns = {}
    for index, column_type in column_types.items():
        if column_type == "category":
            keep_all = index in declared_types
            columns[index] = _parse_category(sheet.get_cells(index), options.letter_case, keep_all)
        else:
            date_order = options.date_order if column_type == "date" else None
            column = Column(sheet.names[index], column_type, date_order=date_order)
            columns[index] = _parse_numbers_or_dates(column, sheet.get_values(index), notation)
    return ParsedSheet(notation, columns, exclusions)


def _infer_type_or_reason(name: str, values: Any, notation: Notation) -> str:
    """Return the column's type, or the reason why it is not an input."""
    column_type = infer_column_type(name, values, notation)
    if column_type == "category":
        cells = Cells.from_values(name, values, notation.missing)
        if select_levels(cells).is_empty:
            return f"an identifier or free text: {cells.is_present.sum():,} different values"
    return "no values" if column_type == "empty" else column_type


def _parse_category(cells: Cells, letter_case: str | None, keep_all: bool) -> ParsedColumn:
    labels = read_labels(cells, letter_case, keep_all)
    levels = tuple(labels.values.categories)
    if not levels:
        return ParsedColumn(Column(cells.name, empty=True), labels.values)
    remarks = []
    if labels.merged_spellings:
        remarks.append(f"also spelled {format_list(labels.merged_spellings, 3)}")
    return ParsedColumn(
        Column(cells.name, "category", levels=levels), labels.values, tuple(remarks)
    )


def _parse_numbers_or_dates(column: Column, values: Any, notation: Notation) -> ParsedColumn:
    column, numbers = fit_column(column, values, notation)
    if np.isnan(numbers).all():
        return ParsedColumn(Column(column.name, empty=True), numbers)
    if column.kind == "date":
        return ParsedColumn(column, column.decode_numbers(numbers))
    remarks = []
    if isinstance(values, Cells):
        if values.is_dash.any():
            remarks.append(f"a dash is {'0' if column.dash_is_zero else 'a missing value'}")
        is_censored = values.match_formatted(CENSORED_PATTERN) & values.is_present
        if is_censored.any():
            remarks.append(f"{values.describe_first(is_censored)} is read as its number")
    return ParsedColumn(column, numbers, tuple(remarks))


def read_groups(cells: Cells, letter_case: str | None) -> Integers:
    """Return each row's group code. A row with a missing value is a group of its own."""
    codes = read_labels(cells, letter_case).values.codes.astype(int)
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def read_weights(cells: Cells, notation: Notation) -> Array:
    """Return each row's weight. Raise `InputError` unless all are at least 0 and two are above."""
    _, weights = fit_column(Column(cells.name), cells, notation)
    is_invalid = ~(weights >= 0)
    if is_invalid.any():
        invalid_values = np.bincount(cells.codes, is_invalid) > 0
        raise cells.make_error(invalid_values, "but a weight must be a number of at least 0.")
    if np.count_nonzero(weights) < 2:
        raise InputError(f"Column {cells.name!r} must give a weight above 0 to at least two rows.")
    return weights


def get_value_codes(values: Any) -> Integers:
    """Return a code for each row that is equal for equal values, and -1 for a missing value."""
    if isinstance(values, Cells):
        return np.where(values.is_present[values.codes], values.codes, -1)
    return pd.factorize(values)[0]
