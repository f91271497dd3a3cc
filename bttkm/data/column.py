"""One column of a schema: its type, and the mapping between its values and numbers."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bttkm.data.spelling import (
    MISSING_PATTERN,
    format_value,
    make_caseless_key,
    make_value_key,
    normalize_text,
)
from bttkm.typing import Array

COLUMN_TYPES = ("number", "category", "date")
DATE_ORDERS = ("dmy", "mdy", "ymd")
LABEL_PARSERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "integer": int,
    "real": float,
    "truth": "True".__eq__,
}
UNSEEN = -1.0  # the code of a label that the training data did not have
POOLED_LEVEL = "(infrequent labels)"  # a level that stands for every label outside the others
TIMEDELTA_UNIT = "seconds (a duration)"  # the unit of a timedelta column; no text parses to it
EPOCH = np.datetime64(0, "s")
SECOND = np.timedelta64(1, "s")
# The range of dates that can be converted to every time zone.
ZONED_DATE_RANGE = np.array(["0001-01-02", "9999-12-31"], "datetime64[us]")
_KEY_FUNCTIONS = (str, normalize_text, make_caseless_key, make_value_key)  # strictest first


@dataclass(frozen=True)
class Notation:
    """The conventions of a file's cells.

    Attributes
    ----------
    separator : str
        The field separator, or "" if the table is not a text file.
    decimal : {".", ",", None}
        The decimal mark, if it is known.
    missing : tuple of str
        The user's markers of a missing value, which apply to every column.
    """

    separator: str = ""
    decimal: str | None = None
    missing: tuple[str, ...] = ()

    @property
    def missing_numbers(self) -> list[float]:
        """The entries of ``missing`` that are numbers, such as -999."""
        numbers = []
        for marker in self.missing:
            with suppress(ValueError):
                numbers.append(float(marker))
        return numbers


def replace_with_nan(numbers: Array, sentinels: Iterable[float]) -> Array:
    """Return ``numbers`` with NaN wherever it equals a sentinel, or its float32 rounding."""
    exact_values = np.array(list(sentinels), float)
    if not len(exact_values):
        return numbers
    with np.errstate(over="ignore"):
        rounded_values = exact_values.astype(np.float32)
    values = np.union1d(exact_values, rounded_values[np.isfinite(rounded_values)])
    in_range = values >= np.fmin.reduce(numbers, initial=np.inf)
    in_range &= values <= np.fmax.reduce(numbers, initial=-np.inf)
    return np.where(np.isin(numbers, values[in_range]), np.nan, numbers)


@dataclass(frozen=True)
class Column:
    """How one column was read in training, and so how it is read in every later table.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date"}
        The column type.
    empty : bool
        Whether the column is ignored, because it had no values or only identifiers. It is then a
        number that is always missing.
    levels : tuple of str
        The labels of a category. If `POOLED_LEVEL` is among them, it takes every other label.
    label_type : {"text", "integer", "real", "truth"}
        The type of the labels before they were converted to text.
    unit : str
        The unit that was written with the numbers, such as "%" or "kg".
    dash_is_zero : bool
        Whether the numbers are in accounting format, where a dash is zero and not missing.
    sentinels : tuple of float
        The numbers that mark a missing value in this column, such as -999.
    date_order : {"dmy", "mdy", "ymd", None}
        The field order of a date such as 01/02/03, if the training data determined it.
    zone : str or None
        The time zone to which dates are converted. With None, each date keeps its local time.
    """

    name: str
    kind: str = "number"
    empty: bool = False
    levels: tuple[str, ...] = ()
    label_type: str = "text"
    unit: str = ""
    dash_is_zero: bool = False
    sentinels: tuple[float, ...] = ()
    date_order: str | None = None
    zone: str | None = None

    def encode_label(self, label: Any, notation: Notation) -> float:
        """Return the index of the level that matches ``label``, NaN if missing, or `UNSEEN`."""
        text = format_value(label)
        for marker in notation.missing:
            if normalize_text(marker).lower() == normalize_text(text).lower():
                return np.nan
        for make_key, index_by_key in zip(_KEY_FUNCTIONS, self._level_indices, strict=True):
            index = index_by_key.get(make_key(text))
            if index is not None:
                return index
        if re.fullmatch(MISSING_PATTERN, normalize_text(text), re.IGNORECASE):
            return np.nan
        pooled_index = self._level_indices[0].get(POOLED_LEVEL)
        return UNSEEN if pooled_index is None else pooled_index

    @cached_property
    def _level_indices(self) -> list[dict[str, int | None]]:
        """For each key function, the level index of each key; None if levels share the key."""
        lookups = []
        for make_key in _KEY_FUNCTIONS:
            index_by_key: dict[str, int | None] = {}
            for index, key in enumerate(map(make_key, self.levels)):
                index_by_key[key] = None if key in index_by_key else index
            lookups.append(index_by_key)
        return lookups

    def decode_numbers(self, numbers: ArrayLike) -> Array:
        """Convert encoded ``numbers`` to labels, timedeltas, local datetimes or numbers.

        NaN and `UNSEEN` become missing values.
        """
        numbers = np.asarray(numbers, float)
        if self.kind == "category":
            labels = np.array([*map(LABEL_PARSERS[self.label_type], self.levels), None], object)
            return labels[np.nan_to_num(numbers, nan=UNSEEN).astype(int)]
        if self.kind == "number" and self.unit != TIMEDELTA_UNIT:
            return numbers
        durations = np.round(1e6 * numbers).astype("timedelta64[us]")
        return EPOCH + durations if self.kind == "date" else durations
