"""Cross-validation folds."""

import warnings
from itertools import islice

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from bttkm.errors import InputError, Option
from bttkm.members.task import Fold
from bttkm.typing import Array

MAX_FOLD_COUNT = 5
LARGE_TABLE_FOLD_COUNT = 3
FOLD_ROW_COUNT = 4000  # enough to compare candidates
FORWARD_FOLD_COUNT = 4
INITIAL_FRACTION = 0.4


def make_random_folds(
    row_count: int,
    labels: np.ndarray | None,
    groups: np.ndarray | None,
    max_fold_count: int,
    seed: int,
) -> list[Fold]:
    """Split the rows at random, stratified by the integer ``labels`` and keeping ``groups`` whole.

    A large table gets `LARGE_TABLE_FOLD_COUNT` folds of about `FOLD_ROW_COUNT` rows, and its other
    rows are never held out.
    """
    unit_count = row_count if groups is None else len(np.unique(groups))
    if unit_count < 2:
        raise InputError(Option("groups"), " has only one group, so none can be held out.")
    split_count = min(max(max_fold_count, row_count // FOLD_ROW_COUNT), unit_count)
    if labels is not None and np.bincount(labels).max() >= split_count:
        splitter_class = StratifiedKFold if groups is None else StratifiedGroupKFold
    else:
        splitter_class = KFold if groups is None else GroupKFold
    splitter = splitter_class(split_count, shuffle=True, random_state=seed)
    if split_count > max_fold_count:
        max_fold_count = min(max_fold_count, LARGE_TABLE_FOLD_COUNT)
    folds: list[Fold] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = splitter.split(np.empty(row_count), labels, groups)
        for _, validation_indices in islice(splits, max_fold_count):
            mask = np.zeros(row_count, bool)
            mask[validation_indices] = True
            if mask.any():
                folds.append(Fold(len(folds), mask, mask))
    return folds


def make_block_folds(row_count: int, fold_count: int) -> list[Fold]:
    """Split the rows into ``fold_count`` contiguous blocks."""
    numbers = np.arange(row_count) * fold_count // row_count
    return [Fold(number, numbers == number, numbers == number) for number in range(fold_count)]


def make_forward_folds(times: Array, max_fold_count: int) -> list[Fold]:
    """Split the later rows into blocks of time, each predicted from the earlier rows alone.

    The first `INITIAL_FRACTION` of the distinct ``times`` is never held out, nor is a missing time.
    """
    distinct_times = np.unique(times[~np.isnan(times)])
    later_times = distinct_times[int(INITIAL_FRACTION * len(distinct_times)) :]
    blocks = np.array_split(later_times, min(max_fold_count, FORWARD_FOLD_COUNT))
    return [
        Fold(number, times >= block[0], (times >= block[0]) & (times <= block[-1]))
        for number, block in enumerate(blocks)
    ]
