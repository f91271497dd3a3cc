"""Detection of numbers that mark a missing value in a file, such as -999 and 9999.

A sentinel lies far outside the other values of its column. It is either a conventional code, or an
extreme that multiple columns share.
"""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from bttkm.typing import Array

MIN_NEGATIVE_RATIO = 2.0  # of a negative sentinel to the smallest other value
MIN_POSITIVE_RATIO = 2.5  # of a positive sentinel to the largest other magnitude
MIN_SHARED_POSITIVE_RATIO = 10.0  # the same, for a positive extreme that is not a conventional code
MIN_SHARED_DISTINCT_VALUES = 6  # fewer values, such as -1, 0 and 1, are a scale
# These are sentinels in new rows too, in any column whose training values are far from them.
COMMON_CODES = (-99999.0, -9999.0, -999.0, 9999.0, 99999.0)
_NINES = [
    float("9" * length + tail) for length in range(3, 10) for tail in ("", ".9", ".99", ".999")
]
CONVENTIONAL_CODES = frozenset(
    [*_NINES, *(-code for code in _NINES), -99.0, -99.9, -99.99, -999.25, -32767.0, -32768.0]
)


def find_sentinels(columns: Mapping[int, Array]) -> dict[int, tuple[float, ...]]:
    """Return the sorted sentinels of each of the numeric ``columns``, under the same key.

    They are the isolated codes that occur in the column, and those that are `COMMON_CODES` or occur
    in another column and would be isolated in this one.
    """
    columns = {key: numbers[~np.isnan(numbers)] for key, numbers in columns.items()}
    candidates = CONVENTIONAL_CODES | _find_shared_extremes(columns.values())
    other_values = {key: _remove_codes(numbers, candidates) for key, numbers in columns.items()}
    codes = set(COMMON_CODES)
    for key, numbers in columns.items():
        if len(other_values[key]) < len(numbers):
            occurring_codes = candidates.intersection(np.unique(numbers).tolist())
            codes.update(_select_isolated(occurring_codes, other_values[key]))
    return {key: _select_isolated(codes, other_values[key]) for key in columns}


def _remove_codes(numbers: Array, codes: frozenset[float]) -> Array:
    """Return ``numbers`` without ``codes``, if one of these is its minimum or its maximum."""
    if not len(numbers):
        return numbers
    extremes = np.array([numbers.min(), numbers.max()])
    if codes.isdisjoint(extremes.tolist()):
        return numbers
    return numbers[~np.isin(numbers, list(codes))]


def _select_isolated(codes: Collection[float], other_values: Array) -> tuple[float, ...]:
    """Return the ``codes`` that lie far outside ``other_values``, which must not be constant."""
    if not len(other_values):
        return ()
    minimum = other_values.min()
    maximum = other_values.max()
    if minimum == maximum:
        return ()
    negative_limit = min(minimum, 0)
    isolated_codes = [code for code in codes if code / MIN_NEGATIVE_RATIO < negative_limit]
    if not _are_prices(other_values[:1000]):
        positive_limit = max(maximum, -minimum)
        isolated_codes += [code for code in codes if code / MIN_POSITIVE_RATIO > positive_limit]
    return tuple(sorted(isolated_codes))


def _are_prices(numbers: Array) -> bool:
    """Return whether most distinct ``numbers`` end in 9, as the prices 49.99 and 999 do."""
    numbers = np.unique(numbers[np.abs(numbers) < 1e15])
    ends_in_nine = (numbers % 10 == 9) | (np.round(100 * numbers) % 10 == 9)
    return bool(2 * ends_in_nine.sum() > len(numbers))


def _find_shared_extremes(columns: Collection[Array]) -> set[float]:
    """Return the isolated negative minima of two columns, and the isolated maxima of three.

    A minimum is isolated if its distance to the other values exceeds their range. A maximum needs
    more evidence, since a cap or a fixed payout is a valid value.
    """
    minimum_counts: Counter[float] = Counter()
    maximum_counts: Counter[float] = Counter()
    for numbers in columns:
        if len(np.unique(numbers[:10_000])) < MIN_SHARED_DISTINCT_VALUES:
            continue
        minimum = float(numbers.min())
        maximum = float(numbers.max())
        next_minimum = float(numbers[numbers > minimum].min())
        next_maximum = float(numbers[numbers < maximum].max())
        if minimum < 0 and next_minimum - minimum > maximum - next_minimum:
            minimum_counts[minimum] += 1
        if maximum > MIN_SHARED_POSITIVE_RATIO * max(next_maximum, -minimum):
            maximum_counts[maximum] += 1
    shared_minima = {value for value, count in minimum_counts.items() if count >= 2}
    shared_maxima = {value for value, count in maximum_counts.items() if count >= 3}
    return shared_minima | shared_maxima
