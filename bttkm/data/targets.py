"""Validation of the targets, weights and groups that are passed to ``fit``."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from bttkm.data.frames import fill_masked
from bttkm.errors import InputError, Option, convert_value_errors
from bttkm.typing import Array

MAX_TARGET_MAGNITUDE = np.float64(1e150)  # the variance must be finite


def split_targets(y: Any) -> list[Any]:
    """Return the columns of a two-dimensional ``y``, named if it is a data frame; else ``[y]``."""
    y = fill_masked(y)
    with convert_value_errors():
        shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    if len(shape) != 2 or shape[1] < 2:
        return [y]
    if not hasattr(y, "columns"):
        return list(np.asarray(y).T)
    names = list(getattr(y, "column_names", y.columns))
    if len(set(names)) < len(names):
        raise InputError(f"Two targets have the same name: {names}.")
    return [pd.Series(np.asarray(y[name]), name=name) for name in names]


def validate_target(y: Any, row_count: int, has_labels: bool) -> np.ndarray:
    """Return one target as a vector of ``row_count`` class labels or finite floats."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    subject = "The target y" if name is None else f"The target {name!r}"
    with convert_value_errors():
        values = column_or_1d(
            np.asarray(y) if hasattr(y, "to_numpy") else fill_masked(y), warn=True
        )
    if len(values) != row_count:
        raise InputError(f"{subject} has {len(values)} values, but X has {row_count} rows.")
    is_missing = pd.isna(values)
    if is_missing.any():
        raise InputError(
            f"{subject} is missing (NaN) in row {is_missing.argmax()}. Leave out rows with no "
            "target."
        )
    if not has_labels:
        try:
            values = values.astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{subject} must be numeric for regression, but {error}.") from None
    if values.dtype.kind == "f" and (is_large := np.abs(values) > MAX_TARGET_MAGNITUDE).any():
        row = is_large.argmax()
        raise InputError(f"{subject} is infinite or too large in row {row}: {values[row]}.")
    if has_labels:
        with convert_value_errors():
            check_classification_targets(values)
    return values


def validate_weights(sample_weight: Any, row_count: int, are_counts: bool) -> Array:
    """Return ``row_count`` non-negative weights. Frequency weights must sum to at least 2."""
    if sample_weight is None:
        return np.ones(row_count)
    with convert_value_errors():
        weights = np.asarray(fill_masked(sample_weight), dtype=float)
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {row_count} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise InputError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row.")
    if are_counts and weights.sum() < 2 <= row_count:
        raise InputError(
            "With ",
            Option("weights", "counts"),
            f", sample_weight must sum to 2 or more: {weights.sum():g}.",
        )
    return weights


def validate_groups(groups: Any, row_count: int) -> np.ndarray | None:
    """Return the integer code of each row's group. A row with no group forms one by itself."""
    if groups is None:
        return None
    with convert_value_errors():
        codes = pd.factorize(column_or_1d(np.asarray(fill_masked(groups))))[0]
    if len(codes) != row_count:
        raise InputError(Option("groups"), f" has {len(codes)} values, but X has {row_count} rows.")
    return np.where(codes < 0, codes.max() + 1 + np.arange(row_count), codes)
