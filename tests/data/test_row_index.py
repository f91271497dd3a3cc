"""Row indices, and inputs whose values resemble one."""

import numpy as np
import pandas as pd
import pytest
from table_files import read_columns

from bttkm.errors import InputError

COUNTER = np.arange(1, 61)
X, NOISE = np.random.default_rng(0).normal(size=(2, 60))


@pytest.mark.parametrize("name", ["rownames", "Unnamed: 0", "index", "No.", "Sr No", "...1"])
def test_excludes_column_named_as_row_index(tmp_path, name):
    table = read_columns(tmp_path, {name: COUNTER, "x": X, "y": np.sort(NOISE)})
    assert list(table.X) == ["x"]


@pytest.mark.parametrize("name", ["dose_mg", "Day", "age (years)", "loadLevel"])
def test_keeps_measurement_with_monotone_response(tmp_path, name):
    assert list(read_columns(tmp_path, {name: COUNTER, "x": X, "y": COUNTER**2}).X) == [name, "x"]


def test_keeps_and_reports_counter_of_unsorted_table(tmp_path):
    table = read_columns(tmp_path, {"n": COUNTER, "x": X, "y": COUNTER / 20 + NOISE})
    assert list(table.X) == ["n", "x"]
    assert "'n' is an input, but its values could be a row index" in table.notes[0]


@pytest.mark.parametrize(
    "target",
    [
        np.sort(NOISE),
        np.sort(NOISE)[::-1].round(1),
        np.append(np.sort(NOISE[:30]), np.sort(NOISE[30:])),
        np.repeat(["b", "c", "a"], 20),
    ],
    ids=["ascending", "descending", "within blocks", "classes"],
)
@pytest.mark.parametrize("row_count", [60, 45])
def test_rejects_counter_of_sorted_table_with_both_options(tmp_path, target, row_count):
    frame = pd.DataFrame({"n": COUNTER, "x": X, "y": target}).sample(row_count, random_state=0)
    with pytest.raises(InputError, match="'n': 'number'.* or .*'n': 'ignore'"):
        read_columns(tmp_path, frame)
    assert "n" in read_columns(tmp_path, frame, kinds={"n": "number"}).X


@pytest.mark.parametrize(
    "values", [COUNTER + 1950, 5 * COUNTER, COUNTER**2], ids=["years", "grid", "sparse"]
)
def test_other_integers_are_no_counter(tmp_path, values):
    assert read_columns(tmp_path, {"n": values, "x": X, "y": np.sort(NOISE)}).notes == []


def test_keeps_only_input(tmp_path):
    assert list(read_columns(tmp_path, {"index": COUNTER, "y": COUNTER**2}).X) == ["index"]
