"""The simulated and real time series of ``experiment=forecast``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from bttkm.typing import Array

from ..runner.ordinary_tables import read_rdataset

DAY_COUNT = 560
DAILY_HORIZON = 60
SHOP_COUNT = 8
WEEKDAY_EFFECT = np.array([0.0, 0.3, 0.2, 0.4, 1.0, 2.0, -1.5])
# For each pandas frequency: the lag of the seasonal naive forecast, and the horizon.
LAG_AND_HORIZON = {
    "h": (168, 168),
    "D": (7, DAILY_HORIZON),
    "W": (52, 52),
    "MS": (12, 24),
    "QS": (4, 8),
    "YS": (1, 10),
}


class TimeSeries(NamedTuple):
    """A ``frame`` with the target last, whose rows are sorted by its regular first column, "time".

    Every time has the same number of rows, in the same order.
    """

    frame: pd.DataFrame
    frequency: str


def load_series(
    source: str, start: str, frequency: str, target: str = "value", inputs: Any = ()
) -> TimeSeries:
    """Load an entry of the key ``real`` in ``conf/experiment/forecast.yaml``."""
    frame = read_rdataset(source)[[*inputs, target]]
    frame.insert(0, "time", pd.date_range(start, periods=len(frame), freq=frequency))
    return TimeSeries(frame, frequency)


def simulate_series(name: str, rng: np.random.Generator) -> TimeSeries:
    """Draw the daily series ``name``, one of `SIMULATED_NAMES`."""
    columns = _draw_columns(rng)[name]
    frame = pd.DataFrame({key: np.ravel(values) for key, values in columns.items()})
    days = pd.date_range("2022-01-03", periods=DAY_COUNT)
    frame.insert(0, "time", days.repeat(len(frame) // DAY_COUNT))
    return TimeSeries(frame, "D")


def simulate_ar1(rng: np.random.Generator, shape: Any, coefficient: float) -> Array:
    """Return stationary AR(1) series of unit variance along the first axis."""
    innovations = rng.standard_normal(shape)
    innovations[1:] *= np.sqrt(1.0 - coefficient**2)
    return lfilter([1.0], [1.0, -coefficient], innovations, axis=0)


def _draw_columns(rng: np.random.Generator) -> Mapping[str, Mapping[str, Any]]:
    """Return the columns of every simulated series, which share their random numbers."""
    days = np.arange(DAY_COUNT)
    week = np.resize(WEEKDAY_EFFECT, DAY_COUNT)
    noise = rng.standard_normal(DAY_COUNT)
    walk = rng.standard_normal(DAY_COUNT).cumsum()
    shifts = (3.0 * rng.standard_normal(DAY_COUNT) * (rng.random(DAY_COUNT) < 0.01)).cumsum()
    price = simulate_ar1(rng, DAY_COUNT, 0.9)
    promotion = (rng.random(DAY_COUNT) < 0.15).astype(float)
    demand = np.exp(3.0 + 0.02 * walk + 0.2 * week - 0.2 * price + 0.5 * promotion)
    shops = np.tile([f"shop {index}" for index in range(SHOP_COUNT)], DAY_COUNT)
    shop_walks = rng.standard_normal((DAY_COUNT, SHOP_COUNT)).cumsum(axis=0)
    shop_levels = rng.standard_normal(SHOP_COUNT) + 0.02 * shop_walks
    shop_levels += (0.01 * walk + 0.2 * week)[:, np.newaxis]
    shop_noise = rng.standard_normal(shop_levels.shape)
    return {
        "white_noise": {"y": noise},
        "random_walk": {"y": walk},
        "noisy_walk": {"y": 0.3 * walk + week + noise},
        "ar1_weekly": {"y": 2.0 * simulate_ar1(rng, DAY_COUNT, 0.8) + week},
        "linear_trend": {"y": 0.02 * days + week + noise},
        "drifting_slope": {"y": 0.1 * simulate_ar1(rng, DAY_COUNT, 0.98).cumsum() + noise},
        "level_shifts": {"y": shifts + week + noise},
        "yearly_cycle": {"y": 3.0 * np.sin(2.0 * np.pi * days / 365.25) + week + noise},
        "saturating": {"y": 20.0 * expit((days - 300) / 80) + noise},
        "growth": {"y": np.exp(0.004 * days + 0.2 * week + 0.01 * walk + 0.1 * noise)},
        "rare_counts": {"y": rng.poisson(np.exp(0.03 * walk + 0.3 * week))},
        "demand": {"price": price, "promotion": promotion, "y": rng.poisson(demand)},
        "shops": {"shop": shops, "y": 10.0 * shop_levels + shop_noise},
        "shop_counts": {"shop": shops, "y": rng.poisson(np.exp(2.5 + shop_levels))},
    }


SIMULATED_NAMES = tuple(_draw_columns(np.random.default_rng(0)))
