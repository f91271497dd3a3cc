"""Inputs with a special role: the exposure, the time, and those with a monotone effect."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bttkm.data.schema import Schema
from bttkm.errors import InputError, Option
from bttkm.text import format_list
from bttkm.typing import Array


class InputRoles(NamedTuple):
    """Input indices. ``monotonic_signs`` pairs an index with +1 (increasing) or −1 (decreasing).

    ``time_periods`` holds the seasonal periods that were found in a time that is a number.
    """

    exposure_index: int | None = None
    time_index: int | None = None
    monotonic_signs: tuple[tuple[int, int], ...] = ()
    time_periods: tuple[float, ...] = ()


def resolve_roles(
    schema: Schema, inputs: Array, exposure_column: Any, time_column: Any, monotonic_cst: Any
) -> InputRoles:
    """Validate the estimator parameters of these names against the encoded training ``inputs``."""
    exposure_index = None
    if exposure_column is not None:
        exposure_index = _find_input(schema, exposure_column, "exposure_column", ["number"])
        check_exposure(inputs[:, exposure_index], schema.names[exposure_index])
    signs = _resolve_monotonic_signs(schema, monotonic_cst)
    if time_column is None:
        time_index = _select_date_input(schema, inputs, excluded=signs)
    else:
        time_index = _find_input(schema, time_column, "time_column", ["number", "date"])
    indices = [index for index in (exposure_index, time_index, *signs) if index is not None]
    for index in indices:
        if indices.count(index) > 1:
            raise InputError(
                f"The input {schema.names[index]!r} can be in only one of ",
                Option("exposure_column"),
                ", ",
                Option("time_column"),
                " and ",
                Option("monotonic_cst"),
                ".",
            )
    return InputRoles(exposure_index, time_index, tuple(signs.items()))


def check_exposure(exposure: Array, name: str) -> None:
    """Raise `InputError` for the first row whose ``exposure`` is missing, zero or negative."""
    is_invalid = ~(exposure > 0)
    if is_invalid.any():
        row = is_invalid.argmax()
        value = "missing" if np.isnan(exposure[row]) else f"{exposure[row]:g}"
        raise InputError(f"The exposure {name!r} must be positive, but is {value} in row {row}.")


def _resolve_monotonic_signs(schema: Schema, monotonic_cst: Any) -> dict[int, int]:
    """Map each constrained input's index to its sign, from a mapping or one sign for each input."""
    option = Option("monotonic_cst")
    if monotonic_cst is None:
        return {}
    if not isinstance(monotonic_cst, Mapping):
        if np.shape(monotonic_cst) != (len(schema.names),):
            raise InputError(
                option,
                f" must map input names to 1 or -1, or list a sign for each of the "
                f"{len(schema.names)} inputs; got {monotonic_cst!r}.",
            )
        monotonic_cst = dict(enumerate(monotonic_cst))
    signs = {}
    for column, sign in monotonic_cst.items():
        if not np.isscalar(sign) or sign not in (-1, 0, 1):
            raise InputError(option, f" must be 1, -1 or 0 for {column!r}; got {sign!r}.")
        column_types = ["number", "date"] if sign else ["number", "date", "category"]
        index = _find_input(schema, column, option.name, column_types)
        if sign:
            signs[index] = 1 if sign == 1 else -1
    return signs


def _find_input(schema: Schema, column: Any, option_name: str, column_types: list[str]) -> int:
    """Return the index of ``column``, a name or an index, whose type is one of ``column_types``."""
    if isinstance(column, str) and column in schema.names:
        index = schema.names.index(column)
    elif isinstance(column, int | np.integer) and 0 <= column < len(schema.names):
        index = int(column)
    else:
        raise InputError(
            Option(option_name),
            f" names {column!r}, but the inputs are {format_list(schema.names)}.",
        )
    if schema.column_types[index] not in column_types:
        raise InputError(
            Option(option_name),
            f" needs a {' or a '.join(column_types)}, but {schema.names[index]!r} is a "
            f"{schema.column_types[index]}.",
        )
    return index


def _select_date_input(schema: Schema, inputs: Array, excluded: Mapping[int, int]) -> int | None:
    """Return the date input that is best sorted, in either direction; the first on a tie."""

    def measure_order(index: int) -> float:
        steps = np.sign(np.diff(inputs[:, index]))
        return round(abs(np.nansum(steps)) / max(np.nansum(np.abs(steps)), 1.0), 1)

    is_date = np.equal(schema.column_types, "date")
    candidates = [index for index in np.flatnonzero(is_date).tolist() if index not in excluded]
    return max(candidates, key=measure_order, default=None)
