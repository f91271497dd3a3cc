"""Identifier columns, whose values a schema must not hold."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from table_files import read_test_column, write_text

from bttkm.data.column import POOLED_LEVEL
from bttkm.data.reader.new_rows import read_new_rows
from bttkm.data.schema import Schema

EMAILS = [f"user{index}@example.org" for index in range(200)]


def make_frame(values, name="contact"):
    return pd.DataFrame({name: values, "x": np.arange(len(values)) / 7})


@pytest.mark.parametrize(
    "frame",
    [
        make_frame(EMAILS),
        make_frame(pd.Categorical(EMAILS)),
        make_frame(EMAILS + EMAILS[:40] + EMAILS[:5] * 2),
        make_frame(EMAILS + [None] * 20),
        make_frame(np.arange(7000, 7200), "customer_id"),
    ],
    ids=["unique", "categorical", "some repeats", "some missing", "integers"],
)
def test_schema_ignores_identifier_column(frame):
    schema = Schema.infer(frame)
    assert schema.names == list(frame)
    assert schema.levels == [[], []]
    expected = np.column_stack([np.full(len(frame), np.nan), frame.x])
    assert_array_equal(schema.encode(frame), expected)
    assert_array_equal(schema.encode(frame[["x"]]), expected)


def test_ignored_column_may_be_absent_from_file(tmp_path):
    rows = read_new_rows(write_text(tmp_path, "x\n1.5\n"), Schema.infer(make_frame(EMAILS)))
    assert_array_equal(rows.X, [[np.nan, 1.5]])


@pytest.mark.parametrize(
    ("values", "expected_levels"),
    [(EMAILS + ["guest"] * 400, [POOLED_LEVEL, "guest"]), (EMAILS + [None] * 400, [POOLED_LEVEL])],
    ids=["frequent placeholder", "mostly missing"],
)
def test_rare_labels_share_a_level(tmp_path, values, expected_levels):
    table = read_test_column(tmp_path, values, "contact")
    for schema in (Schema.infer(make_frame(values)), table.schema, Schema.infer(table.X)):
        assert schema.levels[0] == expected_levels
        assert "@" not in json.dumps(schema.to_record())
        encoded = schema.encode_column([EMAILS[0], "new@example.org", None], 0)
        assert_array_equal(encoded, [0, 0, np.nan])


def test_category_with_many_repeated_levels_keeps_all():
    labels = [f"store {code}" for code in np.random.default_rng(0).integers(2000, size=5000)]
    assert Schema.infer(make_frame(labels)).levels[0] == sorted(set(labels))


def test_declared_category_keeps_every_label():
    assert Schema.infer(make_frame(EMAILS), categorical=["contact"]).levels[0] == sorted(EMAILS)
