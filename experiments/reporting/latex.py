"""A table as LaTeX floats that need no package and fit an A4 page."""

import math
import re
import textwrap
from itertools import groupby

import numpy as np
import pandas as pd
from tabulate import tabulate

from bttkm.text import collapse_whitespace, escape_latex

from .cells import Cell, Heading, Number, group_headings, is_bold

LINE_WIDTH = 80  # the digits in footnote size that fit a line of LaTeX's article class on A4
PAGE_LINES = 44  # of a table in that size, with room for its caption
HEADER_LINES = 3
LETTER_WIDTH = 1.1  # of a heading's letter, in digits
COLUMN_SEPARATION = 1.4  # in digits
_STYLE = r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.1}"
_MATH_SIGNS = str.maketrans({"±": r"$\pm$", "τ": r"$\tau$", "×": r"$\times$", "−": "$-$"})
_SYMBOL_PATTERNS = {
    r"\b([DNRM])\b(?![-\\])": r"$\1$",
    r"\b([a-h])0\b": r"$\1_0$",
    r"\b([MR])\\_max\b": r"$\1_{\\max}$",
}


def format_latex_table(table: pd.DataFrame, label: str, caption: str) -> str:
    """Return ``table``, whose columns are headings and whose entries are cells, as floats.

    If it is wider than a line, each standard deviation is first stacked under its mean, and then
    the last groups of columns move into further panels.
    """
    is_stacked = _estimate_width(table, is_stacked=False) > LINE_WIDTH
    key_headings = [heading for heading in table.columns[:2] if _is_text_column(table, heading)]
    key_headings = key_headings or [table.columns[0]]
    line_count = table.map(lambda cell: len(_wrap_cell(cell, is_stacked))).max(axis=1).sum()
    row_chunks = np.array_split(table.index, math.ceil(line_count / (PAGE_LINES - HEADER_LINES)))
    tabulars = [
        _format_tabular(table.loc[row_indices, key_headings + panel], is_stacked)
        for panel in _split_into_panels(table, key_headings, is_stacked)
        for row_indices in row_chunks
    ]
    tabulars_per_page = max(1, PAGE_LINES // (line_count + HEADER_LINES))
    floats = []
    footer = f"\\caption{{{_format_prose(caption)}}}\n\\label{{{label}}}"
    for start in range(0, len(tabulars), tabulars_per_page):
        body = "\n\n\\medskip\n".join(tabulars[start : start + tabulars_per_page])
        floats.append(f"\\begin{{table}}\n{_STYLE}\n{body}\n{footer}\n\\end{{table}}\n")
        footer = f"\n\\medskip Table~\\ref{{{label}}}, continued."
    return "".join(floats)


def _split_into_panels(
    table: pd.DataFrame, key_headings: list[Heading], is_stacked: bool
) -> list[list[Heading]]:
    """Partition the other columns into panels that each fit a line beside ``key_headings``.

    A group of columns stays together unless it is too wide by itself.
    """

    def is_too_wide(headings: list[Heading]) -> bool:
        return _estimate_width(table[key_headings + headings], is_stacked) > LINE_WIDTH

    panels: list[list[Heading]] = [[]]
    for _, items in groupby(table.columns.drop(key_headings), lambda item: item[0] or item):
        group = list(items)
        units = [[heading] for heading in group] if is_too_wide(group) else [group]
        for unit in units:
            if panels[-1] and is_too_wide(panels[-1] + unit):
                panels.append([])
            panels[-1] += unit
    return panels


def _is_text_column(table: pd.DataFrame, heading: Heading) -> bool:
    group, _ = heading
    return not group and all(isinstance(cell, str) for cell in table[heading])


def _wrap_cell(cell: Cell, is_stacked: bool) -> list[str]:
    if isinstance(cell, str):
        return textwrap.wrap(collapse_whitespace(cell), 24) or [""]
    return str(cell).replace(" ± ", "\n±" if is_stacked else " ± ").splitlines()


def _wrap_heading(name: str) -> list[str]:
    return textwrap.wrap(collapse_whitespace(name), 9, break_long_words=len(name) > 20) or [""]


def _estimate_width(table: pd.DataFrame, is_stacked: bool) -> float:
    """Return the typeset width of ``table``, in digits."""
    total_width = 0.0
    for group, headings in group_headings(table):
        group_width = 0.0
        for heading in headings:
            heading_width = LETTER_WIDTH * max(map(len, _wrap_heading(heading[1])))
            lines = [line for cell in table[heading] for line in _wrap_cell(cell, is_stacked)]
            group_width += max(heading_width, *map(len, lines)) + COLUMN_SEPARATION
        total_width += max(group_width, LETTER_WIDTH * len(group))
    return total_width


def _format_tabular(table: pd.DataFrame, is_stacked: bool) -> str:
    """Return one ``tabular`` environment with all the columns of ``table``."""
    alignments = ["l" if _is_text_column(table, heading) else "r" for heading in table]
    headers = []
    columns = []
    for heading, alignment in zip(table, alignments, strict=True):
        heading_lines = [_format_prose(line) for line in _wrap_heading(heading[1])]
        headers.append(_stack_lines(heading_lines, alignment))
        columns.append([_format_cell(cell, alignment, is_stacked) for cell in table[heading]])
    text = tabulate(list(zip(*columns, strict=True)), headers, "latex_raw", disable_numparse=True)
    body = text.split("\n", 2)[2]  # without tabulate's \begin and first \hline
    opening = f"\\begin{{tabular}}{{{''.join(alignments)}}}\n\\hline\n"
    return opening + _format_group_header(table) + body


def _format_group_header(table: pd.DataFrame) -> str:
    """Return the line with each group's name over its columns, or "" if there is no group."""
    cells = []
    rules = []
    first_column = 1
    for group, headings in group_headings(table):
        cells.append(rf"\multicolumn{{{len(headings)}}}{{c}}{{{_format_prose(group)}}}")
        if group:
            rules.append(rf"\cline{{{first_column}-{first_column + len(headings) - 1}}}")
        first_column += len(headings)
    return f"{' & '.join(cells)} \\\\ {''.join(rules)}\n" if rules else ""


def _format_cell(cell: Cell, alignment: str, is_stacked: bool) -> str:
    lines = []
    for line in _wrap_cell(cell, is_stacked):
        line = escape_latex(line).translate(_MATH_SIGNS)
        if isinstance(cell, Number):
            line = re.sub(r"(\S*)e\+?(-?)0*(\d+)", _format_power_of_ten, line)
            line = re.sub(r"^-", "$-$", line)
        lines.append(rf"\textbf{{{line}}}" if is_bold(cell) else line)
    return _stack_lines(lines, alignment)


def _stack_lines(lines: list[str], alignment: str) -> str:
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _format_power_of_ten(match: re.Match[str]) -> str:
    mantissa, sign, exponent = match.groups()
    factor = "" if mantissa == "1" else mantissa + r"$\times$"
    return f"{factor}$10^{{{sign}{exponent}}}$"


def _format_prose(text: str) -> str:
    """Escape a heading or a caption, and set the thesis's symbols as mathematics."""
    text = escape_latex(text).translate(_MATH_SIGNS)
    for pattern, replacement in _SYMBOL_PATTERNS.items():
        text = re.sub(pattern, replacement, text)
    return text
