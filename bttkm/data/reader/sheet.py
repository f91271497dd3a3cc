"""The named columns that every file format yields, and the search for the header row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.patterns import Integers, Mask
from bttkm.data.reader.options import SizeLimits
from bttkm.data.spelling import find_columns, format_value, make_name_key, normalize_text
from bttkm.errors import InputError
from bttkm.text import format_count

MAX_HEADER_ROW = 100  # the header is searched for in this many first rows
UNCOMPUTED_FORMULA = "\0(a formula)"  # the text of a formula cell that has no stored value
HEADER_ADVICE = "the file needs a header: a first row with a name for each column."


@dataclass
class Sheet:
    """A table as it was read from a file, before type inference.

    Attributes
    ----------
    names : list of str
    columns : list
        For each name, `Cells` or a typed array.
    row_numbers : ndarray of shape (N,)
        The number of each row, as a spreadsheet displays it.
    notes : list of str
        Messages for the user, such as the rows that were skipped.
    separator : str
        The field separator of a text file.
    field_counts : ndarray of shape (N,) or None
        The number of fields in each row of a text file.
    index_names : list of str
        The columns that hold a stored row index.
    missing_markers : sequence of str
        The user's markers of a missing value.
    """

    names: list[str]
    columns: list[Any]
    row_numbers: Integers
    notes: list[str] = field(default_factory=list)
    separator: str = ""
    field_counts: Integers | None = None
    index_names: list[str] = field(default_factory=list)
    missing_markers: Sequence[str] = ()

    def find_columns(self, names: Iterable[str]) -> list[int]:
        """Return the index of each of ``names``. Raise `InputError` unless it is unique."""
        return find_columns(self.names, list(names))

    def with_missing_markers(self, markers: Sequence[str]) -> Sheet:
        """Return this sheet with ``markers`` as missing values in every column."""
        columns = [
            replace(values, missing_markers=markers) if isinstance(values, Cells) else values
            for values in self.columns
        ]
        return replace(self, columns=columns, missing_markers=markers)

    def get_values(self, index: int) -> Any:
        """Return the column at ``index``. Raise `InputError` if it has an uncomputed formula."""
        values = self.columns[index]
        if not isinstance(values, Cells):
            return values
        code = values.raw_texts.index(UNCOMPUTED_FORMULA).as_py()
        if code >= 0:
            row_number = values.row_numbers[values.codes == code][0]
            raise InputError(
                f"Column {values.name!r} has a formula with no stored value in row {row_number}. "
                "Open the file in a spreadsheet, recalculate it and save it."
            )
        return values

    def get_cells(self, index: int) -> Cells:
        """Return `get_values` as `Cells`, even for a typed column."""
        values = self.get_values(index)
        if isinstance(values, Cells):
            return values
        cells = Cells.from_values(self.names[index], values, self.missing_markers)
        return replace(cells, row_numbers=self.row_numbers)

    def select_rows(self, mask: Mask) -> Sheet:
        """Return the rows in the (N,) ``mask``. The result shares ``notes`` with this sheet."""
        if mask.all():
            return self
        columns = [values[mask] for values in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[mask], field_counts=None)


class Header(NamedTuple):
    """A candidate header row.

    Attributes
    ----------
    match_count : int
        How many of the required names it has.
    name_count : int
        How many distinct names it has. An unnamed first column counts as one.
    row_index : int
    names : tuple of str
    title_count : int
        The number of non-empty rows above it.
    """

    match_count: int = 0
    name_count: int = 0
    row_index: int = 0
    names: tuple[str, ...] = ()
    title_count: int = 0

    @property
    def rank(self) -> tuple[int, int]:
        """The key by which candidates are compared; larger is better."""
        return self.match_count, self.name_count

    @property
    def notes(self) -> list[str]:
        """The message about the rows above the header, if there are any."""
        if not self.title_count:
            return []
        return [f"Skipped {format_count(self.title_count, 'row')} above the header."]

    def require_names(self, required_names: list[str], hint: str = "") -> None:
        """Raise `InputError` if a required name is absent, with ``hint`` if all of them are."""
        advice = "" if self.match_count else f" If that row is data, {HEADER_ADVICE}{hint}"
        find_columns(self.names, required_names, advice)


def find_header(rows: Iterable[list[Any]], required_names: list[str], limits: SizeLimits) -> Header:
    """Return the first of ``rows`` with the most required names, then the most distinct names."""
    required_keys = set(map(make_name_key, required_names))
    best_header = Header()
    title_count = 0
    for row_index, row in enumerate(islice(rows, MAX_HEADER_ROW)):
        limits.check_count("columns", len(row))
        if best_header.rank < (len(required_keys), len(row)):
            names = tuple(normalize_text(format_value(cell)) for cell in row)
            match_count = len(required_keys.intersection(map(make_name_key, names)))
            name_count = 1 + len(set(names[1:]) - {"", names[0]}) if any(names) else 0
            header = Header(match_count, name_count, row_index, names, title_count)
            if header.rank > best_header.rank:
                best_header = header
        if any(str(cell).strip() for cell in row):
            title_count += 1
    return best_header


def format_rows(row_numbers: Integers, noun: str) -> str:
    """Return a count with the first row numbers, as in "2 empty rows (rows 3, 7)"."""
    listed_numbers = ", ".join(map(str, row_numbers[:5]))
    if len(row_numbers) > 5:
        listed_numbers += ", ..."
    prefix = "row" if len(row_numbers) == 1 else "rows"
    return f"{format_count(len(row_numbers), noun)} ({prefix} {listed_numbers})"
