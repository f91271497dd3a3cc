"""A training file as the inputs and targets of a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bttkm.data.column import replace_with_nan
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.patterns import Integers
from bttkm.data.reader.files import read_sheet
from bttkm.data.reader.inputs import (
    ParsedSheet,
    get_value_codes,
    parse_sheet,
    read_groups,
    read_weights,
)
from bttkm.data.reader.options import DEFAULT_LIMITS, ReadOptions, SizeLimits, check_choice
from bttkm.data.reader.roles import (
    ColumnRoles,
    assign_roles,
    check_exposure_column,
    get_declared_task,
    require_input,
)
from bttkm.data.reader.row_index import check_no_target_leak, is_row_index, is_unexplained_counter
from bttkm.data.reader.sentinels import find_sentinels
from bttkm.data.reader.sheet import Sheet, format_rows
from bttkm.data.reader.target import (
    COLUMN_TYPE_BY_TASK,
    convert_to_classes,
    drop_missing_targets,
    infer_task,
)
from bttkm.data.schema import Schema
from bttkm.errors import InputError
from bttkm.typing import Array


@dataclass(frozen=True)
class TrainingTable:
    """A file that is ready to fit.

    Attributes
    ----------
    X : pandas.DataFrame
        The inputs, as numbers, categories and dates.
    y : pandas.Series or pandas.DataFrame
        The target, or a frame of multiple targets.
    task : {"regression", "classification"}
    schema : Schema
        How the file was read. As a model's ``schema_``, it reads later tables the same way.
    columns : pandas.DataFrame
        One row for each column of the file: ``column``, ``read as``, ``missing`` and ``values``.
    notes : list of str
        Messages for the user, such as the rows that were skipped.
    row_numbers : ndarray
        The number of each row in the file, as a spreadsheet displays it.
    groups, weight : ndarray or None
        Each row's group code and weight, if columns were named for them.
    identifiers : dict
        For each named column that was left out, a code for each row's value; -1 if missing.
    """

    X: pd.DataFrame
    y: Any
    task: str
    schema: Schema
    columns: pd.DataFrame
    notes: list[str]
    row_numbers: Integers
    groups: Integers | None
    weight: Array | None
    identifiers: dict[str, Integers]

    def split_targets(self) -> list[TrainingTable]:
        """Return one table for each target."""
        targets = [target for _, target in pd.DataFrame(self.y).items()]
        return [
            replace(self, y=target, schema=replace(self.schema, targets=(column,)))
            for target, column in zip(targets, self.schema.targets, strict=True)
        ]


def read_training_table(
    path: str | os.PathLike[str],
    target: str | Sequence[str],
    task: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    *,
    exposure_column: str | None = None,
    time_column: str | None = None,
    monotonic_columns: Sequence[str] = (),
    limits: SizeLimits = DEFAULT_LIMITS,
    **options: Any,
) -> TrainingTable:
    """Read a table as ``bttkm fit`` does, and split it into inputs and target.

    Parameters
    ----------
    path : path
        A text or JSON file, compressed or not, a workbook, or a Parquet file or directory.
    target : str or list of str
        The name of the column to predict. Multiple targets must be numbers, and a row needs all.
    task : {"regression", "classification"}, optional
        By default it is inferred from the target.
    group, weight : str, optional
        The columns that hold each row's group and its weight. Neither is an input, unless
        ``kinds`` gives it a type.
    exposure_column, time_column : str, optional
        The inputs for the estimator parameters of these names. Neither is left out as a row index
        or an identifier. An exposure must be positive, and makes regression the default task.
    monotonic_columns : list of str, optional
        The inputs that ``monotonic_cst`` constrains. Each is read as numbers or dates.
    limits : SizeLimits, optional
        The largest table that is read.
    **options
        ``encoding`` of a text file; ``sheet`` of a workbook; ``decimal`` ("." or ",");
        ``date_order`` ("dmy", "mdy" or "ymd"); ``letter_case`` ("ignore" or "keep") of labels;
        ``missing``, a list of markers of a missing value; and ``kinds``, which maps a column's
        name to "number", "category", "date" or "ignore".

    Returns
    -------
    TrainingTable

    Raises
    ------
    InputError
        If the file cannot be read, or could be read in more than one way.

    Examples
    --------
    >>> _ = Path("houses.csv").write_text("area;town;price\\n80,5;Ede;310\\n95;Goes;280\\n")
    >>> table = read_training_table("houses.csv", "price")
    >>> table.task, table.X["area"].tolist()
    ('regression', [80.5, 95.0])
    """
    check_choice("task", task, list(COLUMN_TYPE_BY_TASK))
    read_options = ReadOptions(**options)
    target_names = [target] if isinstance(target, str) else list(target)
    sheet = read_sheet(Path(path), target_names, read_options, limits)
    roles = assign_roles(sheet, target_names, {"groups": group, "weights": weight}, read_options)
    roles = require_input(sheet, roles, "exposure_column", exposure_column, read_options)
    roles = require_input(sheet, roles, "time_column", time_column, read_options)
    for name in monotonic_columns:
        roles = require_input(sheet, roles, "monotonic_cst", name, read_options)
    task = get_declared_task(sheet, roles, task) or ("regression" if exposure_column else None)
    for index in roles.target_indices:
        sheet = drop_missing_targets(sheet, index, task)
    sheet, parsed, task = _parse_without_sentinels(sheet, roles, task, read_options)
    for index in sheet.find_columns([exposure_column] if exposure_column else []):
        entry = parsed.columns[index]
        if entry.column.kind == "number":  # the estimator rejects any other type
            check_exposure_column(entry.column.name, entry.values, sheet.row_numbers)

    targets = [parsed.columns[index] for index in roles.target_indices]
    y = pd.DataFrame({entry.column.name: entry.values for entry in targets})
    if task == "classification":
        y[y.columns[0]] = convert_to_classes(y.columns[0], targets[0].values, sheet.notes)
    _exclude_row_indices(sheet, parsed, roles, y, task)
    inputs = [entry for i, entry in parsed.columns.items() if i not in roles.target_indices]
    if not inputs:
        reasons = [f"{sheet.names[i]!r} ({reason})" for i, reason in parsed.exclusions.items()]
        excluded = "; ".join(reasons[:8]) or "none"
        raise InputError(f"The table has no input to learn from. Left out: {excluded}.")
    return TrainingTable(
        X=pd.DataFrame({entry.column.name: entry.values for entry in inputs}),
        y=y if len(targets) > 1 else y.iloc[:, 0],
        task=task,
        schema=Schema(
            columns=tuple(entry.column for entry in inputs),
            notation=parsed.notation,
            targets=tuple(entry.column for entry in targets),
        ),
        columns=_describe_columns(sheet, parsed, roles.target_indices),
        notes=sheet.notes,
        row_numbers=sheet.row_numbers,
        groups=read_groups(_get_cells(sheet, group), read_options.letter_case) if group else None,
        weight=read_weights(_get_cells(sheet, weight), parsed.notation) if weight else None,
        identifiers={
            sheet.names[index]: get_value_codes(sheet.columns[index])
            for index in parsed.exclusions
            if sheet.names[index]
        },
    )


def _get_cells(sheet: Sheet, name: str) -> Cells:
    (index,) = sheet.find_columns([name])
    return sheet.get_cells(index)


def _parse_for_task(
    sheet: Sheet, roles: ColumnRoles, task: str | None, options: ReadOptions
) -> tuple[ParsedSheet, str, list[str]]:
    """Return the parsed columns, the task (inferred if None), and the notes on that inference."""
    notes: list[str] = []
    if task is None:
        task, notes = infer_task(sheet.get_cells(roles.target_indices[0]))
    target_types = dict.fromkeys(roles.target_indices, COLUMN_TYPE_BY_TASK[task])
    parsed = parse_sheet(sheet, roles.declared_types | target_types, roles.exclusions, options)
    return parsed, task, notes


def _parse_without_sentinels(
    sheet: Sheet, roles: ColumnRoles, declared_task: str | None, options: ReadOptions
) -> tuple[Sheet, ParsedSheet, str]:
    """Parse the columns with sentinels as missing values, except in columns of a declared type.

    Return the rows whose target is not a sentinel, their parsed columns, and the task.
    """
    parsed, task, task_notes = _parse_for_task(sheet, roles, declared_task, options)
    numeric_columns = {
        index: entry.values
        for index, entry in parsed.columns.items()
        if entry.column.kind == "number" and not entry.column.empty
    }
    if task == "classification":  # numbered classes may have a sentinel among them
        (index,) = roles.target_indices
        labels = parsed.columns[index].values
        class_numbers = pd.to_numeric(labels.categories, errors="coerce").to_numpy(float)
        if np.isfinite(class_numbers).all():
            numeric_columns[index] = class_numbers[labels.codes]
    for index in roles.declared_types:
        numeric_columns.pop(index, None)
    sentinels = find_sentinels(numeric_columns)

    has_target = np.ones(len(sheet.row_numbers), bool)
    for index, numbers in numeric_columns.items():
        is_sentinel = np.isnan(replace_with_nan(numbers, sentinels[index])) & ~np.isnan(numbers)
        if is_sentinel.any():
            codes = " and ".join(f"{code:.12g}" for code in np.unique(numbers[is_sentinel]))
            rows = format_rows(sheet.row_numbers[is_sentinel], "row")
            note = f"Read {codes} in {sheet.names[index]!r} as a missing value, in {rows}."
            if index in roles.target_indices:
                has_target &= ~is_sentinel
                note += " They are left out."
            sheet.notes.append(f"{note} To keep the value, declare the column a number.")
    if not has_target.any():
        raise InputError("No row has a value for every target.")
    if not has_target.all():
        sheet = sheet.select_rows(has_target)
        parsed, task, task_notes = _parse_for_task(sheet, roles, declared_task, options)
    for index, entry in parsed.columns.items():
        if index in sentinels and entry.column.kind == "number" and not entry.column.empty:
            parsed.columns[index] = entry.with_sentinels(sentinels[index])
    sheet.notes += task_notes
    return sheet, parsed, task


def _exclude_row_indices(
    sheet: Sheet, parsed: ParsedSheet, roles: ColumnRoles, y: pd.DataFrame, task: str
) -> None:
    """Move each row index in ``parsed`` to its exclusions, and check the other counters for a leak.

    A table's only input is always kept.
    """
    input_indices = [index for index in parsed.columns if index not in roles.target_indices]
    for index in input_indices if len(input_indices) > 1 else []:
        entry = parsed.columns[index]
        name = entry.column.name
        is_declared = index in roles.declared_types or index in roles.required_indices
        if entry.column.kind != "number" or entry.column.empty or is_declared:
            continue
        if is_row_index(name, entry.values):
            parsed.exclusions[index] = f"a row index: {parsed.columns.pop(index).describe_values()}"
        elif is_unexplained_counter(name, entry.values, sheet.row_numbers):
            check_no_target_leak(name, entry.values, y, task)
            sheet.notes.append(
                f"Column {name!r} is an input, but its values could be a row index. "
                "If they are, ignore the column."
            )


def _describe_columns(sheet: Sheet, parsed: ParsedSheet, target_indices: list[int]) -> pd.DataFrame:
    """Return the table `TrainingTable.columns`, in the file's order with the targets last."""
    descriptions = []
    indices = [*parsed.columns, *parsed.exclusions]
    for index in sorted(indices, key=lambda index: (index in target_indices, index)):
        if index in parsed.exclusions:
            descriptions.append((sheet.names[index], "left out", 0, parsed.exclusions[index]))
            continue
        entry = parsed.columns[index]
        role = "target" if index in target_indices else entry.column.kind
        missing_count = pd.isna(entry.values).sum()
        descriptions.append((sheet.names[index], role, missing_count, entry.describe_values()))
    return pd.DataFrame(descriptions, columns=["column", "read as", "missing", "values"])
