"""Excel workbooks."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from table_files import read_test_column

from bttkm.data import read_training_table
from bttkm.data.reader.new_rows import read_new_rows
from bttkm.data.reader.options import SizeLimits
from bttkm.errors import InputError

ROWS = [["x", "y"], [1.5, 10.5], [2.5, 20.5], [4, 40.5]]


def make_workbook(rows=ROWS, **more_sheets):
    book = openpyxl.Workbook()
    for title, content in {"Sheet": rows, **more_sheets}.items():
        sheet = book[title] if title in book else book.create_sheet(title)
        for row in content:
            sheet.append(row)
    return book


@pytest.fixture
def write_workbook(tmp_path):
    def write_file(book, *changes):
        """Write the workbook, with each (pattern, replacement) applied to its XML."""
        book.save(tmp_path / "plain.xlsx")
        path = tmp_path / "table.XLSX"
        with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(path, "w") as out:
            for name in plain.namelist():
                xml = plain.read(name).decode()
                for pattern, replacement in changes:
                    xml = re.sub(pattern, replacement, xml)
                out.writestr(name, xml)
        return path

    return write_file


def test_selects_sheet_by_header(write_workbook):
    book = make_workbook(
        [["Notes"], ["y"]], Sales=[["Title"], [], *([None, *row] for row in ROWS)], Blank=[]
    )
    assert read_training_table(write_workbook(book), "y").X.x.tolist() == [1.5, 2.5, 4]
    path = write_workbook(make_workbook(More=ROWS[:3]))
    with pytest.raises(InputError, match="'Sheet', 'More' all have such a table"):
        read_training_table(path, "y")
    assert len(read_training_table(path, "y", sheet="more").y) == 2


def test_reads_hidden_sheet_only_by_name(write_workbook):
    book = make_workbook(Old=[["a", "b", "c", "x", "y"], [1, 2, 3, 4, 5]])
    book["Old"].sheet_state = "hidden"
    assert len(read_training_table(write_workbook(book), "y").y) == 3
    assert len(read_training_table(write_workbook(book), "y", sheet="Old").y) == 1
    with pytest.raises(InputError, match="only if you name it: 'Old'"):
        read_training_table(write_workbook(book), "c")


def test_detects_workbook_format_from_content(write_workbook, tmp_path):
    path = write_workbook(make_workbook()).rename(tmp_path / "table.xls")
    assert read_training_table(path, "y").X.x.tolist() == [1.5, 2.5, 4]


def test_reads_merged_header(write_workbook):
    rows = [["x", None, "size", None, "y"], [None, None, "w", "h"]]
    book = make_workbook([*rows, [1, None, 2, 3, 4.5], [5, None, 6, 7, 8.5]])
    for cells in ("A1:B2", "C1:D1", "E1:E2", "A3:B3", "A4:B4"):
        book.active.merge_cells(cells)
    X = read_training_table(write_workbook(book), "y").X
    assert X.to_dict("list") == {"x": [1, 5], "w": [2, 6], "h": [3, 7]}


def test_stored_number_ignores_decimal_comma_of_text(write_workbook):
    book = make_workbook(
        [["a", "b", "y"], [1.234, "1,5", 3.5], [2.345, "1.234", 4.5], [3, 1.234, 9]]
    )
    X = read_training_table(write_workbook(book), "y").X
    assert X.to_numpy().T.tolist() == [[1.234, 2.345, 3], [1.5, 1234, 1.234]]


def test_merged_cell_fills_its_range(write_workbook):
    rows = [
        ["y"],
        ["town", "a", "b", "y"],
        ["Ede", 1, 2, 3.5],
        [None, 5, None, 4],
        ["Goes", 7, 8, 9],
    ]
    book = make_workbook([*rows, ["Source: the land registry"]])
    for cells in ("A1:D1", "A3:A4", "B4:C4", "A6:D6"):
        book.active.merge_cells(cells)
    X = read_training_table(write_workbook(book), "y").X
    assert X.to_dict("list") == {"town": ["Ede", "Ede", "Goes"], "a": [1, 5, 7], "b": [2, 5, 8]}


@pytest.mark.parametrize("style", ["0%", "0.0 %"])
def test_reads_percent_cell_as_fraction(tmp_path, write_workbook, style):
    from_text = read_test_column(tmp_path, ["48%", "17%"]).schema
    book = make_workbook([["x", "z", "y"], [0.15, 1, 2.5], [1.2, 2, 3.5]])
    with pytest.raises(InputError, match="fitted on numbers in '%'"):
        read_new_rows(write_workbook(book), from_text)
    book.active["A2"].number_format = '0" %"'  # shows 15 as 15 %
    with pytest.raises(InputError, match="fitted on numbers in '%'"):
        read_new_rows(write_workbook(book), from_text)
    book.active["A2"].number_format = book.active["A3"].number_format = style
    assert read_new_rows(write_workbook(book), from_text).X.x.tolist() == [0.15, 1.2]
    from_book = read_training_table(write_workbook(book), "y").schema
    assert from_book.encode([["15%", 1]])[0, 0] == from_book.encode([["0.15", 1]])[0, 0] == 0.15


def test_rejects_uncomputed_formula_in_used_column(write_workbook):
    book = make_workbook(
        [["x", "twice", "y"], [1, 2, 3.5], [2, "=2*A3", 5], ["Total", "", "=SUM(C2:C3)"]]
    )
    with pytest.raises(InputError, match="'twice' has a formula with no stored value in row 3"):
        read_training_table(write_workbook(book), "y")
    assert list(read_training_table(write_workbook(book), "y", kinds={"twice": "ignore"}).X) == [
        "x"
    ]
    computed = write_workbook(book, (r"<v ?/>|<v></v>", "<v>4</v>"))
    assert read_training_table(computed, "y").X.twice.tolist() == [2, 4]


@pytest.mark.parametrize(
    "change",
    [
        (r"<v ?/>|<v></v>", "<v>0</v>"),
        (r"><f>(.*?)</f>(<v ?/>|<v></v>)", r' t="str"><f>\1</f>'),
        (r"<f>|</c>", r"\n  \g<0>"),
        (r'<c r="\w+"', "<c"),
    ],
    ids=["0 for all", "typed as text", "indented", "cells with no address"],
)
def test_rejects_uncomputed_formulas_of_other_writers(write_workbook, change):
    book = make_workbook([["x", "twice", "y"], [1, "=2*A2", 3.5], [2, "=2*A3", 5]])
    with pytest.raises(InputError, match="formula with no stored value"):
        read_training_table(write_workbook(book, change), "y")


@pytest.mark.parametrize("row_number", [2, 700, 1501])
def test_finds_uncomputed_formula_in_any_chunk_of_long_sheet(write_workbook, row_number):
    book = make_workbook([["x", "y"], *([index / 7, index % 9] for index in range(1500))])
    book.active[f"A{row_number}"] = "=1+1"
    with pytest.raises(InputError, match=f"no stored value in row {row_number}\\."):
        read_training_table(write_workbook(book), "y")


def test_keeps_computed_zero(write_workbook):
    book = make_workbook([["x", "less", "y"], [1, "=A2-1", 3.5], [2, "=A3-2", 5]])
    path = write_workbook(book, (r"<v ?/>|<v></v>", "<v>0</v>"), (' fullCalcOnLoad="1"', ""))
    assert read_training_table(path, "y").X.less.tolist() == [0, 0]


@pytest.mark.parametrize(
    "changes",
    [
        [(r"<fill>.*?</fill>", "<fill/>")],
        [
            ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
            (
                "schemas.openxmlformats.org/officeDocument/2006",
                "purl.oclc.org/ooxml/officeDocument",
            ),
        ],
    ],
    ids=["an empty fill", "Strict Open XML"],
)
def test_reads_workbooks_of_other_writers(write_workbook, changes):
    table = read_training_table(write_workbook(make_workbook(), *changes), "y")
    assert (table.X.x.tolist(), table.y.tolist()) == ([1.5, 2.5, 4], [10.5, 20.5, 40.5])


def test_reads_errors_dates_and_times(write_workbook):
    rows = [["x", "end", "at", "y"], [1, datetime.date(9999, 12, 31), datetime.time(7, 30), 1.5]]
    rows += [["#N/A", datetime.datetime(2024, 1, 2, 3, 4), datetime.timedelta(hours=26), 2.5]]
    X = read_training_table(write_workbook(make_workbook(rows), ("#N/A", "#SPILL!")), "y").X
    np.testing.assert_array_equal(X[["x", "at"]], [[1, 7.5], [np.nan, 26]])
    np.testing.assert_array_equal(X.end, np.array(["9999-12-31", "2024-01-02T03:04"], "M8[us]"))


def test_checks_cell_limit_before_allocation(write_workbook):
    book = make_workbook()
    book.active["XFD1000000"] = "stray"
    with pytest.raises(InputError, match="too large"):
        read_training_table(write_workbook(book), "y")


def test_byte_limit_counts_each_use_of_shared_string(write_workbook):
    path = write_workbook(
        make_workbook([["t", "y"], *[["a", 1]] * 50]),
        ('t="inlineStr"><is><t>a</t></is>', 't="s"><v>0</v>'),
    )
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/sharedStrings.xml"] = "<sst>" + f"<si><t>{'a' * 1000}</t></si>" * 3 + "</sst>"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="too large"):
        read_training_table(path, "y", limits=SizeLimits(bytes=40_000))


def test_chart_sheet_does_not_shadow_worksheet(write_workbook):
    book = make_workbook([["x", "y"], [1, 3.5], ["=A2+1", 5]])
    chart = BarChart()
    chart.add_data(Reference(book.active, min_col=2, min_row=2, max_row=3))
    book.create_chartsheet("Chart", 0).add_chart(chart)
    with pytest.raises(InputError, match="formula with no stored value in row 3"):
        read_training_table(write_workbook(book), "y")
    book["Sheet"]["A3"] = 2
    table = read_training_table(write_workbook(book), "y")
    assert table.X.x.tolist() == [1, 2]
    assert table.notes == []


@pytest.mark.parametrize("number_format", ["[h]:mm", "h:mm", "hh:mm:ss;@"])
def test_negative_duration_keeps_its_sign(write_workbook, number_format):
    book = make_workbook([["x", "y"], [-0.25, 1.5], [0.5, 2.5], [-1.25, 4], [1.25, 5]])
    for cell in book.active["A"][1:]:
        cell.number_format = number_format
    assert read_training_table(write_workbook(book), "y").X.x.tolist() == [-6, 12, -30, 30]
