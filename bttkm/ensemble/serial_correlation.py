"""Recognising a time series with no time column, from the order of its rows."""

import numpy as np
from scipy.stats import rankdata

from bttkm.data.dataset import Dataset
from bttkm.typing import Array

MIN_AUTOCORRELATION = 0.3
MIN_Z_SCORE = 4.0
MAX_SORTED_REVERSALS = 0.05  # the fraction of steps that a sorted column may take backwards


def compute_autocorrelation(residuals: Array) -> float:
    """Return the correlation of consecutive rows of ``residuals`` (outputs, rows)."""
    centred = residuals - residuals.mean(axis=1, keepdims=True)
    return float(np.vdot(centred[:, 1:], centred[:, :-1]) / (np.vdot(centred, centred) + 1e-300))


def is_time_series(dataset: Dataset, residuals: Array) -> bool:
    """Return whether ``residuals`` (outputs, rows) are serially correlated because of time.

    They are also correlated in a table that is sorted by its target or by an input, and on a grid,
    where most inputs keep their value from one row to the next. Those are no time series. Random
    folds flatter a model only if neighbouring rows also have similar inputs, so that is required.
    """
    threshold = max(MIN_AUTOCORRELATION, MIN_Z_SCORE / np.sqrt(len(dataset)))
    if compute_autocorrelation(residuals) < threshold:
        return False
    numbers = dataset.inputs[:, np.not_equal(dataset.column_types, "category")]
    input_steps = [steps for steps in np.diff(numbers, axis=0).T if np.nansum(np.abs(steps))]
    if any(map(_is_sorted, input_steps)) or all(map(_is_grouped, dataset.targets)):
        return False
    scores = rankdata(numbers, axis=0, nan_policy="omit") - 0.5 * len(numbers)
    correlations = [compute_autocorrelation(np.nan_to_num([column])) for column in scores.T]
    if max(correlations, default=0.0) < threshold:
        return False
    change_rates = [np.mean(np.abs(steps) > 0) for steps in input_steps]
    return bool(change_rates) and bool(np.mean(change_rates) > 0.5)


def _is_sorted(steps: Array) -> bool:
    """Return whether nearly all the nonzero ``steps`` between rows have one sign."""
    counts = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(counts) <= MAX_SORTED_REVERSALS * max(counts))


def _is_grouped(targets: Array) -> bool:
    """Return whether one output's ``targets`` are sorted, or indicate one contiguous class."""
    steps = np.diff(targets)
    return _is_sorted(steps) or bool(np.count_nonzero(steps) <= 2)
