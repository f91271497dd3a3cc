"""Dates written as text, with an optional time of day and UTC offset."""

import re
from datetime import date

import numpy as np
import pyarrow as pa

from bttkm.data.parsing.durations import AM_PM_PATTERN, DOTTED_TIME_PATTERN, MINUTES_PATTERN
from bttkm.data.parsing.patterns import LETTER, extract_groups, factorize_texts, rewrite_texts
from bttkm.typing import Array

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name[:3], name)
} | {"sept": 9}
_EPOCH = date(1970, 1, 1)
MONTH_PATTERN = rf"(?:{'|'.join(_MONTH_NUMBERS)})\.?"
_ORDINAL = r"\d\d?(?:st|nd|rd|th|\.)?"
_WORD = rf"[{LETTER}]{{3,}}\.?"
_MONTH_DIGITS = "(?:0[1-9]|1[0-2])"
_DAY_DIGITS = r"(?:0[1-9]|[12]\d|3[01])"
_COMPACT_DAY = rf"(?:19|20)\d\d{_MONTH_DIGITS}{_DAY_DIGITS}"
_DAY = "|".join(
    [
        r"\d{4}[-/._年년] ?\d\d?[-/._月월] ?\d\d?[.日일]?",
        r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)",
        rf"{_DAY_DIGITS}[_ ]{_DAY_DIGITS}[_ ](?:19|20)\d\d",
        rf"(?:19|20)\d\d {_MONTH_DIGITS} {_DAY_DIGITS}",
        _COMPACT_DAY,
        rf"(?:{_DAY_DIGITS}{_MONTH_DIGITS}|{_MONTH_DIGITS}{_DAY_DIGITS})(?:19|20)\d\d",
        r"(?:19|20)\d\d[-/](?:0?[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d",
        r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d",
        r"(?:19|20)\d\d[-/ ]?(?:q[1-4]|m\d\d|w\d\d(?:-[1-7])?)|q[1-4][-/ ]?(?:19|20)\d\d",
        rf"{_ORDINAL}(?: of)?[-/ ]?{MONTH_PATTERN},?[-/ ]?(?:\d{{4}}|\d\d)",
        rf"{MONTH_PATTERN}(?:[-/ ]{_ORDINAL},?[-/ ]|,?[-/ ]?['’]?)(?:\d{{4}}|\d\d)",
        rf"\d{{4}}[-/ ]{MONTH_PATTERN}(?:[-/ ]\d\d?)?",
        # A month name in another language matches only so that the error can quote it.
        rf"(?:[{LETTER}-]+\.?,? )?{_ORDINAL}[- ](?:de )?{_WORD}[- ](?:de )?(?:19|20)\d\d",
        rf"{_DAY_DIGITS}-[{LETTER}]{{3,4}}\.-\d\d",
    ]
)
_TIME = rf"\d\d?{MINUTES_PATTERN}|{DOTTED_TIME_PATTERN}(?:[.,]\d+)?{AM_PM_PATTERN}"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?"
_LEADING_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|mo|tu|we|th|fr|sa|su|di|mi|do|so)"
_TEXT_MARKER = "(?:'|=\")"  # stops a spreadsheet from reformatting: '2024-01-31 or ="2024-01-31"
_UTC_OFFSET = r"(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?"
# CEST, [Europe/Paris] or (Central European Time). Without a UTC offset, the time is local.
_ZONE_NAME = r"(?-i:[A-Z]{1,3}T|UTC)|\[[a-z_/]+\]|\([a-z ]+ time\)"
_DATE_FIELDS = (
    rf"{_TEXT_MARKER}?(?:{_LEADING_WEEKDAY}\.?,? )?(?P<day>{_DAY})"
    rf"(?:,? {_WEEKDAY}| ?\({_WEEKDAY}\)| ?г\.)?"
    rf"(?:(?:[t:]|,? | at | - )(?P<time>{_TIME}) ?(?P<zone>{_UTC_OFFSET})(?: ?(?:{_ZONE_NAME}))?)?"
    '"?'
)
# Timestamps that are first rewritten in a layout of _DATE_FIELDS.
_REWRITE_RULES = {
    # Mon Jan 8 10:00:00 UTC 2024
    rf"{_WEEKDAY} ({MONTH_PATTERN} \d\d?) ([\d:]{{8}}(?: \S+)?) (\d{{4}})": r"\1 \3 \2",
    # 20240108T100000Z and 20240108100000
    rf"({_COMPACT_DAY})[t_ ]?([01]\d|2[0-3])([0-5]\d)([0-5]\dz?)": r"\1 \2:\3:\4",
}
DATE_PATTERN = "|".join([_DATE_FIELDS, *_REWRITE_RULES])
# The field order of each unambiguous layout: Y is four digits, n fewer digits, and b a name.
_ORDER_BY_LAYOUT = {
    **dict.fromkeys(["Ynn", "Ybn"], "ymd"),
    **dict.fromkeys(["nbY", "nbn"], "dmy"),
    **dict.fromkeys(["bnY", "bnn"], "mdy"),
    **dict.fromkeys(["Yn", "Yb"], "ym"),
    **dict.fromkeys(["nY", "bY", "bn"], "my"),
}


