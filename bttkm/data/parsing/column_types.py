"""Inference of what a column of text holds: numbers, dates, booleans or labels."""

import numpy as np

from bttkm.data.column import DATE_ORDERS
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.dates import (
    DATE_PATTERN,
    MONTH_PATTERN,
    extract_date_fields,
    parse_day_seconds,
)
from bttkm.data.parsing.durations import (
    COMPOUND_UNIT,
    DOTTED_TIME_PATTERN,
    MINUTE_CLOCK_UNIT,
    SECOND_CLOCK_UNIT,
)
from bttkm.data.parsing.numbers import CENSORED_PATTERN, CURRENCY_PATTERN
from bttkm.data.parsing.patterns import Mask

SMALL_LEVEL_COUNT = 20  # up to this many distinct values can be a category in a table of any size
MAX_MIXED_UNITS = 8  # more distinct suffixes are free text, such as street names after a number
_SEASON_PATTERN = "|".join(f"{year}[-/]{(year + 1) % 100:02}" for year in range(1900, 2100))
_NUMBER_START_PATTERN = rf"([^a-z]|{CURRENCY_PATTERN}|inf|pt?\d+[wdhms]).*"


def infer_content_type(cells: Cells) -> str:
    """Return "empty", "boolean", "date", "number" or "text". Codes such as 00501 are text."""
    if not cells.is_present.any():
        has_labels = cells.is_label.sum() > 1 or cells.match_formatted(r"\*").any()
        return "text" if has_labels else "empty"
    if cells.match_formatted("true|false")[cells.is_present].all():
        return "boolean"
    is_date = cells.match_pattern(DATE_PATTERN)
    if _is_majority(cells, is_date) and not _are_false_dates(cells, is_date):
        if _has_few_repeated_values(cells) and _are_levels(cells, _find_invalid_dates(cells)):
            return "text"
        return "date"
    can_be_number = cells.is_plain_number | cells.match_formatted(_NUMBER_START_PATTERN)
    if not _is_majority(cells, can_be_number):  # avoids the cost of parsing
        return "text"
    # XL among 2XL and 3XL is a label, but kW among "90 kW" and "110 kW" is a missing number.
    if cells.is_present.sum() > SMALL_LEVEL_COUNT or cells.match_formatted(r".*\d \D.*").any():
        cells = cells.without_bare_units
    return "number" if _is_majority(cells, cells.is_number) and not _are_codes(cells) else "text"


def _is_majority(cells: Cells, mask: Mask) -> bool:
    """Return whether ``mask`` covers half of the present rows, or most distinct present values."""
    mask = mask & cells.is_present
    covers_rows = 2 * cells.counts[mask].sum() >= cells.counts[cells.is_present].sum()
    return bool(covers_rows or 2 * mask.sum() > cells.is_present.sum())


def _has_few_repeated_values(cells: Cells) -> bool:
    """Return whether there are at most `SMALL_LEVEL_COUNT` values, most of which repeat."""
    counts = cells.counts[cells.is_present]
    return len(counts) <= SMALL_LEVEL_COUNT and bool(np.mean(counts > 1) > 0.5)


def _are_levels(cells: Cells, is_irregular: Mask) -> bool:
    """Return whether there are irregular values and all of them repeat, unlike typing errors."""
    return bool(is_irregular.any() and (cells.counts[is_irregular] > 1).all())


def _are_false_dates(cells: Cells, is_date: Mask) -> bool:
    """Return whether the other values show that those in ``is_date`` only resemble dates.

    The cases are 20240131 among other numbers, 2011-12 among seasons, "Jan 21" among days without
    a year, and 10.11.12 among times such as 21.00.00.
    """
    if (cells.match_pattern(r"\d+(\.\d+)?") & cells.is_present & ~is_date).any():
        return True
    if cells.match_all_present(DOTTED_TIME_PATTERN):
        fails_in_every_order = _find_parse_failures(cells)[:, cells.is_present].any(axis=1).all()
        return bool(fails_in_every_order) or cells.match_all_present(r".*\.00")
    if cells.match_all_present(rf"{MONTH_PATTERN}[-/ ]?([0-2]?\d|3[01])"):
        return bool(cells.match_pattern(r"\D+(\d|3[01])").any())
    return cells.match_all_present(_SEASON_PATTERN)


