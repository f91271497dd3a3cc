"""Whole text files: their layout, compression, size limits and target."""

import zipfile

import pytest
from table_files import join_lines, make_houses, write_text

from bttkm.data import read_training_table
from bttkm.data.reader.new_rows import read_new_rows
from bttkm.data.reader.options import SizeLimits
from bttkm.errors import InputError

HOUSES = make_houses()
CLEAN = HOUSES.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()
TOTALS = f"{HOUSES.area.sum():.1f},,,{HOUSES.price.sum():.2f}"


def assert_is_houses(X, y=None):
    assert [name.lower() for name in X] == ["area", "town", "sold"]
    for name in X:
        assert X[name].tolist() == HOUSES[name.lower()].tolist()
    assert y is None or y.tolist() == HOUSES.price.tolist()


EQUIVALENT_FILES = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": join_lines(
        *(
            f"  {row}".replace(",", "   ")
            for row in HOUSES.to_csv(index=False, quoting=2).splitlines()
        )
    ),
    "R's row names": HOUSES.to_csv(sep="\t", index_label=False),
    "R's row names, with commas": HOUSES.to_csv(index_label=False, quoting=2),
    "decimal commas": HOUSES.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "spaces and quotes": HOUSES.to_csv(index=False, quoting=1).replace(",", ", "),
    "stray spaces": CLEAN.replace(",", " ,").replace("n H", "n\u00a0 H"),
    "split accents": CLEAN.replace("ü", "u\u0308"),
    "capitals": join_lines(HEADER.upper(), *ROWS),
    "one label in capitals": CLEAN.replace("Delft", "DELFT", 1),
    "title": join_lines("Sales; all towns", "Target,price", "", ",,,Price", HEADER, *ROWS),
    "empty rows": join_lines(HEADER, ROWS[0], "", " ", ",,,", *ROWS[1:], ",,,", ""),
    "empty columns": join_lines(*(f",{row}," for row in [HEADER, *ROWS])),
    "separator after the data only": join_lines(HEADER, *(row + "," for row in ROWS)),
    "index": HOUSES.to_csv(),
    "repeated header": join_lines(HEADER, *ROWS[:9], HEADER, *ROWS[9:]),
    "total": join_lines(HEADER, *ROWS, f"Total,,,{HOUSES.price.sum()}", "Average,,,5"),
    "average": join_lines(HEADER, *ROWS, f",Average,,{HOUSES.price.mean():.0f}"),
    "total with no label": join_lines(HEADER, *ROWS, TOTALS),
    "subtotal": join_lines(
        HEADER, *ROWS[:9], f",Delft total,,{HOUSES.price[:9].sum():.2f}", *ROWS[9:]
    ),
    "total above the data": join_lines(HEADER, f",Total,,{HOUSES.price.sum():.2f}", *ROWS),
    "trailing semicolons": join_lines(HEADER + ";;", *(row + ";" for row in ROWS)),
    "trailing commas": join_lines(*(row.replace(",", "\t") + ",," for row in [HEADER, *ROWS])),
    "commas after the last separator": join_lines(
        *(row.replace(",", "|") + "|" + "," * (k % 3) for k, row in enumerate([HEADER, *ROWS]))
    ),
    "omitted empty cells": join_lines(HEADER + ",remark", ROWS[0] + ",", *ROWS[1:]),
    "SQL output": join_lines(HEADER, "----,----,----,-----", *ROWS, "", "(40 rows affected)"),
    "psql output": join_lines(HEADER, "---+---+---+---", *ROWS, "(40 rows)").replace(",", " | "),
    "Markdown": HOUSES.astype(str).to_markdown(index=False, disable_numparse=True),
    "footnotes": join_lines(HEADER, *ROWS, ",,,", "Source,,,", "Prices include tax"),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_file_gives_same_table(tmp_path, name):
    schema = read_training_table(write_text(tmp_path, CLEAN), "price").schema
    path = write_text(tmp_path, EQUIVALENT_FILES[name])
    table = read_training_table(path, "price")
    assert_is_houses(table.X, table.y)
    assert_is_houses(read_new_rows(path, schema).X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (join_lines(*ROWS), "needs a header"),
        (join_lines("red,big", "red,small", "blue,big"), "needs a header"),
        (join_lines("red,big", "blue,small"), "needs a header"),
        (join_lines("1.5,free", "2.5,price", "3.5,price", "4.5,free"), "needs a header"),
        (join_lines("lot area price", "1 2.5", "2 3.5"), "Row 2 has 2 cells, but the header has 3"),
        (join_lines("a  price  b ", "1  2.5  3 ", "2       4 "), "Row 3 has 2 cells"),
        (join_lines("a,price", "1,2,5", "2,3,5"), "Row 2 has 3 cells"),
        (CLEAN.replace("price", "prices"), "no column 'price'. Did you mean 'prices'"),
        (CLEAN.replace("town", "area"), "2 columns are called 'area'"),
        (CLEAN.replace("town", "price"), "2 columns are called 'price'"),
        (
            join_lines(HEADER, "m2,,,EUR", *ROWS),
            "Row 2 has 'm2', 'EUR' where the next row has numbers",
        ),
        (join_lines(HEADER, ROWS[0], ROWS[1] + ",5", *ROWS[2:]), "Row 3 has 5 cells"),
        (CLEAN.replace("Delft", '"Delft', 1), "quotation mark"),
        (join_lines("a,price", "1,", "2,n/a"), "has no values"),
        (join_lines("a,price", "1,x", "2,x"), "is always 'x'"),
        (join_lines("a,price", "1,2024-01-02", "2,2024-01-03"), "holds dates"),
        (join_lines("price", "1.5", "2.5"), "no input to learn from"),
    ],
    ids=lambda text: text[-25:],
)
def test_rejects_malformed_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_training_table(write_text(tmp_path, text), "price")


