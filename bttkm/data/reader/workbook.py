"""Excel workbooks. The header row determines the worksheet."""

import zipfile
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.numbers import FRACTION_UNIT
from bttkm.data.reader.markup import SheetMarkup, WorkbookMarkup
from bttkm.data.reader.options import SizeLimits
from bttkm.data.reader.sheet import UNCOMPUTED_FORMULA, Header, Sheet, find_header
from bttkm.data.reader.streams import DECOMPRESSION_ERRORS
from bttkm.data.spelling import make_name_key
from bttkm.errors import InputError, Option
from bttkm.text import format_list
from bttkm.typing import Array

_PARSE_ERRORS = (*DECOMPRESSION_ERRORS, LookupError, ParseError, ValueError)


class Worksheet(NamedTuple):
    """A sheet's cells from A1 on, as an object array, and its markup if the file is .xlsx."""

    grid: Array
    markup: SheetMarkup | None


def read_workbook(
    path: Path, required_names: list[str], sheet_name: str | None, limits: SizeLimits
) -> Sheet:
    """Read the sheet ``sheet_name``, or else the visible one with ``required_names``."""
    worksheets, hidden_names = _load_worksheets(path, sheet_name, limits)
    headers = {
        name: find_header(map(list, worksheet.grid), required_names, limits)
        for name, worksheet in worksheets.items()
    }
    best_name = max(headers, key=lambda name: headers[name].rank)
    header = headers[best_name]
    hint = f" A hidden sheet is read only if you name it: {format_list(hidden_names)}."
    header.require_names(required_names, hint if hidden_names else "")
    matching_names = [
        name
        for name, other in headers.items()
        if other.match_count == header.match_count > 0 and 2 * other.name_count > header.name_count
    ]
    if len(matching_names) > 1:
        problem = f"The sheets {format_list(matching_names)} all have such a table. Name one with "
        raise InputError(problem, Option("sheet"), ".")
    sheet = _build_sheet(worksheets[best_name], header)
    if len(worksheets) > 1:
        sheet.notes.insert(0, f"Read the sheet {best_name!r}.")
    return sheet


def _load_worksheets(
    path: Path, sheet_name: str | None, limits: SizeLimits
) -> tuple[dict[str, Worksheet], list[str]]:
    """Return the candidate worksheets by name, and the names of the hidden ones left unread."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError("Spreadsheets need the excel extra: pip install 'bttkm[excel]'") from None
    limits.check_count("workbook_bytes", path.stat().st_size)
    try:
        with ExitStack() as stack:
            markup = None
            if zipfile.is_zipfile(path):
                markup = WorkbookMarkup(stack.enter_context(zipfile.ZipFile(path)), limits)
            file = stack.enter_context(path.open("rb"))
            book = stack.enter_context(calamine.CalamineWorkbook.from_filelike(file))
            is_visible = {
                entry.name: entry.visible == calamine.SheetVisibleEnum.Visible
                for entry in book.sheets_metadata
                if entry.typ == calamine.SheetTypeEnum.WorkSheet
            }
            worksheets = {
                name: _load_worksheet(book, name, markup, limits)
                for name in _select_sheet_names(is_visible, sheet_name)
            }
    except InputError:
        raise
    except (calamine.CalamineError, *_PARSE_ERRORS) as error:
        problem = "is damaged, locked with a password, or not an Excel workbook"
        raise InputError(f"{path} {problem} ({error}).") from None
    hidden_names = [] if sheet_name else [name for name in is_visible if not is_visible[name]]
    return worksheets, hidden_names


def _select_sheet_names(is_visible: dict[str, bool], sheet_name: str | None) -> list[str]:
    """Return the worksheets that match ``sheet_name``, or if it is None the visible ones."""
    if sheet_name:
        names = [name for name in is_visible if make_name_key(name) == make_name_key(sheet_name)]
        problem = f"There is no sheet {sheet_name!r}"
    else:
        names = [name for name in is_visible if is_visible[name]]
        problem = "There is no visible worksheet"
    if not names:
        raise InputError(f"{problem}. The worksheets are {format_list(is_visible) or 'none'}.")
    return names


def _load_worksheet(
    book: Any, name: str, workbook_markup: WorkbookMarkup | None, limits: SizeLimits
) -> Worksheet:
    """Load a sheet. A merged cell fills its range, unless it is the only content of one row."""
    markup = workbook_markup.scan_sheet(name) if workbook_markup else None
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    height, width = np.add(sheet.end or (-1, -1), 1)
    limits.check_count("cells", height * width)
    grid = np.array(sheet.to_python(skip_empty_area=False), object).reshape(height, width)
    if markup:
        for row, column in markup.uncomputed_cells:  # a slice, as it may lie outside the grid
            grid[row : row + 1, column : column + 1] = UNCOMPUTED_FORMULA
        for address, days in markup.duration_days.items():
            grid[address] = timedelta(milliseconds=round(days * 86_400_000))
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if top < height and left < width and (top < bottom or (grid[top] != "").sum() > 1):
            grid[top : bottom + 1, left : right + 1] = grid[top, left]
    return Worksheet(grid, markup)


def _build_sheet(worksheet: Worksheet, header: Header) -> Sheet:
    """Return the columns below ``header``. A column merged with its left neighbour is dropped."""
    grid = worksheet.grid[header.row_index :]
    first_row = header.row_index + 2
    columns = []
    for index, name in enumerate(header.names):
        if index and (grid[:, index] == grid[:, index - 1]).all():
            continue
        cells = Cells.from_values(name, grid[1:, index], first_row=first_row)
        # Without markup, any column may be displayed as a percentage.
        markup = worksheet.markup
        if markup is None or markup.last_percent_rows.get(index, -1) > header.row_index:
            cells = replace(cells, stored_unit=FRACTION_UNIT)
        columns.append(cells)
    names = [cells.name for cells in columns]
    return Sheet(names, columns, first_row + np.arange(len(grid) - 1), header.notes)