def _find_parse_failures(cells: Cells) -> Mask:
    """Return a (3, K) mask of the values that are not a valid day in each of `DATE_ORDERS`."""
    days = extract_date_fields(cells.texts)["day"].to_pylist()
    return np.isnan([[parse_day_seconds(day, order) for day in days] for order in DATE_ORDERS])


def _find_invalid_dates(cells: Cells) -> Mask:
    """Return a mask of the present values that are not a date in any order."""
    return cells.is_present & _find_parse_failures(cells).all(axis=0)


def _are_codes(cells: Cells) -> bool:
    """Return whether values that mostly parse as numbers are labels nevertheless."""
    is_present = cells.is_present
    has_leading_zero = cells.match_pattern(r"0\d+")[is_present].any()
    if has_leading_zero and cells.match_all_present(r"[a-z\d -]+"):  # 00501
        return True
    has_few_values = is_present.sum() <= SMALL_LEVEL_COUNT
    is_censored = cells.match_formatted(CENSORED_PATTERN)
    is_inexact = is_present & (is_censored | ~cells.is_number)
    if has_few_values and is_censored.any() and 2 * is_inexact.sum() > is_present.sum():
        return True  # <2.5, 2.5-5 and >5
    has_no_unit = np.isin(cells.numbers.units, ["", cells.stored_unit])[cells.numbers.unit_codes]
    is_bare = is_present & ~is_inexact & has_no_unit
    is_irregular = is_present & ~is_bare
    if not is_irregular.any():
        return False
    if cells.match_formatted(r".*(\p{Sc}|%).*")[is_present & cells.is_number].any():
        return False
    if not is_bare.any():
        return _are_suffixed_labels(cells, has_inexact_values=bool(is_inexact.any()))
    are_integers = cells.is_integer[is_bare].all()
    if are_integers and _has_few_repeated_values(cells) and _are_levels(cells, is_irregular):
        return True  # 0, 1, 2 and 3+
    if are_integers:  # "PC 17599" among 113803 is a code, but a word or a unit is an error
        is_word_or_unit = cells.match_formatted(r"(?-i:.*[a-z]{3}([ .].*)?|[\d.,]+ ?[a-z]+)")
        is_code = is_irregular & ~is_censored & ~is_word_or_unit
    else:  # V57 among 250.83
        is_code = is_irregular & cells.match_formatted(r"(?-i:[A-Z]+\d.*)")
    has_digits = cells.match_pattern(r".*\d.*")[is_code].any()
    return bool(has_digits and is_code.sum() > max(2, is_present.sum() / 100))


def _are_suffixed_labels(cells: Cells, has_inexact_values: bool) -> bool:
    """Return whether numbers that all have a suffix are labels: 1st and 2nd, 1Story and 1.5Fin.

    Measurements share one unit. With mixed units they rarely repeat, and are rejected later.
    """
    unit_codes = np.unique(cells.numbers.unit_codes[cells.is_present & cells.is_number])
    units = {cells.numbers.units[code] for code in unit_codes}
    if COMPOUND_UNIT in units:  # 1:30 beside 2h 15m
        units -= {MINUTE_CLOCK_UNIT, SECOND_CLOCK_UNIT}
    unit_count = len({unit.replace(" ", "") for unit in units})
    if unit_count == 1 and not has_inexact_values:
        return False
    counts = cells.counts[cells.is_present]
    if len(counts) > SMALL_LEVEL_COUNT:
        return bool(unit_count > MAX_MIXED_UNITS or (unit_count > 2 and counts.mean() >= 3))
    has_decimals = cells.match_pattern(r".*\d[.,]\d.*").any()
    return bool(not has_decimals or (unit_count > 1 and counts.mean() >= 1.5))
