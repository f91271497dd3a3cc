"""Numbers that mark a missing value in a file, and valid numbers that resemble them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from table_files import read_columns, write_text

from bttkm.data.reader.new_rows import read_new_rows
from bttkm.data.schema import Schema

A, B, Y = np.random.default_rng(0).uniform(1, 30, (3, 60)).round(1)


def replace_rows(numbers, rows, value):
    numbers = np.array(numbers, float)
    numbers[rows] = value
    return numbers


@pytest.mark.parametrize("code", [-999, -9999, -99.9, -999.25, 999, 999.9, 9999, 999999])
def test_conventional_code_is_missing_in_inputs_and_target(tmp_path, code):
    columns = {"a": replace_rows(A, [1, 2], code), "y": replace_rows(Y, [0], code)}
    table = read_columns(tmp_path, columns)
    assert_array_equal(table.X.a, replace_rows(A, [1, 2], np.nan)[1:])
    assert_array_equal(table.y, Y[1:])
    assert f"Read {code} in 'a' as a missing value, in 2 rows (rows 3, 4)." in table.notes[0]


def test_negative_code_is_missing_among_large_values(tmp_path):
    table = read_columns(tmp_path, {"a": replace_rows(5000 * A, [3], -999), "y": Y})
    assert np.flatnonzero(table.X.a.isna()).tolist() == [3]


def test_extreme_shared_by_columns_is_missing(tmp_path):
    columns = {"a": A, "b": B - 10, "large": 100 * A, "y": Y}
    columns = {name: replace_rows(columns[name], [row], -200) for row, name in enumerate(columns)}
    table = read_columns(tmp_path, columns)
    assert table.X.isna().sum().tolist() == [1, 1, 1]
    assert len(table.y) == 59


def test_code_among_classes_is_missing(tmp_path):
    table = read_columns(tmp_path, {"a": A, "y": [0, 1, 1, -999] * 15})
    assert table.task == "classification"
    assert table.y.tolist() == [0, 1, 1] * 15


@pytest.mark.parametrize(
    "columns",
    [
        {"a": replace_rows(400 * A, [0], 9999)},
        {"a": replace_rows(-30 * A, [0], -999)},
        {"a": np.resize([19.99, 49, 199, 999], 60)},
        {"a": replace_rows(A, [0, 1], -200)},
        {"a": np.resize([-1, 0, 1], 60), "b": np.resize([-1, 1, 1, 0], 60)},
        {"a": replace_rows(A + 500, [0], 0), "b": replace_rows(B + 500, [1], 0)},
        {"a": replace_rows(A, [0], 200_000), "y": replace_rows(Y, [0], 200_000)},
    ],
    ids=["in range", "near range", "price", "one column", "scale", "zero", "fixed payout"],
)
def test_valid_extreme_stays_a_number(tmp_path, columns):
    table = read_columns(tmp_path, {"y": Y} | columns)
    assert_array_equal(table.X.a, columns["a"])
    assert table.notes == []


def test_declared_number_has_no_sentinel(tmp_path):
    columns = {"a": replace_rows(A, [0], -999), "y": replace_rows(Y, [1], 9999)}
    table = read_columns(tmp_path, columns, kinds={"a": "number", "y": "number"})
    assert_array_equal(table.X.a, columns["a"])
    assert_array_equal(table.y, columns["y"])


def test_schema_remembers_sentinels_for_each_column(tmp_path):
    columns = {"a": replace_rows(A, [0], 9999), "price": 400 * B, "y": Y}
    schema = Schema.from_record(read_columns(tmp_path, columns).schema.to_record())
    rows = read_new_rows(write_text(tmp_path, "a,price\n9999,9999\n5,-999\n"), schema)
    expected = [[np.nan, 9999], [5, np.nan]]
    assert_array_equal(rows.X, expected)
    assert "Read 9999 in 'a' as a missing value" in rows.notes[0]
    assert_array_equal(schema.encode(np.array([[9999, 9999], [5, -999]])), expected)
