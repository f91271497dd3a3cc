"""Detection of a column that marks groups of rows, such as the orders of one customer."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from bttkm.data.parsing.patterns import Integers
from bttkm.data.reader.training import TrainingTable
from bttkm.typing import Array

MIN_GROUP_COUNT = 20  # fewer values are the levels of a category, which new rows share
MIN_REPEAT_FRACTION = 0.1  # of the rows, which must repeat the code of an earlier row
MAX_RELATIVE_MISMATCH = 0.1  # of a constant input within groups, relative to random pairs of rows
PAIR_COUNT = 500  # the number of within-group pairs of rows that are compared
MAX_RANK_CORRELATION = 0.8  # above it, an input is a monotone function of the candidate column


class Grouping(NamedTuple):
    """A column, its number of distinct values, and the inputs that are constant within each."""

    name: str
    group_count: int
    constant_inputs: list[str]


def find_grouping(table: TrainingTable) -> Grouping | None:
    """Return the column of repeated codes within which the most inputs are constant, if any.

    A model can recognise a group by such inputs, so random folds overstate its accuracy on new
    groups. Columns that were left out as identifiers are candidates too.
    """
    row_keys = pd.DataFrame({"inputs": hash_pandas_object(table.X, index=False), "y": table.y})
    is_unique = ~row_keys.duplicated()  # with duplicate rows, every column would qualify
    X = table.X[is_unique]
    input_codes = np.array([pd.factorize(column)[0] for _, column in X.items()])
    mismatch_probabilities = np.array(list(map(_compute_mismatch_probability, input_codes)))
    candidates = {name: codes[is_unique] for name, codes in table.identifiers.items()}
    for name, codes in zip(X, input_codes, strict=True):
        if _is_discrete(X[name]):
            candidates.setdefault(name, codes)
    ranked_groupings = []
    for name, codes in candidates.items():
        group_count = int(np.count_nonzero(np.bincount(codes[codes >= 0])))
        repeat_count = np.sum(codes >= 0) - group_count
        if group_count < MIN_GROUP_COUNT or repeat_count < MIN_REPEAT_FRACTION * len(codes):
            continue
        is_constant = _find_constant_inputs(codes, input_codes, mismatch_probabilities)
        constant_inputs = X.columns[is_constant & (X.columns != name)].tolist()
        is_number = name in X and X[name].dtype.kind == "f"
        if not constant_inputs or (is_number and not _is_nominal(X[name], X[constant_inputs])):
            continue
        # A candidate that is an input is constant within its own groups, and counts itself.
        constant_count = len(constant_inputs) + 1 if name in X else len(constant_inputs)
        rank = (constant_count, not is_number, group_count)
        ranked_groupings.append((rank, Grouping(name, group_count, constant_inputs)))
    return max(ranked_groupings)[1] if ranked_groupings else None


def _compute_mismatch_probability(codes: Integers) -> float:
    """Return the probability that two random non-missing ``codes`` differ."""
    codes = codes[codes >= 0]
    return 1 - np.sum((np.bincount(codes) / len(codes)) ** 2)


def _is_discrete(column: pd.Series) -> bool:
    return column.dtype == "category" or (column.dtype.kind == "f" and not (column % 1).any())


def _find_constant_inputs(
    group_codes: Integers, input_codes: Integers, mismatch_probabilities: Array
) -> Array:
    """Return a (D,) mask of the inputs that differ far less often within groups than at random."""
    left_rows, right_rows = _sample_row_pairs(group_codes)
    left_codes = input_codes[:, left_rows]
    right_codes = input_codes[:, right_rows]
    is_complete = (left_codes >= 0) & (right_codes >= 0)
    mismatch_counts = np.sum(is_complete & (left_codes != right_codes), axis=1)
    expected_counts = mismatch_probabilities * is_complete.sum(axis=1)
    return mismatch_counts + 1 <= MAX_RELATIVE_MISMATCH * expected_counts


def _is_nominal(numbers: pd.Series, constant_inputs: pd.DataFrame) -> bool:
    """Return whether inputs that are not monotone in ``numbers`` distinguish most of its values.

    This rejects a measurement that determines another, as an age determines a year of birth.
    """
    is_first = ~numbers.duplicated() & numbers.notna()
    ranks = constant_inputs[is_first].apply(lambda column: pd.factorize(column, sort=True)[0])
    ranks = ranks.loc[:, ranks.nunique() > 1]
    correlations = ranks.corrwith(numbers[is_first].rank()).abs()
    unordered = ranks.loc[:, correlations < MAX_RANK_CORRELATION]
    return not unordered.empty and 2 * len(unordered.drop_duplicates()) > len(unordered)


def _sample_row_pairs(codes: Integers) -> tuple[Integers, Integers]:
    """Return the indices of up to `PAIR_COUNT` random pairs of rows with equal ``codes``."""
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(codes)), codes))
    starts = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order[1:]] >= 0))
    starts = rng.permutation(starts)[:PAIR_COUNT]
    return order[starts], order[starts + 1]
