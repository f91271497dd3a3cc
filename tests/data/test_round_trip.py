"""A random table in each file format is read back unchanged, with the schema of its frame."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bttkm.data import read_training_table
from bttkm.data.reader.new_rows import read_new_rows
from bttkm.data.schema import Schema

LABELS = [
    "Delft",
    "Den Haag",
    "Zürich",
    "東京",
    "a,b",
    "c;d",
    'say "hi"',
    "x|y",
    "None",
    "Marine 2021",
]
ROW_COUNT = 40


def make_random_table(seed):
    rng = np.random.default_rng(seed)
    start = np.datetime64("1990-01-01", "us")
    columns = {
        "real": rng.normal(size=ROW_COUNT) * 10.0 ** rng.integers(-8, 9),
        "integer": rng.integers(-5000, 5000, ROW_COUNT).astype(float),
        "amount (€)": rng.uniform(0, 1e6, ROW_COUNT).round(2),
        "label": rng.choice(rng.choice(LABELS, 4, replace=False), ROW_COUNT),
        "postal": rng.choice(["00501", "01234", "10001"], ROW_COUNT),
        "flag": rng.random(ROW_COUNT) < 0.5,
        "day": start + rng.integers(0, 15_000, ROW_COUNT).astype("m8[D]"),
        "time": start + rng.integers(0, 10**9, ROW_COUNT).astype("m8[s]"),
    }
    X = pd.DataFrame({name: columns[name] for name in rng.permutation(list(columns)).tolist()})
    return X.mask(rng.random(X.shape) < 0.1), pd.Series(rng.normal(size=ROW_COUNT), name="y")


def make_csv_writer(**style):
    return lambda frame, path: frame.to_csv(path, **{"index": False} | style)


WRITERS = {
    "plain.csv": make_csv_writer(),
    "indexed.csv": make_csv_writer(index=True, na_rep="#N/A"),
    "windows.csv": make_csv_writer(encoding="utf-8-sig", lineterminator="\r\n", quoting=1),
    "european.csv": make_csv_writer(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"),
    "american.csv": make_csv_writer(date_format="%m/%d/%Y %I:%M:%S %p"),
    "worded.csv": make_csv_writer(sep="|", date_format="%A, %B %d, %Y %H:%M:%S"),
    "unicode.txt": make_csv_writer(sep="\t", encoding="utf-16"),
    "spaces.dat": make_csv_writer(sep=" ", quoting=1),
    "r.tsv": make_csv_writer(sep="\t", index=True, index_label=False),
    **{f"packed.csv.{suffix}": make_csv_writer() for suffix in ("gz", "bz2", "xz", "zip")},
    "book.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "typed.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("file_name", WRITERS)
def test_table_round_trips_through_file(tmp_path, file_name, seed):
    X, y = make_random_table(seed)
    WRITERS[file_name](X.assign(y=y), tmp_path / file_name)
    table = read_training_table(tmp_path / file_name, "y")
    frame_schema = Schema.infer(X)
    for schema in (table.schema, Schema.infer(table.X)):
        assert (schema.names, schema.column_types) == (
            frame_schema.names,
            frame_schema.column_types,
        )
        assert schema.levels == frame_schema.levels
    new_rows = read_new_rows(tmp_path / file_name, table.schema).X
    tolerance = 1e-14 if file_name == "book.xlsx" else 0
    for read in (table.X, new_rows, X):
        assert_allclose(table.schema.encode(read), frame_schema.encode(X), rtol=tolerance)
    assert_allclose(table.y, y, rtol=tolerance)


def test_schema_merges_spellings_in_frames_and_files(tmp_path):
    towns = ["Delft", "DELFT", "Delft", " delft.", "Ede", "EDE", "Ede", "tbd"]
    frame = pd.DataFrame({"Town ": towns, "x": [-999, *range(7)], "y": np.arange(8) / 7})
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    schema = read_training_table(path, "y", missing=["TBD", "-999"]).schema
    expected = np.transpose([[0, 0, 0, 0, 1, 1, 1, np.nan], [np.nan, *range(7)]])
    assert_array_equal(schema.encode(frame), expected)
    assert_array_equal(schema.encode(read_new_rows(path, schema).X), expected)
