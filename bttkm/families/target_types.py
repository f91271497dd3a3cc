"""Inferring a numeric target's type and limits from its training values."""

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.errors import InputError, Option
from bttkm.families.support import SUPPORTS, CountSupport, PositiveSupport, Support
from bttkm.tuning import MIN_LIMIT_FRACTION
from bttkm.typing import Array

MIN_LIMIT_ROWS = 5
MIN_EXPECTED_ROWS_BEYOND = 15


def is_dense_integer(targets: Array) -> bool:
    """Return whether ``targets`` are integers, two of them adjacent, with two rows a value."""
    values = np.unique(targets)
    is_integer = not (values % 1).any()
    return is_integer and 1 in np.diff(values) and 2 * len(values) <= len(targets)


def infer_target_type(targets: Array) -> str:
    """Return "real", or "positive" if no target is negative, or "count" if also dense integers."""
    values = np.unique(targets)
    if len(values) == 1 or not PositiveSupport.is_valid_target(values):
        return Support.name
    return CountSupport.name if is_dense_integer(targets) else PositiveSupport.name


def fit_support(dataset: Dataset, target_type: str) -> Support:
    """Return the support of ``target_type``, or the real line if that type defines none.

    The lowest or the highest training value becomes a limit if the frequencies show a cut there.
    """
    support_class = SUPPORTS.get(target_type, Support)
    values = np.unique(dataset.targets)
    if not support_class.is_valid_target(values):
        raise InputError(
            Option("target", target_type),
            f" needs {support_class.description}. The target runs from {values[0]:g} to "
            f"{values[-1]:g}.",
        )
    if dataset.roles.exposure_index is not None:
        return support_class(support_class.natural_low, np.inf)
    low = values[0] if _is_limit(dataset, values[:2]) else support_class.natural_low
    high = values[-1] if _is_limit(dataset, values[:-3:-1]) else np.inf
    return support_class(float(low), float(high))


def _is_limit(dataset: Dataset, end_values: Array) -> bool:
    """Return whether the extreme target ``end_values[0]`` is a limit; the next value follows it.

    It is if rows pile up there, as under censoring, or if the decay of the two frequencies predicts
    many rows beyond it, as for a rating. The end of an input's grid is no limit.
    """
    has_value = dataset.targets == end_values[0]
    end_count = np.count_nonzero(has_value)
    if has_value.all() or end_count < max(MIN_LIMIT_ROWS, MIN_LIMIT_FRACTION * len(dataset)):
        return False
    inner_count = np.count_nonzero(dataset.targets == end_values[1])
    is_censored = end_count >= MIN_LIMIT_ROWS * inner_count
    is_truncated = end_count * min(end_count / inner_count, 1.0) >= MIN_EXPECTED_ROWS_BEYOND
    return bool(is_censored or is_truncated) and not _is_at_end_of_grid(dataset.inputs, has_value)


def _is_at_end_of_grid(inputs: Array, rows: np.ndarray) -> bool:
    """Return whether an input with over two values is at one of its extremes in all ``rows``."""
    lowest = np.fmin.reduce(inputs)
    highest = np.fmax.reduce(inputs)
    has_interior = ((lowest < inputs) & (inputs < highest)).any(axis=0)
    is_at_end = (inputs[rows] == lowest).all(axis=0) | (inputs[rows] == highest).all(axis=0)
    return bool((has_interior & is_at_end).any())