def extract_date_fields(texts: pa.Array) -> dict[str, pa.Array]:
    """Return the "day", "time" and "zone" of each text; "" if `DATE_PATTERN` does not match it."""
    return extract_groups(rewrite_texts(texts, _REWRITE_RULES), _DATE_FIELDS)


def parse_day_seconds(text: str, order: str) -> float:
    """Return the seconds from 1970 to the day in ``text``, or NaN if it is not a valid day.

    ``order``, such as "dmy", applies only if the layout is ambiguous. A two-digit year lies
    between 1950 and 2049.
    """
    tokens = _split_day(text)
    layout = "".join(
        "b" if token.isalpha() else "Y" if len(token) == 4 else "n" for token in tokens
    )
    try:
        if layout == "Ybnn":  # an ISO week and its day, as in 2024-W05-3
            day = date.fromisocalendar(int(tokens[0]), int(tokens[2]), int(tokens[3]))
            return (day - _EPOCH).total_seconds()
        if layout in ("Ybn", "bnY") and tokens[layout.index("b")] in ("q", "m", "w"):
            fields = dict(zip(layout, tokens, strict=True))
            day = _get_period_start(int(fields["Y"]), fields["b"], int(fields["n"]))
            return (day - _EPOCH).total_seconds()
        fields = dict(zip(_ORDER_BY_LAYOUT.get(layout, order), tokens, strict=True))
        year = int(fields["y"])
        if len(fields["y"]) != 4:
            if "Y" in layout:
                return np.nan
            year = 1950 + (year - 50) % 100
        month = _MONTH_NUMBERS.get(fields["m"]) or int(fields["m"])
        return (date(year, month, int(fields.get("d", 1))) - _EPOCH).total_seconds()
    except ValueError, KeyError:
        return np.nan


def _split_day(text: str) -> list[str]:
    """Return the numbers and the lower-case names in a day, without ordinal suffixes and "of"."""
    if len(text) == 8 and text.isdecimal():
        is_year_first = int(text[4:6]) <= 12  # else these two digits are a century
        first_end, second_end = (4, 6) if is_year_first else (2, 4)
        return [text[:first_end], text[first_end:second_end], text[second_end:]]
    return re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)| of ", " ", text.lower()))


def _get_period_start(year: int, period: str, number: int) -> date:
    """Return the first day of a quarter ("q"), a month ("m") or an ISO week ("w")."""
    if period == "w":
        return date.fromisocalendar(year, number, 1)
    month = 3 * number - 2 if period == "q" else number
    return date(year, month, 1)


def parse_utc_offsets(zones: pa.Array) -> Array:
    """Return the UTC offset in seconds of each text such as "Z" or "+01:30"; NaN for ""."""
    zones, codes = factorize_texts(zones)
    offsets = []
    for zone in zones.to_pylist():
        hours, minutes = divmod(int(re.sub(r"\D", "", zone).ljust(4, "0")), 100)
        sign = -1 if "-" in zone else 1
        offsets.append(sign * (3600 * hours + 60 * minutes) if zone else np.nan)
    return np.array(offsets, float)[codes]
