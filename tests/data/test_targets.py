import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from bttkm import InputError
from bttkm.data.targets import split_targets, validate_groups, validate_target, validate_weights

MASK = [False, True, False]


@pytest.mark.parametrize("container", [list, tuple, np.float32, pd.Series, pl.Series, pa.array])
def test_converts_target_to_float64(container):
    values = validate_target(container([1.0, 2.0, 3.5]), 3, has_labels=False)
    assert values.dtype == np.float64
    assert_array_equal(values, [1.0, 2.0, 3.5])


@pytest.mark.parametrize(
    "y",
    [
        [1.0, np.nan, 3.0],
        [1, None, 3],
        pd.Series([1, pd.NA, 3], dtype="Int64"),
        pl.Series([1, None, 3]),
        pa.array([1, None, 3]),
        np.ma.array([1, 2, 3], mask=MASK),
        np.ma.array(["a", "b", "a"], mask=MASK),
    ],
    ids=["nan", "none", "pandas", "polars", "arrow", "masked", "masked labels"],
)
@pytest.mark.parametrize("has_labels", [False, True])
def test_error_names_row_of_missing_target(y, has_labels):
    with pytest.raises(InputError, match="missing .* row 1"):
        validate_target(y, 3, has_labels)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([1.0, 2.0], "2 values, but X has 3 rows"),
        (pd.Series(["a", "b", "c"], name="price"), "'price' must be numeric"),
        ([1.0, 2.0, np.inf], "infinite or too large in row 2"),
        ([-1e200, 2.0, 3.0], "too large in row 0"),
    ],
)
def test_rejects_invalid_regression_target(y, message):
    with pytest.raises(InputError, match=message):
        validate_target(y, 3, has_labels=False)


def test_rejects_continuous_labels():
    with pytest.raises(InputError, match="continuous"):
        validate_target([0.5, 1.5, 2.25], 3, has_labels=True)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_splits_frame_into_named_targets(container):
    lift, drag = split_targets(container({"lift": [1, 2], "drag": [3, 4]}))
    assert (lift.name, drag.name) == ("lift", "drag")
    assert_array_equal(drag, [3, 4])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "shape"),
        ([1, -1, 1], "not negative"),
        ([1, np.nan, 1], "finite"),
        (np.ma.array([1, 1, 1], mask=MASK), "finite"),
        ([0, 0, 0], "zero for every row"),
        (["a", "b", "c"], "convert"),
        ([0.1, 0.1, 0.1], "sum to 2"),
    ],
)
def test_rejects_invalid_frequency_weights(weights, message):
    with pytest.raises(InputError, match=message):
        validate_weights(weights, 3, are_counts=True)


def test_broadcasts_scalar_weight():
    assert_array_equal(validate_weights(0.1, 3, are_counts=False), [0.1] * 3)


@pytest.mark.parametrize(
    "groups",
    [
        ["a", None, "a", None],
        [7.0, np.nan, 7.0, np.nan],
        np.ma.array([7, 7, 7, 7], mask=[False, True] * 2),
    ],
    ids=["none", "nan", "masked"],
)
def test_row_without_group_forms_singleton_group(groups):
    codes = validate_groups(groups, 4)
    assert codes[0] == codes[2]
    assert len(set(codes)) == 3


def test_rejects_groups_of_wrong_length():
    with pytest.raises(InputError, match="groups has 2 values, but X has 3 rows"):
        validate_groups(
            [0, 1],
            3,
        )
