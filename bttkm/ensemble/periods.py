"""The seasonal cycles of the time. A number has no calendar, so its periods are estimated."""

from dataclasses import replace

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.features.calendar import CycleKey, compute_waves, find_repeated_cycles, get_period
from bttkm.features.variables import Variable, extract_variables
from bttkm.typing import Array

CALENDAR_PERIODS = (1.0, 7.0, 12.0, 24.0, 365.2425 / 7, 96.0, 168.0, 336.0, 365.2425)
MAX_INTEGER_PERIOD = 60
MAX_PERIOD_COUNT = 3
MAX_HARMONIC_COUNT = 6
MAX_TIME_COUNT = 3000
MIN_DISTINCT_TIMES = 20  # fewer give each forward-chained fold under three times
MIN_PERIOD_STEPS = 1.9  # a shorter period is aliased
MIN_REPEAT_COUNT = 2.0
MIN_NONCALENDAR_REPEAT_COUNT = 5  # of a period that no calendar has
MIN_FORECAST_REPEAT_COUNT = 3.0  # since the first forward-chained fold trains on 40 % of them
LAG_COUNT = 2
SEARCH_PENALTY = 8.0  # about twice the log of the number of candidates


def add_time_periods(dataset: Dataset, values: Array) -> Dataset:
    """Return ``dataset`` with the ``time_periods`` of ``values`` (N,), if its time is a number."""
    time_index = dataset.roles.time_index
    if time_index is None or dataset.column_types[time_index] == "date":
        return dataset
    time = Variable.from_table(dataset.inputs, dataset.weights, time_index, "number")
    if len(time.values) < MIN_DISTINCT_TIMES:
        return dataset
    sums = np.bincount(time.codes, dataset.weights * values)
    means = (sums / np.bincount(time.codes, dataset.weights * dataset.exposure))[: len(time.values)]
    periods = find_periods(time.values, np.log(means) if means.min() > 0 else means)
    return replace(dataset, roles=dataset.roles._replace(time_periods=tuple(periods)))


def list_time_cycles(dataset: Dataset, time_index: int) -> list[CycleKey]:
    """Return the cycles that the time, the input ``time_index``, repeats."""
    if dataset.column_types[time_index] == "date":
        return [*find_repeated_cycles(dataset.inputs[:, time_index])]
    return [*dataset.roles.time_periods]


def extract_seasonal_variables(dataset: Dataset, is_forecast: bool) -> list[Variable]:
    """Return the variables of ``dataset``, with one for each cycle of its time.

    For a forecast, a cycle must repeat `MIN_FORECAST_REPEAT_COUNT` times.
    """
    variables = extract_variables(dataset.inputs, dataset.column_types, dataset.weights)
    time_index = dataset.roles.time_index
    if time_index is None:
        return variables
    variables += [
        Variable.from_table(dataset.inputs, dataset.weights, time_index, "number", period)
        for period in dataset.roles.time_periods
    ]
    variables.sort(key=lambda variable: variable.input_index)
    if not is_forecast:
        return variables
    max_period = np.ptp(dataset.inputs[:, time_index]) / MIN_FORECAST_REPEAT_COUNT
    return [
        variable
        for variable in variables
        if variable.input_index != time_index or get_period(variable.cycle or 0.0) < max_period
    ]


def estimate_time_step(times: Array) -> float:
    """Return the mean of the intervals near the median, which months and rounding make unequal."""
    intervals = np.diff(times)
    median = np.quantile(intervals, 0.5, method="lower")
    return float(intervals[np.abs(intervals / median - 1.0) < 0.2].mean())


def find_periods(times: Array, values: Array) -> list[float]:
    """Return the periods whose harmonics lower the BIC of an autoregression of ``values``.

    ``times`` is sorted and distinct. The candidates are the small multiples of the time step, and
    the `CALENDAR_PERIODS` in time steps and in the unit of ``times``.
    """
    time_step = estimate_time_step(times)
    times = times[-MAX_TIME_COUNT:] - times[-1]
    values = values[-MAX_TIME_COUNT:] - values.mean()
    values = values / (np.abs(values).max() or 1.0)
    max_step_count = min(MAX_INTEGER_PERIOD, len(times) // MIN_NONCALENDAR_REPEAT_COUNT)
    step_counts = np.append(np.arange(2, max_step_count + 1), CALENDAR_PERIODS)
    candidates = [
        float(period)
        for period in (*CALENDAR_PERIODS, *(time_step * step_counts))
        if MIN_PERIOD_STEPS * time_step <= period <= -times[0] / MIN_REPEAT_COUNT
    ]
    lags = [values[LAG_COUNT - lag : -lag] for lag in range(1, LAG_COUNT + 1)]
    times = times[LAG_COUNT:]
    values = values[LAG_COUNT:]
    design = np.column_stack([np.vander(times / times[0], 3), *lags])
    periods: list[float] = []
    while candidates and len(periods) < MAX_PERIOD_COUNT:
        basis = np.linalg.qr(design).Q
        residuals = values - basis @ (basis.T @ values)
        waves = [_compute_harmonics(times, period, time_step) for period in candidates]
        gains = [_compute_bic_gain(wave - basis @ (basis.T @ wave), residuals) for wave in waves]
        best = int(np.argmax(np.round(gains, 3)))
        if gains[best] < SEARCH_PENALTY:
            break
        periods.append(candidates.pop(best))
        design = np.hstack([design, waves[best]])
    return periods


def _compute_harmonics(times: Array, period: float, time_step: float) -> Array:
    """Return the cosine and the sine of each harmonic of ``period``, in the harmonics' order."""
    count = min(round(period / time_step) // 2, MAX_HARMONIC_COUNT)
    frequencies = 2.0 * np.pi / period * np.arange(1, count + 1)
    return np.hstack([compute_waves(times, frequency) for frequency in frequencies])


def _compute_bic_gain(waves: Array, residuals: Array) -> float:
    """Return the largest fall of the BIC from regressing ``residuals`` on the first harmonics."""
    count = len(residuals)
    gram = waves.T @ waves + 1e-4 * count * np.eye(waves.shape[1])
    explained = np.cumsum(np.linalg.solve(np.linalg.cholesky(gram), waves.T @ residuals) ** 2)
    unexplained_fractions = 1.0 - explained / (residuals @ residuals + 1e-12 * count)
    parameter_counts = np.arange(1, len(explained) + 1)
    gains = -(count - parameter_counts) * np.log(unexplained_fractions)
    return float(np.max((gains - parameter_counts * np.log(count))[1::2]))
