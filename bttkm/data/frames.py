"""Uniform access to the columns of an array, a list of rows, or a data frame of any library."""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
lazy from sklearn.utils import check_array

from bttkm.errors import InputError
from bttkm.typing import Array

type Table = pd.DataFrame | np.ndarray

_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


class InputTypeError(InputError, TypeError):
    """Invalid input for which scikit-learn's contract requires a `TypeError`."""


def to_table(X: Any) -> Table:
    """Convert ``X`` to a pandas frame, or to an (N, D) array if it has no column names.

    Masked entries become missing values. Raise `InputError` unless N and D are at least 1.
    """
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        X = pd.DataFrame({name: fill_masked(X[name]) for name in X.dtype.names})
    elif not isinstance(X, pd.DataFrame | np.ndarray | list | tuple):
        X = _convert_frame(X)
    X = fill_masked(X)
    if (isinstance(X, pd.DataFrame) or type(X) is np.ndarray) and X.ndim == 2 and X.size:
        return X
    try:
        if isinstance(X, list | tuple):  # dtype=object keeps numbers beside text as numbers
            X = np.array([fill_masked(row) for row in X], dtype=object)
        return check_array(X, dtype=None, ensure_all_finite=False)
    except (ValueError, TypeError) as error:
        raise InputTypeError(str(error)) from None


def fill_masked(values: Any) -> Any:
    """Replace the masked entries of a masked array or a list with NaN, NaT or None.

    Any other object is returned unchanged, so this can be applied to any target or weight.

    Examples
    --------
    >>> fill_masked(np.ma.masked_equal([1, -999, 3], -999)).tolist()
    [1.0, nan, 3.0]
    """
    if isinstance(values, list | tuple) and any(value is np.ma.masked for value in values):
        return [None if value is np.ma.masked else value for value in values]
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return np.asarray(values)
    mask = np.ma.getmaskarray(values)
    if values.dtype.kind in "mM":
        return np.where(mask, np.array("NaT", values.dtype), values.data)
    if values.dtype.kind in "biufc":
        return np.where(mask, np.nan, values.data)
    filled = values.data.astype(object)
    filled[mask] = None
    return filled


def _convert_frame(X: Any) -> Any:
    """Convert a frame that narwhals or Arrow can read to pandas. Return anything else unchanged."""
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return cast_wide_integers(frame).to_pandas()
    if hasattr(X, "__arrow_c_stream__") or hasattr(X, "__arrow_c_array__"):
        with suppress(ValueError, TypeError):  # a single column, which check_array rejects
            return pa.table(X).to_pandas()
    return X


def cast_wide_integers(frame: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    """Cast 128-bit integer columns, which Arrow lacks, to Int64 if they fit, else to Float64."""
    for name, dtype in frame.schema.items():
        if dtype in (nw.Int128, nw.UInt128):
            magnitude = frame[name].cast(nw.Float64).abs().max() or 0
            narrow_dtype = nw.Int64() if magnitude < 2**63 else nw.Float64()
            frame = frame.with_columns(frame[name].cast(narrow_dtype))
    return frame


def get_header(table: Table) -> list[str] | None:
    """Return the column names of ``table`` if all of them are strings, and otherwise None."""
    if not isinstance(table, pd.DataFrame):
        return None
    names = table.columns.tolist()
    return names if all(isinstance(name, str) for name in names) else None


def split_columns(table: Table) -> list[Any]:
    """Return each column of ``table`` as a NumPy array or a pandas extension array."""
    if isinstance(table, np.ndarray):
        return list(table.T)
    return [get_array(series) for _, series in table.items()]


def get_array(series: pd.Series) -> Any:
    """Return the NumPy array or the extension array that backs ``series``."""
    return series.values if has_numpy_dtype(series) else series.array


def convert_arrow_array(array: pa.Array | pa.ChunkedArray) -> Any:
    """Convert ``array`` to a NumPy or pandas array. Integers with nulls stay integers."""
    return get_array(array.to_pandas(date_as_object=False, integer_object_nulls=True))


def has_numpy_dtype(values: Any) -> bool:
    """Return whether ``values`` has a NumPy dtype, as opposed to an extension dtype."""
    return isinstance(values.dtype, np.dtype)


def is_categorical(values: Any) -> bool:
    """Return whether ``values`` has a pandas categorical or an Arrow dictionary dtype."""
    dtype = getattr(values, "dtype", None)
    return hasattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered")


def infer_object_dtype(values: Any) -> Any:
    """Convert a column of objects that are all numbers, durations or dates to that dtype.

    A period becomes its start time. Any other column is returned with the same values.
    """
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind in "mM":
        return convert_arrow_array(pa.array(values))
    if values.dtype.kind != "O":
        return values
    objects = np.asarray(values, dtype=object)
    inferred_type = pd.api.types.infer_dtype(objects)
    if inferred_type in _NUMERIC_OBJECTS:
        is_missing = pd.isna(objects)
        numbers = np.where(is_missing, 0, objects).astype(float)
        if inferred_type == "integer" and np.abs(numbers).max() < 2**53:
            return pd.arrays.IntegerArray(numbers.astype(np.int64), is_missing)
        return np.where(is_missing, np.nan, numbers)
    if inferred_type == "period":
        return pd.PeriodIndex(values).to_timestamp().to_numpy()
    if inferred_type in ("datetime", "timedelta"):
        return get_array(pd.Series(objects).infer_objects())
    return objects


def factorize_values(values: Any, column_name: str) -> tuple[Array, Any]:
    """Return each row's index into the distinct values (-1 if missing), and those values."""
    try:
        return pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise InputTypeError(
            f"Column {column_name!r} has a cell that is not one value ({error}): each argument "
            "must be a string, a date or a number."
        ) from None
