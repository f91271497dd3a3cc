"""A file of rows to predict, read as the training file was."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bttkm.data.column import UNSEEN, Column, Notation, replace_with_nan
from bttkm.data.convert import encode_values
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.values import infer_decimal_mark
from bttkm.data.reader.files import read_sheet
from bttkm.data.reader.options import DEFAULT_LIMITS, ReadOptions
from bttkm.data.reader.roles import check_exposure_column
from bttkm.data.schema import Schema
from bttkm.text import format_count, format_list
from bttkm.typing import Array


class NewRows(NamedTuple):
    """The schema's inputs in its order, the columns to copy as written, and notes for the user."""

    X: pd.DataFrame
    kept: pd.DataFrame
    notes: list[str]


def read_new_rows(
    path: str | os.PathLike[str],
    schema: Schema,
    keep: Sequence[str] = (),
    *,
    exposure_column: str | None = None,
    **options: Any,
) -> NewRows:
    """Read the inputs of ``schema`` and the columns ``keep`` from each data row of a file.

    ``options`` are the fields of `ReadOptions`. They add to, or override, the schema's notation.
    The input ``exposure_column`` must be positive in every row.
    """
    read_options = ReadOptions(**options)
    fitted_notation = schema.notation
    missing_markers = (*fitted_notation.missing, *read_options.missing)
    read_options = replace(read_options, missing=missing_markers)
    names = schema.required_names
    sheet = read_sheet(Path(path), names, read_options, DEFAULT_LIMITS, fitted_notation.separator)
    values_by_name = dict(zip(names, map(sheet.get_values, sheet.find_columns(names)), strict=True))
    numeric_columns = []
    for column in schema.columns:
        if column.kind == "number" and isinstance(values_by_name.get(column.name), Cells):
            cells = values_by_name[column.name].with_fitted_unit(column.unit)
            values_by_name[column.name] = cells
            numeric_columns.append(cells)
    decimal_mark = read_options.decimal or infer_decimal_mark(numeric_columns)
    if decimal_mark is None and sheet.separator == fitted_notation.separator:
        decimal_mark = fitted_notation.decimal
    notation = Notation(sheet.separator, decimal_mark, missing_markers)

    row_index = pd.RangeIndex(len(sheet.row_numbers))
    inputs = {}
    for column in schema.columns:
        if column.empty:
            inputs[column.name] = np.full(len(row_index), np.nan)
            continue
        column = replace(column, date_order=read_options.date_order or column.date_order)
        inputs[column.name] = _read_column(
            column, values_by_name[column.name], notation, sheet.notes
        )
    if exposure_column is not None:
        check_exposure_column(exposure_column, inputs[exposure_column], sheet.row_numbers)
    kept_columns = {}
    for index in sheet.find_columns(keep):
        values = sheet.get_values(index)
        if isinstance(values, Cells):
            values = np.asarray(values.raw_texts)[values.codes]
        kept_columns[sheet.names[index]] = values
    return NewRows(pd.DataFrame(inputs), pd.DataFrame(kept_columns, row_index), sheet.notes)


def _read_column(column: Column, values: Any, notation: Notation, notes: list[str]) -> Any:
    """Return ``values`` as numbers, dates or labels, and append to ``notes`` what is unexpected."""
    numbers = encode_values(replace(column, sentinels=()), values, notation)
    if np.isnan(numbers).all():
        notes.append(f"Column {column.name!r} has no values.")
    if column.kind == "date":
        return column.decode_numbers(numbers)
    if column.kind == "category":
        return _restore_labels(column, numbers, values, notes)
    cleaned_numbers = replace_with_nan(numbers, column.sentinels)
    sentinels = numbers[np.isnan(cleaned_numbers) & ~np.isnan(numbers)]
    if len(sentinels):
        rows = format_count(len(sentinels), "row")
        notes.append(f"Read {sentinels[0]:.12g} in {column.name!r} as a missing value, in {rows}.")
    return cleaned_numbers


def _restore_labels(column: Column, numbers: Array, values: Any, notes: list[str]) -> Any:
    """Return the level of each encoded number, and for `UNSEEN` the label in ``values``."""
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    is_unseen = numbers == UNSEEN
    unseen_cells = Cells.from_values(column.name, values[is_unseen])
    unseen_labels = unseen_cells.raw_texts.to_pylist()
    codes[is_unseen] = len(column.levels) + unseen_cells.codes
    if is_unseen.any():
        notes.append(
            f"Column {column.name!r} has labels that the model has not seen, in "
            f"{format_count(len(unseen_cells), 'row')}: {format_list(unseen_labels, 5)}."
        )
    return pd.Categorical(np.array([*column.levels, *unseen_labels, None], object)[codes])
