"""A table of results as CSV, Markdown, LaTeX and plain text."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from bttkm.atomic import write_atomically
from bttkm.text import collapse_whitespace, escape_markdown, write_csv

from .cells import BLANK, Cell, Number, Row, group_headings, is_bold, make_number_cell
from .latex import format_latex_table

__all__ = ["BLANK", "Cell", "Number", "Row", "make_number_cell", "read_table", "write_table"]

_NAME_COLUMNS = ("dataset", "model", "table")


def write_table(rows: Sequence[Row], stem: Path, caption: str) -> str:
    """Write ``rows`` to ``stem`` .csv, .md and .tex, and return the table as plain text."""
    table = pd.DataFrame(rows, dtype=object).fillna(BLANK)
    titles = [": ".join(filter(None, heading)) for heading in table]
    write_csv(_extract_values(table, titles), stem.with_suffix(".csv"))
    texts = {
        ".md": _format_markdown(table, titles, caption),
        ".tex": format_latex_table(table, f"tab:{stem.name}", caption),
    }
    for suffix, text in texts.items():
        with write_atomically(stem.with_suffix(suffix)) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
    return f"{_format_plain_text(table)}\n\n{textwrap.fill(caption, 100)}"


def read_table(path: Path) -> pd.DataFrame:
    """Read a table as it was before `write_csv`. Names stay text, whatever they look like."""
    dtypes = dict.fromkeys(_NAME_COLUMNS, str)
    table = pd.read_csv(path, dtype=dtypes, keep_default_na=False, na_values=[""])
    for name in table.columns.intersection(_NAME_COLUMNS):
        table[name] = table[name].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)
    return table


def _extract_values(table: pd.DataFrame, titles: list[str]) -> pd.DataFrame:
    """Return the cells at full precision, with a further column for any standard deviations."""
    columns = {}
    for title, heading in zip(titles, table, strict=True):
        columns[title] = [getattr(cell, "value", cell) for cell in table[heading]]
        stds = [getattr(cell, "std", None) for cell in table[heading]]
        if any(std is not None for std in stds):
            columns[f"{title} (sd)"] = stds
    return pd.DataFrame(columns, dtype=object)


def _format_markdown(table: pd.DataFrame, titles: list[str], caption: str) -> str:
    def format_cell(cell: Cell) -> str:
        return f"**{escape_markdown(cell)}**" if is_bold(cell) else escape_markdown(cell)

    headers = [escape_markdown(title) for title in titles]
    body = tabulate(table.map(format_cell).to_numpy(), headers, "github", disable_numparse=True)
    return f"{body}\n\n{escape_markdown(caption)}\n"


def _format_plain_text(table: pd.DataFrame) -> str:
    group_line = []
    for group, headings in group_headings(table):
        group_line += [group] + [""] * (len(headings) - 1)
    lines = [group_line] if any(group_line) else []
    lines.append([name for _, name in table])
    lines += table.map(collapse_whitespace).to_numpy().tolist()
    return tabulate(lines, tablefmt="plain", disable_numparse=True)
