"""Type inference and encoding of one column, for files and data frames alike.

``values`` is a NumPy array, a pandas array, or the `Cells` of a file. Typed values keep their
type, and only text is parsed.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bttkm.data.column import (
    EPOCH,
    POOLED_LEVEL,
    SECOND,
    TIMEDELTA_UNIT,
    ZONED_DATE_RANGE,
    Column,
    Notation,
    replace_with_nan,
)
from bttkm.data.frames import factorize_values, has_numpy_dtype, infer_object_dtype, is_categorical
from bttkm.data.identifiers import select_levels
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.column_types import infer_content_type
from bttkm.data.parsing.durations import HOUR_UNITS
from bttkm.data.parsing.numbers import are_units_compatible
from bttkm.data.parsing.values import ParsedDates, read_dates, read_numbers
from bttkm.data.spelling import IDENTIFIER_NAME_PATTERN, format_value, match_name
from bttkm.errors import InputError
from bttkm.typing import Array

_LABEL_TYPES = {"integer": "integer", "floating": "real", "boolean": "truth"}


def prepare_values(name: str, values: Any, notation: Notation) -> Any:
    """Return ``values`` as a numeric or temporal array if possible, and otherwise as `Cells`."""
    if isinstance(values, Cells):
        return values
    values = infer_object_dtype(values)
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {name!r}.")
    if values.dtype.kind in "biufmM":
        return values
    return Cells.from_values(name, values, notation.missing)


def infer_column(name: str, values: Any, is_declared_category: bool) -> Column:
    """Return the `Column` of a training frame or array. One of identifiers is marked empty."""
    if is_declared_category:
        return _fit_category(name, values, keep_all_levels=True)
    column_type = infer_column_type(name, values, Notation())
    if column_type == "category":
        return _fit_category(name, values, keep_all_levels=False)
    if column_type == "empty":
        return Column(name, empty=True)
    column, _ = fit_column(Column(name, column_type), values, Notation())
    return column


def infer_column_type(name: str, values: Any, notation: Notation) -> str:
    """Return "number", "category", "date" or "empty".

    Non-negative integers under a name such as ``store_id`` are a category.
    """
    if is_categorical(values):
        return "empty" if pd.isna(values).all() else "category"
    values = prepare_values(name, values, notation)
    has_identifier_name = match_name(name, IDENTIFIER_NAME_PATTERN)
    if isinstance(values, Cells):
        content_type = infer_content_type(values)
        if content_type != "number":
            return {"text": "category", "boolean": "number"}.get(content_type, content_type)
        is_code = has_identifier_name and values.is_integer[values.is_present].all()
        return "category" if is_code else "number"
    if pd.isna(values).all():
        return "empty"
    if has_identifier_name and values.dtype.kind in "iu" and pd.Series(values).min() >= 0:
        return "category"
    return "date" if values.dtype.kind == "M" else "number"


def _fit_category(name: str, values: Any, keep_all_levels: bool) -> Column:
    """Return a category whose levels are the labels that `select_levels` keeps, as spelled."""
    selection = select_levels(Cells.from_values(name, values), keep_all_levels)
    if selection.is_empty:
        return Column(name, empty=True)
    labels = np.asarray(factorize_values(values, name)[1], dtype=object)
    labels = labels[selection.is_level[: len(labels)]]  # Cells appends "" for missing values
    levels = set(map(format_value, labels))
    label_type = _LABEL_TYPES.get(pd.api.types.infer_dtype(labels), "text")
    if selection.is_pooled.any():
        levels.add(POOLED_LEVEL)
        label_type = "text"
    return Column(name, "category", levels=tuple(sorted(levels)), label_type=label_type)


def fit_column(column: Column, values: Any, notation: Notation) -> tuple[Column, Array]:
    """Infer the unit, date order and time zone of a number or date ``column`` from ``values``.

    Return the completed column and the (N,) encoded values.
    """
    values = prepare_values(column.name, values, notation)
    if column.kind == "date" and values.dtype.kind == "M":
        zone = pd.DatetimeIndex(values).tz
        column = replace(column, zone=zone and pa.timestamp("us", zone).tz)
    elif column.kind == "date":
        cells = Cells.from_values(column.name, values, notation.missing)
        dates = read_dates(cells, column.date_order)
        zone = None if np.isnan(dates.utc_offsets).all() else "UTC"
        column = replace(column, date_order=dates.order, zone=zone)
        return column, _convert_parsed_dates(column, dates)
    elif isinstance(values, Cells):
        numbers, unit = read_numbers(values, notation)
        return replace(column, unit=unit, dash_is_zero=values.is_accounting_format), numbers
    elif values.dtype.kind == "m":
        column = replace(column, unit=TIMEDELTA_UNIT)
    return column, encode_values(column, values, notation)


def encode_values(column: Column, values: Any, notation: Notation) -> Array:
    """Return the (N,) numbers of ``values``, read as ``column`` was read in training."""
    if column.empty:
        return np.full(len(values), np.nan)
    if column.kind == "category":
        return _encode_labels(column, values, notation)
    values = prepare_values(column.name, values, notation)
    if column.kind == "number":
        return replace_with_nan(_encode_numbers(column, values, notation), column.sentinels)
    if values.dtype.kind == "M":
        return _to_local_seconds(values, column.zone)
    cells = Cells.from_values(column.name, values, notation.missing)
    return _convert_parsed_dates(column, read_dates(cells, column.date_order))


def _encode_labels(column: Column, values: Any, notation: Notation) -> Array:
    if isinstance(values, Cells):
        codes = values.codes
        labels = values.raw_texts.to_pylist()
    else:
        codes, labels = factorize_values(values, column.name)
    level_indices = [column.encode_label(label, notation) for label in labels]
    return np.array([*level_indices, np.nan])[codes]


def _encode_numbers(column: Column, values: Any, notation: Notation) -> Array:
    """Convert ``values`` to the unit of ``column``. Raise `InputError` for another unit."""
    if values.dtype.kind in "biuf":
        numbers = values if has_numpy_dtype(values) else values.to_numpy(float, na_value=np.nan)
        return replace_with_nan(numbers.astype(float, copy=False), notation.missing_numbers)
    if values.dtype.kind == "m":
        seconds = pd.TimedeltaIndex(values).to_numpy() / SECOND
        return seconds / 3600 if column.unit in HOUR_UNITS else seconds
    cells = Cells.from_values(column.name, values, notation.missing).with_fitted_unit(column.unit)
    numbers, unit = read_numbers(cells, notation, column.dash_is_zero)
    if column.unit == TIMEDELTA_UNIT and unit in HOUR_UNITS:
        return 3600 * numbers
    has_value = cells.without_bare_units.is_present
    if has_value.any() and not are_units_compatible(unit, column.unit):
        expected_unit = f"in {column.unit!r}" if column.unit else "with no unit"
        problem = f"but the model was fitted on numbers {expected_unit}. Write them that way."
        raise cells.make_error(has_value, problem)
    return numbers


def _convert_parsed_dates(column: Column, dates: ParsedDates) -> Array:
    """Return seconds since 1970 in the column's zone. A time with no UTC offset is local."""
    has_offset = ~np.isnan(dates.utc_offsets)
    if not (column.zone and has_offset.any()):
        return dates.seconds
    utc_times = pd.DatetimeIndex(column.decode_numbers(dates.seconds - dates.utc_offsets), tz="UTC")
    return np.where(has_offset, _to_local_seconds(utc_times, column.zone), dates.seconds)


def _to_local_seconds(values: Any, zone: str | None) -> Array:
    """Convert datetimes to seconds since 1970 in local time: of ``zone``, or else of their own."""
    if has_numpy_dtype(values):
        return (values - EPOCH) / SECOND
    dates = pd.DatetimeIndex(values)
    if dates.tz is None:
        return (dates.to_numpy() - EPOCH) / SECOND
    utc_times = dates.tz_convert(None).as_unit("us").to_numpy()
    clipped_times = np.clip(utc_times, *ZONED_DATE_RANGE)
    zoned_times = pd.DatetimeIndex(clipped_times, tz="UTC").tz_convert(zone or dates.tz)
    utc_offsets = zoned_times.tz_localize(None).to_numpy() - clipped_times
    return (utc_times + utc_offsets - EPOCH) / SECOND
