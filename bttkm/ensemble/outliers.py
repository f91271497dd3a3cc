"""Detecting typos in a numeric target: a few isolated values, far beyond all the others."""

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.families.target_types import is_dense_integer
from bttkm.typing import Array

MAX_OUTLIER_COUNT = 3
MIN_OUTLIER_RATIO = 10.0
MIN_REFERENCE_ROWS = 20  # rows other than the most common value, which show the target's range
SIGNIFICANCE_LEVEL = 0.005


class OutlierWarning(UserWarning):
    """Training rows were left out because their targets look like typos."""


def find_outliers(dataset: Dataset) -> np.ndarray:
    """Return the mask of the rows whose target is a typo. A count or a rating has none.

    At most `MAX_OUTLIER_COUNT` rows qualify. Each must lie `MIN_OUTLIER_RATIO` times beyond the
    range of the other targets, further than their tail allows, and with no cause in the inputs.
    """
    is_outlier = np.zeros(len(dataset), bool)
    if is_dense_integer(dataset.targets):
        return is_outlier
    deviations = np.abs(dataset.targets - np.median(dataset.targets))
    order = np.argsort(-deviations)
    tail = deviations[order[: np.count_nonzero(deviations)]]
    for count in range(min(MAX_OUTLIER_COUNT, len(tail) - MIN_REFERENCE_ROWS), 0, -1):
        suspects = order[:count]
        others = order[count:]
        is_isolated = _is_beyond_range(dataset.targets[suspects], dataset.targets[others]).all()
        if is_isolated and _is_beyond_tail(tail, count):
            is_outlier[suspects] = ~_is_explained_by_inputs(dataset, suspects, others)
            break
    return is_outlier


def _is_beyond_range(values: Array, others: Array, ratio: float = MIN_OUTLIER_RATIO) -> np.ndarray:
    """Return where ``values`` are at least ``ratio`` ranges of ``others`` from its far end."""
    low = np.fmin.reduce(others)
    high = np.fmax.reduce(others)
    return np.maximum(values - low, high - values) >= ratio * (high - low)


def _is_beyond_tail(tail: Array, count: int) -> bool:
    """Test the spacing below the ``count`` largest of the descending deviations ``tail``.

    Under a Pareto tail, k times the k-th log spacing is exponential. Hill's estimator gives its
    mean from the spacings further down.
    """
    sample_count = int(np.sqrt(len(tail))) + 10
    spacings = -np.diff(np.log(tail[count - 1 : count + sample_count + 1]))
    hill_estimate = np.mean(spacings[1:] * np.arange(1, len(spacings)))
    return bool(count * spacings[0] > -np.log(SIGNIFICANCE_LEVEL) * hill_estimate)


def _is_explained_by_inputs(
    dataset: Dataset, suspects: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Return which ``suspects`` have an input that sets them apart from all the ``others``.

    That is a number far outside the others' range, or a value that only suspects share.
    """
    values = dataset.inputs[suspects]
    other_values = dataset.inputs[others]
    is_number = np.not_equal(dataset.column_types, "category")
    is_new = np.array([(row != other_values).all(axis=0) for row in values]) & ~np.isnan(values)
    is_extreme = is_number & _is_beyond_range(values, other_values, np.sqrt(MIN_OUTLIER_RATIO))
    is_shared = (values[:, np.newaxis] == values).sum(axis=1) > 1
    return (is_new & (is_extreme | is_shared)).any(axis=1)
