"""Formatted numbers: 1,234.5, 1.234,5, € 12, 15%, (300), 5.3 l/100km, 7:30 and 5h 55m."""

import unicodedata
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bttkm.data.parsing.durations import (
    CLOCK_PATTERN,
    COMPOUND_UNIT,
    HOUR_UNITS,
    MINUTE_CLOCK_UNIT,
    SECOND_CLOCK_UNIT,
    parse_clock_seconds,
    parse_compound_seconds,
)
from bttkm.data.parsing.patterns import (
    LETTER,
    TEXT,
    Integers,
    Mask,
    extract_groups,
    factorize_texts,
    match_texts,
    rewrite_texts,
    transform_matches,
)
from bttkm.typing import Array

CURRENCY_PATTERN = (
    r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sgd|hkd|sek|nok|dkk|pln|czk|huf|brl"
    r"|mxn|zar|aed|(?:kr|rs|rp)\.?|zł|kč"
)
DASH_PATTERN = "[-–—\N{MINUS SIGN}]+"
# 3+, <0.5, "5 or more" and "10+ years". The groups hold the text without the inequality.
CENSORED_PATTERN = r"(?:[<>]=?|[≤≥]) ?(.*\d.*)|([^+]*\d%?)(?: ?\+| (?:or|and) [a-z]+)( \D*)?"
FRACTION_UNIT = "fraction"  # the unit of a stored 0.15 that a spreadsheet may display as 15%
_EXPONENT = r"(?:e[+-]?\d+)"
PLAIN_NUMBER_PATTERN = rf"-?[\d.,]*\d{_EXPONENT}?"
_REWRITE_RULES = {
    "(.*)\N{MINUS SIGN}(.*)": r"\1-\2",
    rf"({CURRENCY_PATTERN}) ?{DASH_PATTERN}|{DASH_PATTERN} ?({CURRENCY_PATTERN})": r"0\1\2",
    rf"(.*\d[.,]){DASH_PATTERN}( .*)?": r"\100\2",  # 5,- €
    r"([^-]*\d) ?-": r"-\1",
    r"(-?\d*\.\d+)d([+-]\d+)": r"\1e\2",  # Fortran's exponent
    CENSORED_PATTERN: r"\1\2\3",
}
# A digit in a unit is an exponent (m2, m/s^2), in a ratio (l/100km) or in a word (kg CO2).
_UNIT = (
    rf"[{LETTER}$%][{LETTER}$%/. ]{{0,11}}|(?:[{LETTER}/]{{1,8}} ?)?(?:[cdkm]?m|ft|in|s)\^?-?[123]"
    rf"|(?:[{LETTER}$%][{LETTER}\d ]{{0,7}})?(?:/| ?per )"
    rf"[\d,. ]{{0,8}}[{LETTER}][{LETTER}\d/^. ]{{0,9}}"
    rf"|(?: [{LETTER}][{LETTER}\d^/]{{0,9}}){{1,2}}"
)
_FORMATTED_NUMBER = (
    rf"(?P<opening>\()?(?P<sign>[+-])? ?(?P<prefix>{CURRENCY_PATTERN})? ?(?P<inner_sign>[-(])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ’]*\d)?\.?{_EXPONENT}?|inf|infinity)"
    rf" ?(?P<suffix>(?:{_UNIT})(?: \([a-z.]+\))?)?(?P<closing>\))?"
)


class ParsedNumbers(NamedTuple):
    """Texts parsed with each decimal mark ("." and ","), with NaN for a text that is no number.

    The unit of text i is ``units[unit_codes[i]]``.
    """

    by_decimal_mark: dict[str, Array]
    units: list[str]
    unit_codes: Integers


def parse_numbers(
    texts: pa.Array, is_formatted: Mask, is_duration_column: bool = False
) -> ParsedNumbers:
    """Parse ``texts``, of which those outside `PLAIN_NUMBER_PATTERN` are ``is_formatted``.

    Percentages become fractions, and times and durations become hours. With
    ``is_duration_column``, a text with one time unit, such as "45 min", is a duration too.
    """
    divisors = np.ones(len(texts))
    unit_codes = np.zeros(len(texts), np.int32)
    units = [""]
    digits = texts
    if is_formatted.any():
        stripped, divisors[is_formatted], unit_texts = _strip_formatting(texts.filter(is_formatted))
        digits = pc.replace_with_mask(texts, pa.array(is_formatted), stripped)
        unit_texts, codes = factorize_texts(pa.concat_arrays([pa.array([""], TEXT), unit_texts]))
        units = unit_texts.to_pylist()
        unit_codes[is_formatted] = codes[1:]
    by_decimal_mark = {
        ".": _parse_digits(digits, decimal_mark=".", thousands_mark=",") / divisors,
        ",": _parse_digits(digits, decimal_mark=",", thousands_mark=".") / divisors,
    }
    numbers = ParsedNumbers(by_decimal_mark, units, unit_codes)
    _fill_durations(numbers, texts, is_formatted, is_duration_column)
    return numbers


