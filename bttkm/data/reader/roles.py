"""The roles that the user gives to a file's columns: target, group, weight, exposure and time."""

from typing import NamedTuple

import numpy as np

from bttkm.data.column import Notation
from bttkm.data.convert import infer_column_type
from bttkm.data.frames import is_categorical
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.column_types import infer_content_type
from bttkm.data.parsing.patterns import Integers
from bttkm.data.reader.options import ReadOptions
from bttkm.data.reader.sheet import Sheet
from bttkm.errors import InputError, Option
from bttkm.typing import Array

_IGNORED_REASON = "as asked"


class ColumnRoles(NamedTuple):
    """What the user said about the columns, by index.

    ``declared_types`` overrides type inference, and ``exclusions`` gives the reason why a column
    is not an input. The columns of ``required_indices`` are inputs whatever they look like.
    """

    target_indices: list[int]
    declared_types: dict[int, str]
    exclusions: dict[int, str]
    required_indices: tuple[int, ...] = ()


def assign_roles(
    sheet: Sheet, target_names: list[str], name_by_role: dict[str, str | None], options: ReadOptions
) -> ColumnRoles:
    """Resolve the targets, ``options.kinds`` and the columns of ``name_by_role`` to indices."""
    target_indices = sheet.find_columns(target_names)
    if not target_indices or len(set(target_indices)) < len(target_indices):
        raise InputError("Name each target once.")
    exclusions = {
        index: "the stored index"
        for index, name in enumerate(sheet.names)
        if name in sheet.index_names
    }
    for role, name in name_by_role.items():
        for index in sheet.find_columns([name] if name else []):
            if index in target_indices:
                raise InputError(f"The target {name!r} cannot also hold the {role}.")
            exclusions[index] = f"it holds the {role}"
    declared_types = {}
    for index, column_type in zip(
        sheet.find_columns(options.kinds), options.kinds.values(), strict=True
    ):
        if column_type == "ignore":
            exclusions[index] = _IGNORED_REASON
        else:
            declared_types[index] = column_type
    for index in [*declared_types, *target_indices]:
        exclusions.pop(index, None)
    return ColumnRoles(target_indices, declared_types, exclusions)


def require_input(
    sheet: Sheet, roles: ColumnRoles, option_name: str, name: str | None, options: ReadOptions
) -> ColumnRoles:
    """Return ``roles`` with the column ``name``, which ``option_name`` names, as an input."""
    if name is None:
        return roles
    (index,) = sheet.find_columns([name])
    if index in roles.target_indices:
        raise InputError(Option(option_name), f" needs an input, but {name!r} is the target.")
    if roles.exclusions.get(index) == _IGNORED_REASON:
        ignore_option = Option("kinds", {name: "ignore"})
        raise InputError(Option(option_name, name), " conflicts with ", ignore_option, ".")
    declared_types = dict(roles.declared_types)
    if index not in declared_types:
        notation = Notation(sheet.separator, None, tuple(options.missing))
        column_type = infer_column_type(sheet.names[index], sheet.get_values(index), notation)
        if column_type == "empty":
            raise InputError(Option(option_name), f" names {name!r}, which has no values.")
        if column_type == "category":
            declared_types[index] = _infer_role_type(sheet.get_cells(index), option_name)
    return roles._replace(
        declared_types=declared_types,
        exclusions={other: reason for other, reason in roles.exclusions.items() if other != index},
        required_indices=(*roles.required_indices, index),
    )


def get_declared_task(sheet: Sheet, roles: ColumnRoles, task: str | None) -> str | None:
    """Return ``task``, or the task that the targets' number or declared type implies, or None."""
    if len(roles.target_indices) > 1:
        for cells in map(sheet.get_cells, roles.target_indices):
            if task == "classification" or infer_content_type(cells) not in ("number", "empty"):
                raise InputError(
                    f"Multiple targets must all be read as numbers. Fit {cells.name!r} on its own."
                )
        return "regression"
    (index,) = roles.target_indices
    stored_type = "category" if is_categorical(sheet.columns[index]) else ""
    column_type = roles.declared_types.get(index, stored_type)
    return task or {"number": "regression", "category": "classification"}.get(column_type)


def _infer_role_type(cells: Cells, option_name: str) -> str:
    """Return "number" or "date" for a column that looks like a category. An exposure is no date.

    Raise `InputError` for the first value that the option ``option_name`` cannot use.
    """
    allows_dates = option_name != "exposure_column"
    if allows_dates and infer_content_type(cells) == "date":
        return "date"
    is_invalid = cells.is_present & ~cells.is_number
    if is_invalid.any():
        expected = "numbers or dates" if allows_dates else "numbers"
        raise cells.make_error(is_invalid, "but ", Option(option_name), f" needs {expected}.")
    return "number"


def check_exposure_column(name: str, exposure: Array, row_numbers: Integers) -> None:
    """Raise `InputError` with the file's row number unless every ``exposure`` is positive."""
    invalid_indices = np.flatnonzero(~(exposure > 0))
    if not len(invalid_indices):
        return
    value = exposure[invalid_indices[0]]
    description = "a missing value" if np.isnan(value) else f"{value:g}"
    location = f"row {row_numbers[invalid_indices[0]]}"
    if len(invalid_indices) > 1:
        location += f" (and {len(invalid_indices) - 1:,} more)"
    raise InputError(
        f"Column {name!r} has {description} in {location}, but a model fitted with ",
        Option("exposure_column", name),
        " needs a positive exposure in every row.",
    )
