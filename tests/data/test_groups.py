"""Group and weight columns, and the detection of a likely group column."""

import numpy as np
import pandas as pd
import pytest

from bttkm.data import read_training_table
from bttkm.data.groups import find_grouping
from bttkm.errors import InputError


def make_orders(buyers):
    income, size, y = np.random.default_rng(0).normal(size=(3, len(buyers)))
    return pd.DataFrame({"buyer": buyers, "income": income[buyers], "size": size, "y": y})


def read_frame(frame, directory, suffix="csv", **options):
    getattr(frame, f"to_{suffix}")(directory / f"table.{suffix}", index=False)
    return read_training_table(directory / f"table.{suffix}", "y", **options)


@pytest.mark.parametrize("template", ["{}", "C{}"])
@pytest.mark.parametrize("group_size", [8, 1.4])
def test_finds_group_column_of_any_type(tmp_path, template, group_size):
    frame = make_orders((np.arange(int(100 * group_size)) / group_size).astype(int))
    table = read_frame(frame.assign(buyer=frame.buyer.map(template.format)), tmp_path)
    assert ("buyer" in table.X) == (template == "{}" or group_size == 8)
    assert find_grouping(table) == ("buyer", 100, ["income"])


def test_finds_no_group_in_other_repeated_values(tmp_path):
    frame = make_orders(np.arange(400) % 50)
    labels = frame.buyer.map("C{}".format)
    for other in (
        frame.assign(buyer=labels, income=frame["size"] ** 2),  # nothing is constant
        frame.assign(buyer=labels, income=np.arange(400) == 7),  # constant nearly everywhere
        frame.assign(income=2020 - frame.buyer),  # an age and a year of birth
        make_orders(np.arange(400) % 5),  # a few levels
        pd.concat([frame.assign(buyer=labels, income=frame["size"])[:50]] * 3),  # duplicate rows
    ):
        assert find_grouping(read_frame(other, tmp_path)) is None


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_group_and_weight_columns_are_inputs_only_if_declared(tmp_path, suffix):
    frame = make_orders(np.arange(6)).assign(buyer=["Ann", "ANN", "Bob", None, None, "Bob"])
    frame = frame.assign(w=[1, 2, 3, 4, 5, 0], y=frame.y.mask(frame.index == 2))
    table = read_frame(frame, tmp_path, suffix, group="buyer", weight="w")
    assert list(table.X) == ["income", "size"]
    assert pd.factorize(table.groups)[0].tolist() == [0, 0, 1, 2, 3]
    assert table.weight.tolist() == [1, 2, 4, 5, 0]
    assert (
        "buyer" in read_frame(frame, tmp_path, suffix, group="buyer", kinds={"buyer": "category"}).X
    )


@pytest.mark.parametrize("weight", [-1, None])
def test_rejects_invalid_weight_with_row_number(tmp_path, weight):
    with pytest.raises(InputError, match="in row 4, but a weight must be"):
        read_frame(make_orders(np.arange(4)).assign(w=[1, 2, weight, 1]), tmp_path, weight="w")
