"""JSON and JSON Lines files."""

import json

import pandas as pd
import pytest
from table_files import make_houses, write_text

from bttkm.data import read_training_table
from bttkm.data.reader.options import SizeLimits
from bttkm.errors import InputError

HOUSES = make_houses().astype({"sold": str}).assign(garden=[True, False, None, True] * 10)
RECORDS = HOUSES.to_json(orient="records")


def assert_matches_csv(path):
    expected = read_training_table(write_text(path.parent, HOUSES.to_csv(index=False)), "price")
    table = read_training_table(path, "price")
    pd.testing.assert_frame_equal(table.X, expected.X)
    pd.testing.assert_series_equal(table.y, expected.y)
    return table


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.json", {"orient": "records", "indent": 2}),
        ("a.JSON", {"orient": "columns"}),
        ("a.jsonl", {"orient": "records", "lines": True}),
        ("a.ndjson.gz", {"orient": "records", "lines": True}),
    ],
)
def test_pandas_layout_gives_same_table_as_csv(tmp_path, name, options):
    HOUSES.to_json(tmp_path / name, **options)
    assert_matches_csv(tmp_path / name)


def test_reads_column_lists_after_byte_order_mark(tmp_path):
    text = "\ufeff" + json.dumps(HOUSES.to_dict("list"))
    assert_matches_csv(write_text(tmp_path, text, "a.json"))


def test_absent_key_is_missing_value_and_nested_column_is_skipped(tmp_path):
    text = RECORDS.replace('"garden":null', '"rooms":[1,2]')
    table = assert_matches_csv(write_text(tmp_path, text, "a.json"))
    assert table.notes == ["Skipped the column 'rooms', which holds lists or objects."]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", HOUSES.to_json(orient="split"), "must hold a list of records"),
        ("a.json", HOUSES.to_json(orient="values"), "must hold a list of records"),
        ("a.json", f'{{"data": {RECORDS}}}', "must hold a list of records"),
        ("a.json", "12", "must hold a list of records"),
        ("a.json", "[]", "no rows"),
        ("a.json", HOUSES.to_json(orient="records", lines=True), "line 2: .* suffix .jsonl"),
        ("a.jsonl", '{"x": 1}\n\n{"x": }\n', "not valid JSON in line 3"),
    ],
    ids=lambda text: text[:12],
)
def test_rejects_other_layout(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_training_table(write_text(tmp_path, text, name), "price")


@pytest.mark.parametrize("limit", ["json_bytes", "cells", "columns"])
def test_rejects_table_beyond_limit(tmp_path, limit):
    path = write_text(tmp_path, RECORDS, "a.json")
    with pytest.raises(InputError, match="the limit is 3 "):
        read_training_table(path, "price", limits=SizeLimits(**{limit: 3}))