@pytest.mark.parametrize(
    "head", ["# x y", "#x y", "# y is the target\nx y", "Runs of y today\nx   y", "# v2\n# x y"]
)
def test_reads_space_separated_file_with_comments(tmp_path, head):
    table = read_training_table(
        write_text(tmp_path, join_lines(head, "1 2.5", "3\t4.5", "5 6.5 ")), "y"
    )
    assert (table.X.to_dict("list"), table.y.tolist()) == ({"x": [1, 3, 5]}, [2.5, 4.5, 6.5])


@pytest.mark.parametrize(("head", "target"), [("# y,x", "y"), ("0,1", "0")])
def test_reads_numpy_and_pandas_headers(tmp_path, head, target):
    path = write_text(tmp_path, join_lines(head, "0,2", "3,1", "5,7"))
    assert read_training_table(path, target).y.tolist() == [0, 3, 5]


def test_reports_skipped_rows(tmp_path):
    text = join_lines(
        "Sales", HEADER, "1,Delft,2023-01-01,", "2,Delft,2023-01-01,NA", *ROWS, "Sum,,,1"
    )
    table = read_training_table(write_text(tmp_path, text), "price")
    assert_is_houses(table.X, table.y)
    assert table.notes == [
        "Skipped 1 row above the header.",
        "Skipped 1 summary row (row 45).",
        "Left out 2 rows (rows 3, 4) with no value for the target.",
    ]


def test_keeps_rows_with_labels_that_resemble_totals(tmp_path):
    text = join_lines("q,a,y", "Good,1,5", "Average,,6", "Total,3,7", "Total,1,9", "Average,2,8")
    assert read_training_table(write_text(tmp_path, text), "y").y.tolist() == [5, 6, 7, 9, 8]
    text = join_lines("name,a,y", "Ann,1,5", "Total,,6", "Bo,3,7", "Total Gas,,9", "Max,,8")
    assert read_training_table(write_text(tmp_path, text), "y").y.tolist() == [5, 6, 7, 9, 8]


def test_keeps_first_row_of_dashes_that_mark_missing_values(tmp_path):
    schema = read_training_table(write_text(tmp_path, "x,y\n1.5,2.5\n2.5,4\n3.5,1\n"), "y").schema
    X = read_new_rows(write_text(tmp_path, "x\n---\n2\n---\n"), schema).X
    assert X["x"].isna().tolist() == [True, False, True]


