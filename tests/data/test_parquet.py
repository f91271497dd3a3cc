"""Parquet files, whose columns keep their types."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from bttkm.data import read_training_table
from bttkm.data.reader.new_rows import read_new_rows
from bttkm.data.reader.options import SizeLimits
from bttkm.errors import InputError

Y = [1.5, 2.5, 4.5]


@pytest.fixture
def write_parquet(tmp_path):
    def write_table(table, **options):
        parquet.write_table(pa.table(table), tmp_path / "table.parquet", **options)
        return tmp_path / "table.parquet"

    return write_table


def test_duration_is_equal_in_any_resolution_and_as_text(write_parquet, tmp_path):
    hours = np.array([10, 50, 90], "m8[h]")
    schema = read_training_table(
        write_parquet({"wait": hours.astype("m8[ns]"), "y": Y}), "y"
    ).schema
    pd.DataFrame({"wait": hours}).to_csv(tmp_path / "new.csv")
    for path in (write_parquet({"wait": hours.astype("m8[us]")}), tmp_path / "new.csv"):
        assert read_new_rows(path, schema).X.wait.tolist() == [36e3, 180e3, 324e3]


def test_reads_int96_dates(write_parquet):
    dates = np.array(["9999-12-31", "2024-01-31", "NaT"], "M8[us]")
    path = write_parquet({"end": dates, "y": Y}, use_deprecated_int96_timestamps=True)
    np.testing.assert_array_equal(read_training_table(path, "y").X.end, dates)


@pytest.mark.parametrize("name", [None, "customer"])
def test_excludes_stored_index(write_parquet, name):
    path = write_parquet(pd.DataFrame({"x": Y, "y": Y}, pd.Index([5.5, 3, 9], name=name)))
    table = read_training_table(path, "y")
    assert list(table.X) == ["x"]
    if name:
        assert read_new_rows(path, table.schema, [name]).kept[name].tolist() == [5.5, 3, 9]


def test_keeps_stored_types(write_parquet):
    frame = pd.DataFrame({"n": [20240131, 20240201, 20240202], "floor": pd.Categorical([1, 2, 3])})
    frame = frame.assign(nested=[[1]] * 3, level=[1.5, -999, 2], y=pd.Categorical([4, 5, 9]))
    table = read_training_table(write_parquet(frame), "y", missing=["-999"])
    assert (table.schema.column_types, table.task) == (
        ["number", "category", "number"],
        "classification",
    )
    np.testing.assert_array_equal(table.X.level, [1.5, np.nan, 2])
    assert "Skipped the column 'nested'" in table.notes[0]


@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}]
)
def test_byte_limit_counts_repeated_text(write_parquet, options):
    path = write_parquet({"text": ["a" * 1000] * 3000, "y": Y * 1000}, **options)
    with pytest.raises(InputError, match=r"at least 1,0\d\d,"):
        read_training_table(path, "y", limits=SizeLimits(bytes=1_000_000))


def test_byte_limit_stops_early_on_long_texts(write_parquet):
    path = write_parquet({"text": ["a" * 100_000] * 99, "y": Y * 33})
    with pytest.raises(InputError, match=r"at least 1,000,"):
        read_training_table(path, "y", limits=SizeLimits(bytes=950_000))


def test_null_column_is_missing(write_parquet):
    schema = read_training_table(write_parquet({"x": Y, "y": Y}), "y").schema
    assert read_new_rows(write_parquet({"x": pa.nulls(2)}), schema).X.x.isna().tolist() == [
        True,
        True,
    ]


def test_reads_nullable_columns_and_skips_binary(write_parquet):
    columns = {
        "amount": [Decimal("1.234"), None, Decimal(2)],
        "at": [datetime.time(1, 30), None, datetime.time(2)],
        "flag": [True, None, False],
        "store_id": [7, None, 7],
        "shape": [b"\xff", b"a", None],
    }
    table = read_training_table(write_parquet(columns | {"y": Y}), "y")
    assert table.schema.column_types == ["number", "number", "number", "category"]
    expected = [[1.234, 1.5, 1, 0], [np.nan] * 4, [2, 2, 0, 0]]
    np.testing.assert_array_equal(table.schema.encode(table.X), expected)


def test_reads_partitioned_directory(tmp_path):
    frame = pd.DataFrame({"year": [2020, 2021, 2021], "shop": ["a b", "a/8", None], "x": Y, "y": Y})
    frame.to_parquet(tmp_path / "sales", partition_cols=["year", "shop"], index=False)
    (tmp_path / "sales" / "_SUCCESS").touch()
    X = read_training_table(tmp_path / "sales", "y").X.sort_values("x")
    assert X.year.tolist() == frame.year.tolist()
    assert X.shop.astype(object).fillna("").tolist() == ["a b", "a/8", ""]
    with pytest.raises(InputError, match="the limit is 5 cells"):
        read_training_table(tmp_path / "sales", "y", limits=SizeLimits(cells=5))


def test_rejects_directory_without_parquet_files(tmp_path):
    with pytest.raises(InputError, match="no Parquet files"):
        read_training_table(tmp_path, "y")


def test_reads_period_as_its_start(write_parquet):
    frame = pd.DataFrame({"quarter": pd.PeriodIndex(["2024Q1", None, "2024Q3"], freq="Q"), "y": Y})
    expected = np.array(["2024-01-01", "NaT", "2024-07-01"], "M8[us]")
    np.testing.assert_array_equal(
        read_training_table(write_parquet(frame), "y").X.quarter, expected
    )


def test_reads_128_bit_integers(tmp_path):
    columns = {"small": [-1, None, 3], "large": [2**70, 2**71, 2**72]}
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.Int128)).with_columns(y=pl.Series(Y))
    frame.write_parquet(tmp_path / "table.parquet")
    X = read_training_table(tmp_path / "table.parquet", "y").X
    np.testing.assert_array_equal(X.T, [[-1, np.nan, 3], [2.0**70, 2.0**71, 2.0**72]])
