"""A number with one effect per value is matched across float32 and float64, and nothing else is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bttkm import AutoBTTKMRegressor
from bttkm.features.calendar import DAY
from bttkm.features.categorical import match_values

STEPS = np.arange(40)
PRICES = 0.99 + 0.37 * STEPS


def round_to_float32(values):
    return values.astype(np.float32).astype(float)


@pytest.mark.parametrize(
    "values",
    [PRICES, -PRICES[::-1], 1e-9 * PRICES, 52.123456 + 1e-4 * STEPS, 1e7 + 12_345_677.0 * STEPS],
    ids=["prices", "negative", "tiny", "latitudes", "populations"],
)
def test_matches_float32_rounding_in_both_directions(values):
    assert_array_equal(match_values(values, round_to_float32(values)), STEPS)
    assert_array_equal(match_values(round_to_float32(values), values), STEPS)


@pytest.mark.parametrize(
    ("values", "shift"),
    [
        (DAY * (20_000 + STEPS), 1.0),
        (1.7e9 + 60.0 * STEPS, 8.0),
        (1.7e9 + 0.5 + STEPS, -0.5),
        (20_000_000.0 + 3 * STEPS, 1.0),
        (20_000_000.0 + 1000 * STEPS, 1.0),
        (1.0 + 1e-10 * (STEPS + 1), 3e-11),
        (PRICES, 1e-5),
        (4e15 + 3.0 * STEPS, 1.0),
    ],
    ids=[
        "days",
        "minutes",
        "seconds",
        "dense codes",
        "sparse codes",
        "close values",
        "prices",
        "IDs",
    ],
)
def test_keeps_close_values_distinct(values, shift):
    assert_array_equal(match_values(values, values), STEPS)
    assert_array_equal(match_values(values, values + shift), -1)


def test_matches_values_after_float64_arithmetic():
    converted = PRICES * 0.1 * 10
    assert (converted != PRICES).any()
    assert_array_equal(match_values(PRICES, converted), STEPS)


def test_handles_missing_and_huge_values():
    x = np.array([np.nan, -1e300, 1e300, 2e300, 0.5])
    assert_array_equal(match_values(np.array([0.5, 1e300]), x), [np.nan, -1, 1, -1, 0])


@pytest.mark.parametrize("fit_dtype", [np.float32, np.float64])
def test_predictions_do_not_depend_on_precision(fit_dtype):
    rng = np.random.default_rng(0)
    codes = np.tile(STEPS, 10)
    X = PRICES[codes, None]
    y = rng.normal(size=40)[codes] + 0.1 * rng.normal(size=len(codes))
    model = AutoBTTKMRegressor(n_members=2, max_iter=2, n_jobs=1, random_state=0)
    predictions = model.fit(X.astype(fit_dtype), y).predict(X)
    assert np.std(predictions - y) < 0.12
    assert_allclose(model.predict(X.astype(np.float32)), predictions, atol=1e-5)
