"""Times of day and durations: 7:30 pm, 21.00.00, -1 days +23:00:00, 5h 55m and PT5H55M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bttkm.data.parsing.patterns import (
    Mask,
    extract_groups,
    factorize_texts,
    match_texts,
    parse_floats,
)
from bttkm.typing import Array

# Units of a column whose values are hours. The first two stay apart, since 7:30 beside 1:07:30
# may be minutes and seconds.
MINUTE_CLOCK_UNIT = "h:mm"
SECOND_CLOCK_UNIT = "h:mm:ss"
COMPOUND_UNIT = "hours (a duration)"
HOUR_UNITS = (MINUTE_CLOCK_UNIT, SECOND_CLOCK_UNIT, COMPOUND_UNIT)

AM_PM_PATTERN = r"(?: ?[ap]\.?m\.?)?"
MINUTES_PATTERN = rf":[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?{AM_PM_PATTERN}"
DOTTED_TIME_PATTERN = r"(?:[01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d"
_MINUS = "[-\N{MINUS SIGN}]"
CLOCK_PATTERN = (
    rf"(?:{_MINUS}|\+)?(?:\d+ days?,? \+?)?\d+{MINUTES_PATTERN}(?: ?(?:h|hrs?))?"
    rf"|{DOTTED_TIME_PATTERN}{AM_PM_PATTERN}"
)
_CLOCK_FIELDS = (
    rf"(?P<sign>{_MINUS})?\+?(?:(?P<days>\d+) d\D+)?(?P<hours>\d+)[:.](?P<minutes>\d+)"
    r"[:.]?(?P<seconds>\d+(?:[.,]\d+)?)? ?(?P<meridiem>[ap])?.*"
)
_SECONDS_PER_FIELD = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_FIELD_SUFFIXES = {
    "weeks": "w|wks?|weeks?",
    "days": "d|days?",
    "hours": "h|hrs?|hours?|std",
    "minutes": "m|mins?|mn|minutes?",
    "seconds": "s|secs?|seconds?",
}
_COMPOUND_FIELDS = (
    rf"(?P<sign>{_MINUS})? ?(?P<iso>p)?"
    + "".join(
        rf"(?:t?(?P<{field}>\d+(?:[.,]\d+)?) ?(?:{suffixes})\.?(?:,? and |[,:]? ?))?"
        for field, suffixes in _FIELD_SUFFIXES.items()
    )
    + r"(?P<bare_minutes>[0-5]\d)?"
)


def parse_clock_seconds(texts: pa.Array) -> Array:
    """Return the seconds in texts such as "7:30 pm", "-1:30" and "2 days 01:00:00"; 0 for "".

    As in Python and pandas, a minus sign before a number of days applies to the days alone.
    """
    texts, codes = factorize_texts(texts)
    fields = extract_groups(texts, _CLOCK_FIELDS)
    hours = parse_floats(fields["hours"])
    hours = np.where(match_texts(fields["meridiem"], "a"), hours % 12, hours)
    hours = np.where(match_texts(fields["meridiem"], "p"), hours % 12 + 12, hours)
    seconds = 3600 * hours + 60 * parse_floats(fields["minutes"]) + parse_floats(fields["seconds"])
    signs = np.where(match_texts(fields["sign"], ".+"), -1, 1)
    days = parse_floats(fields["days"])
    return np.where(days > 0, signs * days * 86_400 + seconds, signs * seconds)[codes]


def parse_compound_seconds(texts: pa.Array, is_duration_column: bool) -> Array:
    """Return the seconds in texts such as "5h 55m", "5h55", "45 min" and "PT1H"; else NaN.

    A single field such as "5m" may have another meaning. Unless ``is_duration_column``, every
    result is therefore NaN if `_are_durations` rejects the texts as a whole.
    """
    fields = extract_groups(texts, _COMPOUND_FIELDS)
    has_field = {name: np.asarray(pc.not_equal(group, "")) for name, group in fields.items()}
    is_valid = np.any([has_field[name] for name in _SECONDS_PER_FIELD], axis=0)
    ends_with_hours = has_field["hours"] & ~has_field["minutes"] & ~has_field["seconds"]
    is_valid &= ends_with_hours | ~has_field["bare_minutes"]
    is_valid &= ~match_texts(texts, "-?p[^t]*m.*", has_field["iso"])  # P1M is a month
    has_field = {name: mask & is_valid for name, mask in has_field.items()}
    if not is_duration_column and not _are_durations(has_field):
        return np.full(len(texts), np.nan)
    seconds = 60 * parse_floats(fields["bare_minutes"])
    for name, field_seconds in _SECONDS_PER_FIELD.items():
        seconds += field_seconds * parse_floats(fields[name])
    return np.where(is_valid, np.where(has_field["sign"], -seconds, seconds), np.nan)


def _are_durations(has_field: dict[str, Mask]) -> bool:
    """Return whether a text has two fields or is ISO 8601, or the texts use two time units.

    Minutes do not count beside only days or weeks, where "1m" may be a month.
    """
    field_counts = np.sum([has_field[name] for name in (*_SECONDS_PER_FIELD, "bare_minutes")], 0)
    if (field_counts > 1).any() or has_field["iso"].any():
        return True
    used_fields = {name for name in _SECONDS_PER_FIELD if has_field[name].any()}
    if used_fields.isdisjoint({"hours", "seconds"}) and "minutes" in used_fields:
        return False
    return len(used_fields) > 1
