"""Delimited text files. The header row determines the separator."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.patterns import TEXT, Integers, match_texts
from bttkm.data.reader.options import SizeLimits
from bttkm.data.reader.sheet import MAX_HEADER_ROW, Header, Sheet, find_header
from bttkm.data.reader.streams import open_decompressed, scan_stream
from bttkm.errors import InputError, Option

SEPARATORS = ",;\t|"
HEAD_CHARACTERS = 4_000_000  # the part of the file in which the header is searched for
BLOCK_ROWS = 500
SPLIT_BLOCK_CELLS = 200_000


def read_delimited(
    path: Path,
    required_names: list[str],
    encoding: str | None,
    preferred_separator: str,
    limits: SizeLimits,
) -> Sheet:
    """Read the table whose header has ``required_names``. ``preferred_separator`` wins a tie."""
    try:
        with open_decompressed(path) as stream:
            counts = scan_stream(stream, limits)
            encoding = encoding or json.detect_encoding(stream.read(4))  # UTF-8 without a BOM
            stream.seek(0)
            with io.TextIOWrapper(stream, encoding, newline="") as file:
                head = file.read(HEAD_CHARACTERS)
                lines = list(islice(io.StringIO(head, newline=""), 100 * MAX_HEADER_ROW))
                separator, header = _find_dialect(
                    lines, required_names, preferred_separator, limits
                )
                header.require_names(required_names)
                row_count = counts.row_count - header.row_index - 1
                limits.check_count("cells", row_count * len(header.names))
                file.seek(0)
                all_lines = _strip_padding(file, _find_padding(lines, separator, header))
                if counts.quote_count or separator == " ":
                    rows = _parse_rows(all_lines, head, separator, header, limits)
                else:
                    rows = _split_rows(all_lines, separator, header, limits)
    except UnicodeError:
        problem = f"{path} is not {encoding} text. "
        advice = "Save it as CSV UTF-8, or name its encoding, as in "
        raise InputError(problem, advice, Option("encoding", "cp1252"), ".") from None
    allows_row_names = separator != "," or head.startswith('"')  # as R writes a file
    return _build_sheet(rows, header, separator, allows_row_names)


def _find_dialect(
    lines: list[str], required_names: list[str], preferred_separator: str, limits: SizeLimits
) -> tuple[str, Header]:
    """Return the separator that gives the best header in ``lines``, and that header.

    A space is chosen only if it is strictly better, since names and titles contain spaces too.
    """
    headers = {}
    for separator in preferred_separator.strip() + SEPARATORS:
        rows = _parse_first_rows(_strip_padding(lines, ",;".replace(separator, "")), separator)
        headers[separator] = find_header(rows, required_names, limits)
    separator = max(headers, key=lambda candidate: headers[candidate].rank)
    header = headers[separator]

    # NumPy writes "#" before a header. A row with more words than the data rows is a title.
    rows = _parse_first_rows(_normalize_spaces(line.lstrip("#") for line in lines), " ")
    typical_width = max(multimode(len(row) for row in rows if row), default=0)
    narrow_rows = (row if len(row) <= typical_width else ["a title"] for row in rows)
    space_header = find_header(narrow_rows, required_names, limits)
    if not space_header.match_count:
        space_header = find_header(rows, required_names, limits)
    is_better = space_header.match_count > header.match_count or header.rank < (0, 2)
    has_separator = set(SEPARATORS).intersection(lines[space_header.row_index] if lines else "")
    if is_better and space_header.names and not has_separator:
        return " ", space_header
    return separator, header


def _parse_first_rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    """Return the rows that can be a header, up to any overlong field from a wrong separator."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows += islice(reader, MAX_HEADER_ROW)
    return rows