def test_requires_encoding_option_outside_utf8(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(InputError, match="encoding='cp1252'"):
        read_training_table(path, "price")
    assert_is_houses(read_training_table(path, "price", encoding="cp1252").X)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_byte_order_mark_selects_encoding(tmp_path, encoding):
    (tmp_path / "table.txt").write_bytes(CLEAN.replace(",", "\t").encode(encoding))
    assert_is_houses(read_training_table(tmp_path / "table.txt", "price").X)


def test_byte_limit_applies_after_decompression(tmp_path):
    HOUSES.to_csv(path := tmp_path / "table.csv.gz")
    with pytest.raises(InputError, match="too large"):
        read_training_table(path, "price", limits=SizeLimits(bytes=path.stat().st_size + 1))


def test_infers_classification_from_class_name(tmp_path):
    path = write_text(tmp_path, join_lines("x,class", *["1,0", "2,1", "5,2"] * 5))
    assert read_training_table(path, "class").task == "classification"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "not an Excel workbook"),
        ("a.parquet", "not a Parquet"),
        ("a.feather", "Save the"),
        ("a.html", "Save the"),
        ("a.json", "not valid JSON in line 1"),
        ("a.csv.gz", "cannot be read"),
        ("a.zip", "cannot be read"),
    ],
)
def test_rejects_wrong_file_format(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_training_table(write_text(tmp_path, CLEAN, name), "price")


@pytest.mark.parametrize("limit", ["bytes", "cells", "columns"])
def test_rejects_table_beyond_limit(tmp_path, limit):
    HOUSES.to_parquet(tmp_path / "table.parquet")
    for path in (write_text(tmp_path, CLEAN), tmp_path / "table.parquet"):
        with pytest.raises(InputError, match="the limit is 3 "):
            read_training_table(path, "price", limits=SizeLimits(**{limit: 3}))


@pytest.mark.parametrize(
    ("cells", "task", "y"),
    [
        ("0 1", "classification", [0, 1]),
        ("-1 1.0", "classification", [-1, 1]),
        ("0 1 2 3 4 5 6 7 8 9", "regression", list(range(10))),
        ("1 2 3 4 5", "regression", [1, 2, 3, 4, 5]),
        ("yes no unknown", "classification", ["yes", "no", "unknown"]),
        ("0 1 unknown NA", "classification", ["0", "1", "unknown"]),
        ("1.5 2.5 3.5 unknown", "regression", [1.5, 2.5, 3.5]),
        ("true false None -", "classification", ["true", "false", "None"]),
        ("$5 $- - $(2) $7 NA", "regression", [5, 0, 0, -2, 7]),
        ("3 4 8", "regression", [3, 4, 8]),
        ("7", "regression", [7]),
        ("0 12,5 13,5", "regression", [0, 12.5, 13.5]),
        ("None Mild NA ?", "classification", ["None", "Mild", "NA"]),
        ("yes NA no Yes yes", "classification", ["yes", "no", "yes", "yes"]),
        ("<=50K >50K <=50K >50K >50K.", "classification", ["<=50K", ">50K"] * 2 + [">50K"]),
        ("01 02 10", "classification", ["01", "02", "10"]),
    ],
)
def test_infers_task_from_target(tmp_path, cells, task, y):
    text = join_lines("x;y", *(f"{i % 7};{cell}" for i, cell in enumerate(cells.split() * 6)))
    table = read_training_table(write_text(tmp_path, text), "y")
    assert (table.task, table.y.tolist()) == (task, y * 6)


def test_reports_word_in_numeric_target(tmp_path):
    path = write_text(tmp_path, join_lines("x,y", *["1,1", "2,2", "5,3", "7,pending"] * 5))
    assert "since it has 'pending' in row 5" in read_training_table(path, "y").notes[0]
    assert read_training_table(path, "y", missing=["pending"]).task == "regression"


def test_unknown_is_a_class_in_classification(tmp_path):
    path = write_text(tmp_path, join_lines("x,y", *["1,1", "2,2", "5,3", "7,unknown"] * 5))
    assert len(read_training_table(path, "y").y) == 15
    assert len(read_training_table(path, "y", "classification").y) == 20


def test_task_option_overrides_inference(tmp_path):
    path = write_text(tmp_path, join_lines("x,y", *["1,0", "2,1"] * 5))
    assert read_training_table(path, "y", "regression").y.tolist() == [0.0, 1.0] * 5


def test_reads_omitted_trailing_cells_as_missing(tmp_path):
    text = join_lines("y,a,b", "1.5,2,3", "2.5,4", "4.5")
    table = read_training_table(write_text(tmp_path, text), "y")
    assert table.X.fillna(-1).to_dict("list") == {"a": [2, 4, -1], "b": [3, -1, -1]}
    assert "2 short rows (rows 3, 4)" in table.notes[0]


def test_keeps_trailing_comma_of_a_label(tmp_path):
    text = join_lines("y;token", *["1.5;,", "2.5;and,", "4.5;and"] * 2)
    assert read_training_table(write_text(tmp_path, text), "y").X.token[:2].tolist() == [
        ",",
        "and,",
    ]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_checks_cell_limit_before_parsing(tmp_path, line_ending):
    text = line_ending.join(["a,y", '"1"x,2', *["1,2"] * 2000])  # row 2 fails to parse
    with pytest.raises(InputError, match="the limit is 3,000 cells"):
        read_training_table(write_text(tmp_path, text), "y", limits=SizeLimits(cells=3000))


def test_quoted_line_breaks_do_not_count_as_rows(tmp_path):
    text = join_lines("a,y", *['"one\ntwo\nthree",1', "four,2.5", "four,4"] * 10)
    assert (
        len(read_training_table(write_text(tmp_path, text), "y", limits=SizeLimits(cells=60)).y)
        == 30
    )


def write_archive(path, member_names):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in member_names:
            archive.writestr(name, CLEAN)
    return path


def test_ignores_macos_metadata_in_zip(tmp_path):
    names = ["data/", "data/a.csv", "data/.DS_Store", "__MACOSX/data/._a.csv"]
    assert_is_houses(read_training_table(write_archive(tmp_path / "a.zip", names), "price").X)
    with pytest.raises(InputError, match="holds 'a.csv', 'b.csv'"):
        read_training_table(write_archive(tmp_path / "b.zip", ["a.csv", "b.csv"]), "price")


def test_corrupt_zip_raises_input_error_or_reads_correctly(tmp_path):
    path = write_archive(tmp_path / "a.zip", ["a.csv"])
    content = path.read_bytes()
    error_count = 0
    for offset in [*range(0, 40, 2), *range(len(content) - 73, len(content))]:
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0xE1]) + content[offset + 1 :])
        try:
            assert_is_houses(read_training_table(path, "price").X)
        except InputError:
            error_count += 1
    assert error_count > 30
