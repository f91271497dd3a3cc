"""Selection of a sheet's data rows, without empty rows, repeated headers, totals or footnotes."""

import numpy as np

from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.patterns import Integers, Mask
from bttkm.data.reader.sheet import HEADER_ADVICE, Sheet, format_rows
from bttkm.data.reader.totals import MAX_TRAILING_ROWS, find_summary_rows, is_number_or_date
from bttkm.errors import InputError
from bttkm.text import format_count, format_list

# The last line of a database client's output, such as "(90 rows affected)" or "90 rows selected."
_ROW_COUNT_PATTERN = r"\(?\d+ (rows?|records?)\b.*"


def select_records(sheet: Sheet) -> Sheet:
    """Return the data rows of ``sheet``, and add a note for each type of row that is skipped."""
    is_filled = np.array([~cells.find_rows("") for cells in sheet.columns])
    is_nonempty = is_filled.any(axis=0)
    is_inside = np.arange(len(is_nonempty)) <= np.flatnonzero(is_nonempty).max(initial=-1)
    field_counts = sheet.field_counts
    if field_counts is None:
        field_counts = np.where(is_nonempty, len(sheet.names), 0)
    if len(sheet.columns) == 1:  # an empty row is then a missing value
        is_nonempty = is_inside | (field_counts > 0)

    named_indices = np.flatnonzero(sheet.names)
    columns = [sheet.columns[index] for index in named_indices]
    is_filled = is_filled[named_indices]
    is_short = field_counts <= named_indices[-1]
    is_header = _find_repeated_headers(columns)
    is_record = is_nonempty & ~is_header
    is_underline = _find_header_underline(columns, is_record)
    is_record &= ~is_underline
    is_footnote = _find_footnotes(columns, is_filled, is_record, is_short)
    is_record &= ~is_footnote
    is_summary = find_summary_rows(columns, is_filled, is_record)
    is_record &= ~is_summary
    if is_record.any():
        _reject_unit_row(columns, np.flatnonzero(is_record)[:2])

    for noun, mask in {
        "empty row": is_inside & ~is_nonempty,
        "repeated header": is_header,
        "header underline": is_underline,
        "summary row": is_summary,
        "footnote": is_footnote,
    }.items():
        if mask.any():
            sheet.notes.append(f"Skipped {format_rows(sheet.row_numbers[mask], noun)}.")
    short_rows = np.flatnonzero(is_short & is_record)
    if len(sheet.columns) > 1 and len(short_rows):
        if sheet.separator == " ":  # any of the fields may be the absent one
            raise InputError(
                f"Row {sheet.row_numbers[short_rows[0]]} has "
                f"{format_count(field_counts[short_rows[0]], 'cell')}, but the header has "
                f"{named_indices[-1] + 1}. Between spaces, write NA for a missing value."
            )
        description = format_rows(sheet.row_numbers[short_rows], "short row")
        sheet.notes.append(f"Read the omitted last cells of {description} as missing values.")
    return sheet.select_rows(is_record)


def _find_repeated_headers(columns: list[Cells]) -> Mask:
    """Return a mask of the rows that equal the header.

    Raise `InputError` if the header is itself a data row: each name is a number or occurs among
    its column's values, as when the target "y" is a value of a column of y and n.
    """
    names = [cells.name for cells in columns]
    equals_name = np.array([cells.find_rows(cells.name) for cells in columns])
    is_header = np.asarray(equals_name.all(axis=0))
    is_value = (equals_name & ~is_header).any(axis=1)
    name_cells = Cells.from_values("", np.array(names, object))
    first_number = 1 if names[0] == "1" else 0
    is_numbered = names == [str(first_number + index) for index in range(len(names))]
    is_number = name_cells.is_number[name_cells.codes]
    if is_value.any() and not is_numbered and (is_value | is_number).all():
        raise InputError(f"The row with {format_list(names, 3)} is data, so {HEADER_ADVICE}")
    return is_header


def _find_header_underline(columns: list[Cells], is_record: Mask) -> Mask:
    """Return a mask of the first record, if it underlines the header as in SQL output or Markdown.

    A run of dashes that occurs again in its column is a missing value instead.
    """
    is_underline = np.zeros_like(is_record)
    for row in np.flatnonzero(is_record)[:1].tolist():
        filled_columns = [cells for cells in columns if cells.get_text(row)]
        is_underline[row] = any("---" in cells.get_text(row) for cells in filled_columns) and all(
            set(cells.get_text(row)) <= set("-+: ") and cells.counts[cells.codes[row]] == 1
            for cells in filled_columns
        )
    return is_underline


def _reject_unit_row(columns: list[Cells], first_rows: Integers) -> None:
    """Raise `InputError` if the first row has only unique words, some of them above numbers."""
    row = first_rows[0]
    units = []
    for cells in columns:
        if not cells[[row]].is_present[0]:
            continue
        if cells.counts[cells.codes[row]] > 1 or is_number_or_date(cells, row):
            return
        if is_number_or_date(cells, first_rows[-1]) and cells.match_pattern(r".*\d.*").mean() > 0.5:
            units.append(cells.get_text(row))
    if units:
        raise InputError(
            f"Row {columns[0].row_numbers[row]} has {format_list(units)} where the next row has "
            "numbers. If it holds units or a second line of names, delete it; if not, correct it."
        )


def _find_footnotes(columns: list[Cells], is_filled: Mask, is_record: Mask, is_short: Mask) -> Mask:
    """Return a mask of the last rows that hold only a unique text in the first column.

    They start at a row that is short, follows an empty row, or holds a sentence.
    """
    is_footnote = np.zeros_like(is_record)
    if len(columns) == 1:
        return is_footnote
    cells = columns[0]
    candidate_rows = []
    for row in np.flatnonzero(is_record)[1:][::-1][:MAX_TRAILING_ROWS].tolist():
        has_one_cell = is_filled[0, row] and not is_filled[1:, row].any()
        if not has_one_cell or cells.counts[cells.codes[row]] > 1:
            break
        if is_number_or_date(cells, row) and not cells[[row]].match_pattern(_ROW_COUNT_PATTERN)[0]:
            break
        candidate_rows.append(row)
        text = cells.get_text(row)
        is_sentence = text.count(" ") >= 4 or ": " in text
        if is_short[row] or not is_record[row - 1] or is_sentence:
            is_footnote[candidate_rows] = True
    return is_footnote
