"""Detection of a row index among the numeric columns of a training file.

A row index leaks the target if the table was sorted by it. But consecutive integers may also be
a designed input, such as a dose, so the values alone never leave a column out.
"""

import numpy as np
import pandas as pd

from bttkm.data.parsing.patterns import Integers
from bttkm.data.spelling import match_name
from bttkm.errors import InputError, Option
from bttkm.typing import Array

MIN_INDEX_ROWS = 10
MAX_RANK_CORRELATION = 0.95  # with the target; beyond it, the table may be sorted by the target
MAX_MONOTONE_FRACTION = 0.9  # of the target's steps, as in a table that is sorted within blocks
MIN_RELATIVE_CLASS_CHANGES = 0.1  # between consecutive rows, relative to a random order
_INDEX_NAME_PATTERN = (
    r"(s[lr]?\.? ?|lfd\.? ?)?n[or]\.?|#|row ?(names?|num|id|index)?|index|idx"
    r"|unnamed: \d+|index level \d+|level 0|\.\.\.1"
)
_MEASUREMENT_NAME_PATTERN = (
    r"(.*\W)?(dos(e|age|is)|conc(entration)?|age|time|year|month|week|day|hour|minute|second|epoch"
    r"|cycle|step|temp(erature)?|pressure|speed|load|depth|distance|length|width|height|weight|size"
    r"|angle|voltage|[mkµu]g|[mck]m|ml|ppm)s?(\W.*)?"
)


def is_row_index(name: str, numbers: Array) -> bool:
    """Return whether ``numbers`` are distinct integers under a name such as "index" or "row"."""
    return match_name(name, _INDEX_NAME_PATTERN) and _are_distinct_integers(numbers)


def is_unexplained_counter(name: str, numbers: Array, row_numbers: Integers) -> bool:
    """Return whether ``numbers`` could number the rows, and ``name`` is not a measurement's.

    Rows may since have been filtered or shuffled. Years are not a counter.
    """
    if match_name(name, _MEASUREMENT_NAME_PATTERN) or not _are_distinct_integers(numbers):
        return False
    row_numbers = row_numbers[~np.isnan(numbers)]
    numbers = numbers[~np.isnan(numbers)]
    count = len(numbers)
    if count < MIN_INDEX_ROWS or 1800 <= numbers.min() <= numbers.max() <= 2100:
        return False
    span = np.ptp(numbers)
    steps = np.diff(numbers) * np.sign(numbers[-1] - numbers[0])
    is_monotone = (steps > 0).all()
    if span <= np.ptp(row_numbers) or (
        is_monotone and np.mean(steps <= np.diff(row_numbers)) > 0.6
    ):
        return True
    # Random integers this dense would have about ten ties, and a grid would have a wider step.
    is_dense = count**2 / 20 > span and np.diff(np.sort(numbers)).min() == 1
    return bool(is_dense and (is_monotone or span < 2 * count))


def check_no_target_leak(name: str, numbers: Array, targets: pd.DataFrame, task: str) -> None:
    """Raise `InputError` if a target is sorted, or nearly so, along the counter ``numbers``."""
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    is_sorted = _is_nearly_sorted if task == "regression" else _is_grouped_by_class
    for target_name, target in targets.items():
        if is_sorted(target.to_numpy()[order]):
            raise InputError(
                f"Column {name!r} counts from {np.nanmin(numbers):.0f} to {np.nanmax(numbers):.0f}"
                f", and the target {target_name!r} is sorted along it. Pass ",
                Option("kinds", {name: "number"}),
                " if it is an input, or ",
                Option("kinds", {name: "ignore"}),
                " if it is a row index, which would leak the target.",
            )


def _are_distinct_integers(numbers: Array) -> bool:
    """Return whether at least 90% of ``numbers`` are present, and those are distinct integers."""
    present = numbers[~np.isnan(numbers)]
    if len(present) < 0.9 * len(numbers) or (present != present.round()).any():
        return False
    return pd.Index(present[:1000]).is_unique and pd.Index(present).is_unique


def _is_nearly_sorted(target: Array) -> bool:
    """Return whether ``target`` mostly steps one way, or its rank follows its index closely."""
    steps = np.diff(target)
    steps = steps[steps != 0]
    if not len(steps):
        return False
    if max(np.mean(steps > 0), np.mean(steps < 0)) > MAX_MONOTONE_FRACTION:
        return True
    correlation = np.corrcoef(pd.Series(target).rank(), np.arange(len(target)))[0, 1]
    return abs(correlation) > MAX_RANK_CORRELATION


def _is_grouped_by_class(labels: Array) -> bool:
    """Return whether equal ``labels`` are contiguous, or far more so than in a random order."""
    codes, classes = pd.factorize(labels)
    change_count = np.count_nonzero(np.diff(codes))
    expected_count = len(codes) * (1 - np.sum((np.bincount(codes) / len(codes)) ** 2))
    return bool(change_count <= max(len(classes) - 1, MIN_RELATIVE_CLASS_CHANGES * expected_count))
