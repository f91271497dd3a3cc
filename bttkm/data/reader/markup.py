"""What calamine does not report about an .xlsx worksheet: its size, formulas and number formats."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from string import ascii_letters, digits
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

from bttkm.data.reader.options import SizeLimits

_BUILTIN_FORMATS = {
    **dict.fromkeys(["9", "10"], "0%"),
    **dict.fromkeys(["18", "19", "20", "21", "45", "47"], "h:mm"),
}
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
CHUNK_BYTES = 2**14
MAX_DURATION_DAYS = 366  # a larger value in a time format is a date whose day is not displayed


@dataclass
class SheetMarkup:
    """Properties of a worksheet's cells, each addressed as a zero-based (row, column).

    Attributes
    ----------
    uncomputed_cells : list
        The formulas with no stored value.
    last_percent_rows : dict
        For each column with a percentage format, the last row that has it.
    duration_days : dict
        The values outside [0, 1) that have a time-of-day format, which calamine wraps into a day.
    """

    uncomputed_cells: list[tuple[int, int]] = field(default_factory=list)
    last_percent_rows: dict[int, int] = field(default_factory=dict)
    duration_days: dict[tuple[int, int], float] = field(default_factory=dict)


class WorkbookMarkup:
    """The XML parts of an .xlsx archive. Raises `InputError` if it exceeds ``limits``."""

    def __init__(self, archive: zipfile.ZipFile, limits: SizeLimits) -> None:
        limits.check_count("workbook_bytes", sum(entry.file_size for entry in archive.infolist()))
        self._archive = archive
        self._limits = limits
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        self._workbook = self._parse_part("xl/workbook.xml")
        shared_strings = self._parse_part("xl/sharedstrings.xml")
        self._string_lengths = [sum(map(len, item.itertext())) for item in shared_strings]
        formats = self._read_number_formats()
        self._percent_styles = {style for style, code in formats.items() if "%" in code}
        self._time_styles = {
            style for style, code in formats.items() if ":" in code and not re.search("[dy]", code)
        }

    def scan_sheet(self, name: str) -> SheetMarkup:
        """Stream the worksheet ``name``, and raise `InputError` as soon as it exceeds a limit.

        calamine allocates the whole rectangle up to the farthest cell, and copies a shared string
        for each use, so both are counted here first.
        """
        markup = SheetMarkup()
        formula_cells = []
        has_nonzero_result = False
        width = 0
        text_bytes = 0
        special_styles = self._percent_styles | self._time_styles
        for row, cells in self._iter_rows(name):
            namespace = cells[0].tag.removesuffix("c")
            formula_tag = namespace + "f"
            value_tag = namespace + "v"
            column = -1
            for cell in cells:
                address = cell.get("r")  # a cell without one follows the previous cell
                column = _parse_column_letters(address.rstrip(digits)) if address else column + 1
                if not len(cell):
                    continue
                if column >= width:
                    width = column + 1
                cell_type = cell.get("t", "n")
                style = cell.get("s")
                has_formula = cell.find(formula_tag) is not None
                if not (has_formula or cell_type == "s" or style in special_styles):
                    continue
                value = cell.findtext(value_tag)
                if has_formula:
                    formula_cells.append((row, column))
                    has_nonzero_result |= value not in (None, "", "0")
                    if value is None or (value == "" and cell_type != "str"):
                        markup.uncomputed_cells.append((row, column))
                if style in self._percent_styles:
                    markup.last_percent_rows[column] = row
                if value and cell_type == "s":
                    text_bytes += self._string_lengths[int(value)]
                elif value and cell_type == "n" and style in self._time_styles:
                    days = float(value)
                    if abs(days) < MAX_DURATION_DAYS and not 0 <= days < 1:
                        markup.duration_days[row, column] = days
            self._limits.check_count("cells", (row + 1) * width)
            self._limits.check_count("bytes", text_bytes)
        # A program that computes nothing may store 0 for every formula, and request recalculation.
        requests_recalculation = self._workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        if requests_recalculation and not has_nonzero_result:
            markup.uncomputed_cells = formula_cells
        return markup

    def _parse_part(self, name: str) -> Element:
        """Return the root element of the part ``name``, or an empty element if it is absent."""
        if name not in self._members:
            return Element("absent")
        return fromstring(self._archive.read(self._members[name]))

    def _read_number_formats(self) -> dict[str, str]:
        """Return the lower-case number format of each style index, without its literal text."""
        styles = self._parse_part("xl/styles.xml")
        codes = _BUILTIN_FORMATS | {
            entry.attrib["numFmtId"]: entry.attrib["formatCode"]
            for entry in styles.iterfind("{*}numFmts/*")
        }
        return {
            str(index): _FORMAT_LITERAL.sub("", codes.get(style.get("numFmtId", ""), "")).lower()
            for index, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        }

    def _find_sheet_member(self, name: str) -> str:
        """Return the archive member of the sheet ``name``, from the workbook's relationships."""
        relationships = self._parse_part("xl/_rels/workbook.xml.rels")
        targets = {entry.get("Id"): entry.attrib["Target"] for entry in relationships}
        sheets = {sheet.get("name"): sheet for sheet in self._workbook.iterfind("{*}sheets/*")}
        (target,) = (targets[value] for key, value in sheets[name].items() if key.endswith("}id"))
        path = posixpath.normpath(posixpath.join("/xl", target)).lower().lstrip("/")
        return self._members.get(path) or self._members[target.lower()]

    def _iter_rows(self, name: str) -> Iterator[tuple[int, list[Element]]]:
        """Yield the index and the cell elements of each row that has a non-empty cell."""
        row_number = 0
        with self._archive.open(self._find_sheet_member(name)) as stream:
            for element in _iter_row_elements(stream):
                row_number = int(element.get("r", row_number + 1))
                last_cell = next((cell for cell in reversed(element) if len(cell)), None)
                if last_cell is not None:  # calamine goes by a cell's address, if it has one
                    cell_row = last_cell.get("r", "").lstrip(ascii_letters)
                    yield int(cell_row or row_number) - 1, list(element)


def _iter_row_elements(stream: IO[bytes]) -> Iterator[Element]:
    """Yield each row of a worksheet's XML, and keep no earlier row in memory.

    Unlike ``iterparse``, this runs no Python code for the elements inside a row.
    """
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    sheet_data = None
    while chunk := stream.read(CHUNK_BYTES):
        parser.feed(chunk)
        if sheet_data is None:
            sheet_data = document.find(".//{*}sheetData")
        if sheet_data is not None:
            yield from sheet_data[:-1]  # the last row may be incomplete
            del sheet_data[:-1]
    builder.end("document")
    parser.close()
    if sheet_data is not None:
        yield from sheet_data


@cache
def _parse_column_letters(letters: str) -> int:
    """Return the zero-based index of a column such as "A" or "XFD"."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
