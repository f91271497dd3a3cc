"""The cells and headings of a table of results."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

BLANK = "n/a"


@dataclass
class Number:
    """A cell with a value, and optionally its standard deviation over splits."""

    value: float
    std: float | None = None
    format_spec: str | None = None  # None suits a score of any magnitude
    is_bold: bool = False

    def __str__(self) -> str:
        format_spec = self.format_spec or (".3f" if 0.01 <= abs(self.value) < 1e4 else ".3g")
        numbers = [self.value] if self.std is None else [self.value, self.std]
        return " ± ".join(format(number, format_spec) for number in numbers)


type Cell = Number | str
type Heading = tuple[str, str]  # the group that spans several columns (or ""), and the column
type Row = dict[Heading, Cell]


def make_number_cell(value: float, format_spec: str | None = None) -> Cell:
    """Return ``value`` as a `Number`, or `BLANK` if it is missing."""
    return BLANK if pd.isna(value) else Number(value, format_spec=format_spec)


def is_bold(cell: Cell) -> bool:
    """Return whether ``cell`` is a number that is marked as the best of its row."""
    return isinstance(cell, Number) and cell.is_bold


def group_headings(headings: Iterable[Heading]) -> list[tuple[str, list[Heading]]]:
    """Return each sequence of adjacent ``headings`` that share a group, after the group's name."""
    return [(group, list(items)) for group, items in groupby(headings, lambda item: item[0])]
