"""The target columns of a training file: the rows that have a value, and the task."""

import re

import numpy as np
import pandas as pd

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.column_types import SMALL_LEVEL_COUNT, infer_content_type
from bttkm.data.parsing.patterns import Mask
from bttkm.data.reader.sheet import Sheet, format_rows
from bttkm.data.spelling import BOOLEAN_DIGITS, MISSING_MARK_PATTERN, NULL_PATTERN, match_name
from bttkm.errors import InputError
from bttkm.text import format_list
from bttkm.typing import Array

MAX_CLASSES = 100
COLUMN_TYPE_BY_TASK = {"regression": "number", "classification": "category"}
_CLASS_NAME_PATTERN = r"(.* )?(class|label|category|type|species|variety|cluster|digit|code|id)"


def drop_missing_targets(sheet: Sheet, target_index: int, task: str | None) -> Sheet:
    """Return the rows of ``sheet`` that have a value in the target column, and note the others."""
    cells = sheet.get_cells(target_index)
    has_target = _find_target_values(cells, task)[cells.codes]
    if not has_target.any():
        raise InputError(f"The target {cells.name!r} has no values.")
    if not has_target.all():
        description = format_rows(sheet.row_numbers[~has_target], "row")
        sheet.notes.append(f"Left out {description} with no value for the target.")
    return sheet.select_rows(has_target)


def _find_target_values(cells: Cells, task: str | None) -> Mask:
    """Return a mask of the distinct values that are not missing.

    Among classes, "unknown" is a class. So is "NA", unless the others are numbers or booleans.
    """
    has_labels = infer_content_type(cells) in ("text", "boolean")
    if task == "regression" or not (task or has_labels or _has_numeric_classes(cells)):
        is_present = cells.without_bare_units.is_present
        return is_present | cells.is_dash if cells.is_accounting_format else is_present
    if has_labels and not cells.match_all_present("|".join(BOOLEAN_DIGITS)):
        return cells.is_label & ~cells.match_pattern(NULL_PATTERN)
    return cells.is_label & ~cells.match_pattern(MISSING_MARK_PATTERN)


def _get_distinct_numbers(cells: Cells) -> Array:
    return np.unique(np.fmin(*cells.numbers.by_decimal_mark.values())[cells.is_present])


def _has_numeric_classes(cells: Cells) -> bool:
    """Return whether there are two numbers, or a few integers under a name such as "class"."""
    has_accounting_zero = cells.is_accounting_format and cells.is_dash.any()
    if has_accounting_zero or not cells.is_number[cells.is_present].all():
        return False
    numbers = _get_distinct_numbers(cells)
    row_count = int(cells.counts[cells.is_present].sum())
    if len(numbers) == 2:
        return row_count > 4
    has_class_name = match_name(cells.name, _CLASS_NAME_PATTERN)
    return has_class_name and _are_few_integers(numbers, MAX_CLASSES, row_count)


def _are_few_integers(numbers: Array, max_count: int, row_count: int) -> bool:
    """Return whether there are 3 to ``max_count`` distinct integers, with five rows for each."""
    has_few = 2 < len(numbers) <= min(max_count, row_count / 5)
    return has_few and bool((numbers == numbers.round()).all())


def infer_task(cells: Cells) -> tuple[str, list[str]]:
    """Return "regression" or "classification" for a target, and a note if both are plausible."""
    content_type = infer_content_type(cells)
    if content_type == "date":
        raise InputError(f"The target {cells.name!r} holds dates. Give it as a number of days.")
    if content_type != "number":
        is_word = cells.is_present & cells.match_formatted(r"\D+")
        if not is_word.any() or cells.is_integer.sum() <= 2:
            return "classification", []
        note = (
            f"The target is read as classes, since it has {cells.describe_first(is_word)}. "
            "If that marks a missing value, list it as missing."
        )
        return "classification", [note]
    numbers = _get_distinct_numbers(cells)
    if _has_numeric_classes(cells):
        task = "classification"
        is_ambiguous = len(numbers) > 2
        advice = "If they are quantities, set the task to regression."
    else:
        task = "regression"
        is_ambiguous = _are_few_integers(numbers, SMALL_LEVEL_COUNT, len(cells))
        advice = "If they are classes, set the task to classification."
    note = f"The target has {len(numbers)} distinct integers, and is read for {task}. {advice}"
    return task, [note] if is_ambiguous else []


def convert_to_classes(name: str, labels: pd.Categorical, notes: list[str]) -> Array:
    """Return each row's class, as an integer if all are, so that the classes sort numerically."""
    levels = list(labels.categories)
    if len(levels) < 2:
        raise InputError(f"The target {name!r} is always {levels[0]!r}: there is nothing to learn.")
    if len(levels) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(levels):,} different labels ({format_list(levels, 3)}), "
            f"and the limit is {MAX_CLASSES} classes."
        )
    if "NA" in levels:
        notes.append(
            "'NA' is read as a class of the target. If it is a missing value, list it as missing."
        )
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", level) for level in levels)
    return np.array(levels, dtype=np.int64 if are_integers else object)[labels.codes]
