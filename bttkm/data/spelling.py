"""Normalisation of column names and labels, and the patterns of missing values."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from bttkm.errors import InputError
from bttkm.text import collapse_whitespace, format_list

# Each pattern includes the one before it. Only BLANK_PATTERN is missing in every column type: it
# matches an empty cell, or a spreadsheet error such as #SPILL!, #¡DIV/0!, #N/D or Err:502.
BLANK_PATTERN = r"|#n/[a-z]( .*)?|#n[av]|#getting_data|(?-i:#[^a-z\s]{3,}[!?])|err:\d{3}"
NULL_PATTERN = BLANK_PATTERN + r"|-?nan|nat|<na>|null|n/a|n\.a\.?|\\n|\?+|0000-00-00.*"
MISSING_MARK_PATTERN = NULL_PATTERN + r"|na|[-–—]+|\.+|\*[*.,]*|#{3,}"
MISSING_PATTERN = MISSING_MARK_PATTERN + "|none|nil|missing|unknown"
FLOAT_TYPES = (float, np.floating)
BOOLEAN_DIGITS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
IDENTIFIER_NAME_PATTERN = (
    r"(.* )?(id|uuid|key|code|zip|zipcode|postcode|sku|phone)|id .*|(account|case|customer|employee"
    r"|invoice|item|order|patient|phone|record|row|sample|serial|ticket) ?(no\.?|nr\.?|number|#)"
)
_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf)"
_INTERVAL = re.compile(rf"([(\[]) ?({_NUMBER}) ?, ?({_NUMBER}) ?([)\]])")


def format_value(value: Any) -> str:
    """Return the text of ``value``, which is the same for 3, 3.0 and "3"."""
    if isinstance(value, FLOAT_TYPES) and float(value).is_integer():
        return str(int(value))
    return str(value)


def normalize_text(text: str) -> str:
    """Collapse white space, remove zero-width characters, compose accents, and write 12.0 as 12."""
    text = unicodedata.normalize("NFC", text)
    text = collapse_whitespace(re.sub("[\u200b\ufeff]", "", text))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def make_caseless_key(label: str) -> str:
    """Return a key that ignores letter case and a final period, as in Delft, DELFT and "Delft."."""
    return unicodedata.normalize("NFKC", normalize_text(label)).casefold().removesuffix(".")


def make_value_key(label: str) -> str:
    """Return a caseless key that is equal for labels with equal values.

    Examples
    --------
    >>> [make_value_key(label) for label in ("007", "TRUE", "2.50", "(20.0, 30.0]", "(20,30]")]
    ['7', '1', '2.5', '(20,30]', '(20,30]']
    """
    key = make_caseless_key(label)
    if interval := _INTERVAL.fullmatch(key):
        opening, lower, upper, closing = interval.groups()
        return f"{opening}{_format_number(lower)},{_format_number(upper)}{closing}"
    if re.fullmatch(r"\d+", key):  # exact at any length, unlike a float
        return key.lstrip("0") or "0"
    if re.fullmatch(_NUMBER, key) and re.search(r"\.|e[+-]", key):  # 1E3 may be a code
        return _format_number(key)
    return BOOLEAN_DIGITS.get(key, key)


def _format_number(text: str) -> str:
    """Write an integer exactly, and any other number at float32 precision."""
    number = float(text)
    if number.is_integer() or not 1e-30 < abs(number) < 1e30:
        return format_value(number)
    return str(np.float32(number))


def make_name_key(name: str) -> str:
    """Return a key of a column name that ignores case, spacing, underscores and NumPy's "#"."""
    key = normalize_text(unicodedata.normalize("NFKC", name).casefold().replace("_", " "))
    return key.removeprefix("#").strip() or key


def match_name(name: str, pattern: str) -> bool:
    """Return whether ``pattern`` matches the lower-case words of ``name``: storeId is store id."""
    words = make_name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    return re.fullmatch(pattern, words) is not None


def find_columns(header: Sequence[str], names: Sequence[str], advice: str = "") -> list[int]:
    """Return the index in ``header`` of each of ``names``, by exact match or by `make_name_key`.

    Raise `InputError` for an ambiguous or absent name. The message suggests a similar name if the
    header has one, and otherwise ends with ``advice``.
    """
    index_by_name = {name: index for index, name in enumerate(header)}
    if len(index_by_name) == len(header) and all(name in index_by_name for name in names):
        return [index_by_name[name] for name in names]
    indices_by_key = defaultdict(list)
    for index, name in enumerate(header):
        indices_by_key[make_name_key(name)].append(index)
    indices = []
    absent_names = []
    for name in names:
        candidates = indices_by_key[make_name_key(name)]
        matches = [index for index in candidates if header[index] == name]
        matches = matches or [index for index in candidates if header[index] not in names]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are called {name!r}. Give each its own name.")
        indices += matches
        if not matches:
            absent_names.append(name)
    if not absent_names:
        return indices
    unused_names = {
        make_name_key(name): name
        for index, name in enumerate(header)
        if name and index not in indices
    }
    problem = f"The table has no column {format_list(absent_names)}."
    header_description = f"Its header is {format_list(header, 20) or 'empty'}."
    if similar_keys := get_close_matches(make_name_key(absent_names[0]), unused_names, n=1):
        suggestion = f"Did you mean {unused_names[similar_keys[0]]!r}?"
        raise InputError(f"{problem} {suggestion} {header_description}")
    raise InputError(f"{problem} {header_description}{advice}")