def _fill_durations(
    numbers: ParsedNumbers, texts: pa.Array, is_formatted: Mask, is_duration_column: bool
) -> None:
    """Overwrite the entries of ``numbers`` whose text is a time or a duration with its hours."""

    def store_hours(mask: Mask, seconds: Array, unit: str) -> None:
        for values in numbers.by_decimal_mark.values():
            values[mask] = seconds / 3600
        numbers.unit_codes[mask] = len(numbers.units)
        numbers.units.append(unit)

    is_unparsed = np.isnan(np.fmin(*numbers.by_decimal_mark.values()))
    is_clock = match_texts(texts, CLOCK_PATTERN, is_unparsed)
    has_seconds = match_texts(texts, r"\D*(\d+ days?\D+)?\d+[:.]\d+[:.]\d.*", is_clock)
    for mask, unit in (
        (is_clock & ~has_seconds, MINUTE_CLOCK_UNIT),
        (has_seconds, SECOND_CLOCK_UNIT),
    ):
        if mask.any():
            store_hours(mask, parse_clock_seconds(texts.filter(mask)), unit)
    is_candidate = match_texts(texts, r".*\d ?[wdhms].*", is_formatted & ~is_clock)
    if is_candidate.any():
        seconds = np.full(len(texts), np.nan)
        candidates = texts.filter(is_candidate)
        seconds[is_candidate] = parse_compound_seconds(candidates, is_duration_column)
        store_hours(~np.isnan(seconds), seconds[~np.isnan(seconds)], COMPOUND_UNIT)


def _strip_formatting(texts: pa.Array) -> tuple[pa.Array, Array, pa.Array]:
    """Return each text's digits, its divisor (-1 for a negative, 100 for a percentage) and unit."""
    texts = transform_matches(texts, "[０-９]", partial(unicodedata.normalize, "NFKC"))
    groups = extract_groups(rewrite_texts(texts, _REWRITE_RULES), _FORMATTED_NUMBER)
    is_bracketed = match_texts(groups["opening"], ".") | match_texts(groups["inner_sign"], r"\(")
    has_minus = match_texts(groups["sign"], "-") | match_texts(groups["inner_sign"], "-")
    units = pc.binary_join_element_wise(groups["prefix"], groups["suffix"], pa.scalar("", TEXT))
    divisors = np.where(match_texts(units, "%"), 100.0, 1.0)
    divisors[has_minus | is_bracketed] *= -1
    divisors[is_bracketed != match_texts(groups["closing"], ".")] = np.nan
    return groups["digits"], divisors, pc.ascii_trim_whitespace(units)


def _parse_digits(digits: pa.Array, decimal_mark: str, thousands_mark: str) -> Array:
    """Convert ``digits`` to floats, with NaN where they are invalid under these marks.

    A number with an exponent has no thousands mark, so 1.5e3 is valid with either decimal mark.
    """
    ungrouped = (
        rf"(?:\d+[{decimal_mark}]?\d*|[{decimal_mark}]\d+){_EXPONENT}?"
        rf"|\d*\.\d+{_EXPONENT}|inf|infinity"
    )
    groups = rf"(?:[{thousands_mark}]\d\d)*(?:[{thousands_mark}]\d{{3}})+|(?:[ '’]\d{{3}})+"
    grouped = rf"[1-9]\d{{0,2}}(?:{groups})(?:[{decimal_mark}]\d*)?"
    numbers = np.full(len(digits), np.nan)
    for pattern, group_separators in ((ungrouped, ""), (grouped, thousands_mark + " '’")):
        is_valid = match_texts(digits, f"-?(?:{pattern})", np.isnan(numbers))
        texts = digits.filter(is_valid)
        for separator in group_separators:
            texts = pc.replace_substring(texts, separator, "")
        if decimal_mark == ",":
            texts = pc.replace_substring(texts, ",", ".")
        numbers[is_valid] = texts.cast(pa.float64()).to_numpy()
    return numbers


def are_units_compatible(unit: str, other_unit: str) -> bool:
    """Return whether numbers in these two units are on the same scale.

    Only a currency may be omitted, since any other unit could be a factor, as in 5k or 5%.
    """
    units = {unit, other_unit}
    if unit.replace(" ", "") == other_unit.replace(" ", ""):
        return True
    if COMPOUND_UNIT in units:
        return units <= {*HOUR_UNITS, "h", "hr", "hrs", "hours"}
    if units in ({FRACTION_UNIT, "%"}, {FRACTION_UNIT, ""}):
        return True
    written_units = list(units - {"", FRACTION_UNIT})
    return len(written_units) == 1 and match_texts(pa.array(written_units), CURRENCY_PATTERN)[0]