def _normalize_spaces(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines of a space-separated file, with tabs as spaces and no outer spaces."""
    return (line.replace("\t", " ").strip() + "\n" for line in lines)


def _find_padding(lines: list[str], separator: str, header: Header) -> str:
    """Return the other separator with which the lines are padded, or "".

    A spreadsheet that opens a semicolon file as comma-separated saves it with trailing commas, and
    the reverse. The padding is recognised after the header, or after a row's final separator.
    """
    rows = _parse_first_rows(lines, separator)[header.row_index :]
    for character in ",;".replace(separator, "") if separator != " " else "":
        last_fields = [row[-1].strip() for row in rows if row]
        if last_fields and last_fields[0].endswith(character):
            return character
        is_unnamed = [len(row) > len(header.names) or not header.names[-1] for row in rows if row]
        for field, is_outside in zip(last_fields, is_unnamed, strict=True):
            if is_outside and set(field) == {character}:
                return character
    return ""


def _strip_padding(lines: Iterable[str], padding: str) -> Iterable[str]:
    """Remove the characters in ``padding`` from the end of each line."""
    if not padding:
        return lines
    return (line.rstrip("\r\n").rstrip(padding) + "\n" for line in lines)


def _parse_rows(
    lines: Iterable[str], head: str, separator: str, header: Header, limits: SizeLimits
) -> pa.LargeListArray:
    """Return the rows below ``header`` as an Arrow array with one list of fields for each."""
    # A field keeps its leading spaces, unless they align columns or precede a quotation mark.
    has_space_before_quote = re.search(rf'[{separator}] +"[^"{separator}\r\n]', head) is not None
    reader = csv.reader(
        _normalize_spaces(lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=separator == " " or has_space_before_quote,
        strict=True,
    )
    rows = islice(reader, header.row_index + 1, None)
    blocks = [pa.array([], pa.large_list(TEXT))]
    row_count = 0
    try:
        while block := list(islice(rows, BLOCK_ROWS)):
            row_count += len(block)  # an unpaired quotation mark hides rows from scan_stream
            limits.check_count("cells", row_count * len(header.names))
            blocks.append(pa.array(block, blocks[0].type))
    except csv.Error as error:
        raise InputError(
            "The file has a misplaced quotation mark, or an overlong cell, at or before line "
            f"{reader.line_num} ({error})."
        ) from None
    return pa.concat_arrays(blocks)


def _split_rows(
    lines: Iterable[str], separator: str, header: Header, limits: SizeLimits
) -> pa.LargeListArray:
    """Return `_parse_rows` for a file with no quotation marks, split by Arrow for speed."""
    lines = islice(lines, header.row_index + 1, None)
    empty_row = pa.scalar([], pa.large_list(TEXT))
    blocks = [pa.array([], empty_row.type)]
    row_count = 0
    while block := list(islice(lines, 1 + SPLIT_BLOCK_CELLS // len(header.names))):
        row_count += len(block)  # mixed line endings hide rows from scan_stream
        limits.check_count("cells", row_count * len(header.names))
        texts = pc.ascii_rtrim(pa.array(block, TEXT), "\r\n")
        rows = pc.split_pattern(texts, separator).cast(empty_row.type)
        blocks.append(pc.if_else(pc.equal(texts, ""), empty_row, rows))
    return pa.concat_arrays(blocks)


def _build_sheet(
    rows: pa.LargeListArray, header: Header, separator: str, allows_row_names: bool
) -> Sheet:
    """Transpose ``rows`` into columns. The fields that a short row omits are missing values."""
    names = list(header.names)
    offsets = rows.offsets.to_numpy()
    field_counts = np.diff(offsets)
    first_row = header.row_index + 2

    def extract_column(index: int) -> pa.Array:
        return rows.values.take(pa.array(offsets[:-1] + index, mask=field_counts <= index))

    overlong_rows = _find_overlong_rows(rows, field_counts, len(names))
    if len(overlong_rows):
        # R starts each row with a unique row name, for which the header has no field.
        has_extra_field = allows_row_names and set(field_counts) - {0} == {len(names) + 1}
        distinct_count = pc.count_distinct(extract_column(0)).as_py()
        if not has_extra_field or distinct_count < np.count_nonzero(field_counts):
            row = overlong_rows[0]
            raise InputError(
                f"Row {first_row + row} has {field_counts[row]} cells, but the header in row "
                f"{first_row - 1} has {len(names)}. Name every column, and put quotes around a "
                f"cell that holds {separator!r}."
            )
        names.insert(0, "")
    columns = [
        Cells.from_values(name, extract_column(index), first_row=first_row)
        for index, name in enumerate(names)
    ]
    row_numbers = first_row + np.arange(len(rows))
    return Sheet(names, columns, row_numbers, header.notes, separator, field_counts)


def _find_overlong_rows(rows: pa.LargeListArray, field_counts: Integers, width: int) -> Integers:
    """Return the indices of the rows with a non-blank field beyond the first ``width``."""
    long_rows = np.flatnonzero(field_counts > width)
    extra_fields = pc.list_slice(rows.take(long_rows), width)
    is_filled = ~match_texts(extra_fields.flatten(), r"\s*")
    return long_rows[pc.list_parent_indices(extra_fields).to_numpy()[is_filled]]
