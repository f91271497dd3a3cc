"""A dictionary-encoded column of text, or of mixed text and numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bttkm.data.column import TIMEDELTA_UNIT
from bttkm.data.frames import factorize_values
from bttkm.data.parsing.durations import HOUR_UNITS
from bttkm.data.parsing.numbers import (
    CURRENCY_PATTERN,
    DASH_PATTERN,
    PLAIN_NUMBER_PATTERN,
    ParsedNumbers,
    parse_numbers,
)
from bttkm.data.parsing.patterns import (
    TEXT,
    Integers,
    Mask,
    factorize_texts,
    match_texts,
    transform_matches,
)
from bttkm.data.spelling import (
    BLANK_PATTERN,
    FLOAT_TYPES,
    MISSING_PATTERN,
    format_value,
    normalize_text,
)
from bttkm.errors import InputError, Option
from bttkm.text import format_list
from bttkm.typing import Array


@dataclass(frozen=True, eq=False)
class Cells:
    """A column of N rows with K distinct values. Every mask has one entry for each distinct value.

    Attributes
    ----------
    name : str
    raw_texts : Arrow array of shape (K,)
        The distinct values as they were written.
    stored_numbers : ndarray of shape (K,)
        The values that were stored as floats and so are not parsed; NaN for the others.
    codes : ndarray of shape (N,)
        Each row's index into ``raw_texts``.
    row_numbers : ndarray of shape (N,)
        The number of each row in messages.
    missing_markers : sequence of str
        The user's markers of a missing value.
    stored_unit : str
        The unit of ``stored_numbers``.
    fitted_unit : str
        The unit that the column had in training, if these are new rows.
    """

    name: str
    raw_texts: pa.Array
    stored_numbers: Array
    codes: Integers
    row_numbers: Integers
    missing_markers: Sequence[str] = ()
    stored_unit: str = ""
    fitted_unit: str = ""
    dtype = np.dtype(object)  # callers dispatch on dtype, as for typed arrays

    @classmethod
    def from_values(
        cls, name: str, values: Any, missing_markers: Sequence[str] = (), first_row: int = 0
    ) -> Cells:
        """Encode an Arrow array of text or any other array. A missing value becomes ""."""
        if isinstance(values, Cells):
            return values
        if isinstance(values, pa.Array | pa.ChunkedArray):
            texts, codes = factorize_texts(values.fill_null(""))
            stored_numbers = np.broadcast_to(np.nan, len(texts))
        else:
            codes, uniques = factorize_values(values, name)
            uniques = list(uniques)
            if (codes < 0).any():
                codes = np.where(codes < 0, len(uniques), codes)
                uniques.append("")
            texts = pa.array([format_value(x).encode(errors="replace") for x in uniques], TEXT)
            stored_numbers = np.array(
                [x if isinstance(x, FLOAT_TYPES) else np.nan for x in uniques]
            )
        row_numbers = first_row + np.arange(len(codes))
        return cls(name, texts, stored_numbers, codes, row_numbers, missing_markers)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Mask | Integers | list[int]) -> Cells:
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.raw_texts)) > 0
        return replace(
            self,
            raw_texts=self.raw_texts.filter(is_used),
            stored_numbers=self.stored_numbers[is_used],
            codes=(np.cumsum(is_used, dtype=np.int32) - 1)[codes],
            row_numbers=self.row_numbers[rows],
        )

    def with_fitted_unit(self, unit: str) -> Cells:
        """Return these cells with ``fitted_unit`` set. Cached results are kept if it is equal."""
        return self if unit == self.fitted_unit else replace(self, fitted_unit=unit)

    @cached_property
    def texts(self) -> pa.Array:
        """The distinct values, with white space and accents normalised."""
        if not match_texts(self.raw_texts, r"(?s).*[^!-~].*", ~self.is_plain_number).any():
            return self.raw_texts
        trimmed_texts = pc.ascii_trim_whitespace(self.raw_texts)
        return transform_matches(trimmed_texts, "[^ -~]|  ", normalize_text)

    @cached_property
    def counts(self) -> Integers:
        """The number of rows with each distinct value."""
        return np.bincount(self.codes, minlength=len(self.raw_texts))

    @cached_property
    def is_plain_number(self) -> Mask:
        """The values that consist of digits, marks and an exponent, with no other formatting."""
        return match_texts(self.raw_texts, PLAIN_NUMBER_PATTERN)

    @cached_property
    def is_marked_missing(self) -> Mask:
        """The values that equal one of ``missing_markers``, ignoring letter case."""
        if not self.missing_markers:
            return np.zeros(len(self.raw_texts), bool)
        markers = pa.array([normalize_text(text).lower() for text in self.missing_markers], TEXT)
        texts = pc.replace_substring_regex(self.texts, r"^(-?\d+)\.0+$", r"\1")
        return np.asarray(pc.is_in(pc.utf8_lower(texts), markers))

    @cached_property
    def is_label(self) -> Mask:
        """The values that are not missing in a category, where "NA" and "None" are labels."""
        return ~(self.match_formatted(BLANK_PATTERN) | self.is_marked_missing)

    @cached_property
    def is_present(self) -> Mask:
        """The values that are not missing in a column of numbers or dates."""
        return ~(self.match_formatted(MISSING_PATTERN) | self.is_marked_missing)

    @cached_property
    def is_integer(self) -> Mask:
        """The values that are unsigned integers."""
        return self.match_pattern(r"\d+(\.0+)?")

    @cached_property
    def is_dash(self) -> Mask:
        """The values that are dashes, unless the user marked those as missing."""
        return self.match_formatted(DASH_PATTERN) & ~self.is_marked_missing

    @cached_property
    def numbers(self) -> ParsedNumbers:
        """The distinct values parsed as numbers."""
        is_duration_column = self.fitted_unit in (*HOUR_UNITS, TIMEDELTA_UNIT)
        numbers = parse_numbers(self.texts, ~self.is_plain_number, is_duration_column)
        is_stored = ~np.isnan(self.stored_numbers)
        for values in numbers.by_decimal_mark.values():
            values[is_stored] = self.stored_numbers[is_stored]
        if self.stored_unit:
            numbers.unit_codes[is_stored] = len(numbers.units)
            numbers.units.append(self.stored_unit)
        return numbers

    @cached_property
    def is_number(self) -> Mask:
        """The values that are a number with at least one of the decimal marks."""
        return ~np.isnan(np.fmin(*self.numbers.by_decimal_mark.values()))

    @cached_property
    def is_accounting_format(self) -> bool:
        """Whether there is a currency, a number in parentheses, or Excel's padded dash for zero."""
        money = rf"\(.*\)|-?({CURRENCY_PATTERN}).*|.*[^a-z]({CURRENCY_PATTERN})"
        has_money = (self.match_formatted(money) & self.is_number).any()
        return bool(has_money or match_texts(self.raw_texts, " *- {3}", self.is_dash).any())

    @property
    def without_bare_units(self) -> Cells:
        """These cells, with the column's unit without a number ("kW", "null kW") marked missing."""
        return self._with_bare_units_marked or self

    @cached_property
    def _with_bare_units_marked(self) -> Cells | None:
        is_candidate = self.is_present & ~self.is_number
        if not is_candidate.any():
            return None
        unit_counts = np.bincount(self.numbers.unit_codes[self.is_number], minlength=1)
        unit = self.fitted_unit or self.numbers.units[unit_counts.argmax()]
        escaped_unit = re.sub(r"[.^$()]", r"\\\g<0>", unit)
        is_bare = match_texts(self.texts, f"({MISSING_PATTERN}) ?{escaped_unit}", is_candidate)
        if not is_bare.any():
            return None
        markers = (*self.missing_markers, *self.texts.filter(is_bare).to_pylist())
        return replace(self, missing_markers=markers)

    def match_pattern(self, pattern: str) -> Mask:
        """Return a mask of the values that ``pattern`` matches in full, ignoring letter case."""
        return match_texts(self.texts, pattern)

    def match_formatted(self, pattern: str) -> Mask:
        """Return `match_pattern`, faster, for a ``pattern`` that matches no plain number."""
        return match_texts(self.texts, pattern, ~self.is_plain_number)

    def match_all_present(self, pattern: str) -> bool:
        """Return whether ``pattern`` matches every value that is not missing."""
        return bool(self.match_pattern(pattern)[self.is_present].all())

    def find_rows(self, text: str) -> Mask:
        """Return an (N,) mask of the rows that equal ``text``."""
        return np.asarray(pc.equal(self.texts, text))[self.codes]

    def get_text(self, row: int) -> str:
        """Return the normalised text of the row at this index."""
        return self.texts[int(self.codes[row])].as_py()

    def describe_first(self, mask: Mask) -> str:
        """Return the text and row number of the first row whose value is in ``mask``."""
        row = int(mask[self.codes].argmax())
        return f"{format_list([self.get_text(row)])} in row {self.row_numbers[row]}"

    def make_error(self, mask: Mask, problem: str, *advice: str | Option) -> InputError:
        """Return an error that names the column and the first row whose value is in ``mask``."""
        location = self.describe_first(mask)
        if other_count := int(self.counts[mask].sum()) - 1:
            location += f" (and {other_count:,} more)"
        return InputError(f"Column {self.name!r} has {location}, {problem}", *advice)
