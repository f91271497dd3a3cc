"""Formatting and escaping of text for messages, spreadsheets, LaTeX and Markdown."""

import os
import re
from collections.abc import Iterable

lazy import pandas as pd

from bttkm.atomic import write_atomically

MAX_ITEM_LENGTH = 60  # characters of one item in a message
_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's \\, a bracket or a star would be read as its argument
        "]": "{]}",
        "*": "{*}",
    }
)


def escape_spreadsheet_text(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str], separator: str = ",") -> None:
    """Write ``frame`` atomically, without its index, and with formulas escaped."""
    escaped_frame = frame.copy(deep=False)
    escaped_frame.columns = [escape_spreadsheet_text(name) for name in frame.columns]
    all_texts = set(map(str, frame.columns))
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind != "O":
            continue
        column = frame.iloc[:, index].astype(object)
        texts = {cell for cell in column if isinstance(cell, str)}
        all_texts |= texts
        is_formula = column.isin([text for text in texts if escape_spreadsheet_text(text) != text])
        escaped_frame.isetitem(index, column.mask(is_formula, "'" + column[is_formula]))
    # The csv module quotes a carriage return only if it is part of the line terminator.
    terminator = "\r\n" if any("\r" in text for text in all_texts) else None
    with write_atomically(path) as temporary_path:
        escaped_frame.to_csv(
            temporary_path, index=False, sep=separator, compression=None, lineterminator=terminator
        )


def collapse_whitespace(text: object) -> str:
    """Replace each run of white space or control characters with one space, and strip the ends."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()


def truncate_text(text: str, max_length: int) -> str:
    """Return ``text``, cut to ``max_length`` characters with a final ellipsis if it is longer."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Return the first ``max_count`` items quoted and comma-separated, and a count of the rest."""
    texts = [repr(truncate_text(str(item), MAX_ITEM_LENGTH)) for item in items]
    remainder = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return ``count`` with ``noun`` in the matching number, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_number(value: float) -> str:
    """Return ``value`` with four significant digits, or in full from 1,000 to 10¹²."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def escape_latex(text: object) -> str:
    """Return ``text`` as the literal content of a LaTeX table cell."""
    return collapse_whitespace(text).translate(_LATEX_ESCAPES)


def escape_markdown(text: object) -> str:
    """Return ``text`` as the literal content of a Markdown table cell."""
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", collapse_whitespace(text))
