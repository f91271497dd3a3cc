"""Conversion of a whole column of text to numbers or dates, with an error for any ambiguity."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bttkm.data.column import DATE_ORDERS, EPOCH, SECOND, Notation, replace_with_nan
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.dates import extract_date_fields, parse_day_seconds, parse_utc_offsets
from bttkm.data.parsing.durations import parse_clock_seconds
from bttkm.data.parsing.numbers import are_units_compatible
from bttkm.data.parsing.patterns import factorize_texts
from bttkm.errors import Option
from bttkm.typing import Array


class ParsedDates(NamedTuple):
    """Each row's local seconds since 1970 and its UTC offset (NaN if none), and the field order.

    ``order`` is None if the values do not determine it.
    """

    seconds: Array
    utc_offsets: Array
    order: str | None


def infer_decimal_mark(columns: Iterable[object]) -> str | None:
    """Return the decimal mark that some numeric ``columns`` require and none contradicts."""
    valid_marks = [_find_valid_marks(cells) for cells in columns if isinstance(cells, Cells)]
    required_marks = {marks[0] for marks in valid_marks if len(marks) == 1}
    return required_marks.pop() if len(required_marks) == 1 else None


def _find_valid_marks(cells: Cells) -> list[str]:
    """Return the decimal marks with which every present value is a number."""
    is_present = cells.without_bare_units.is_present
    candidates = cells.numbers.by_decimal_mark.items()
    return [mark for mark, numbers in candidates if not np.isnan(numbers[is_present]).any()]


def _format_alternatives(option_name: str, values: Iterable[str]) -> list[str | Option]:
    """Return the pieces of the message " Pass option=a or option=b"."""
    pieces: list[str | Option] = []
    for value in values:
        pieces += [" or " if pieces else " Pass ", Option(option_name, value)]
    return pieces


def _format_advice(cells: Cells, correction: str) -> list[str | Option]:
    """Return the pieces of a message with the three ways to resolve an invalid value."""
    return [
        f" {correction}, pass its text to ",
        Option("missing"),
        " if it marks a missing value, or fit with ",
        Option("kinds", {cells.name: "category"}),
        ".",
    ]


def read_numbers(cells: Cells, notation: Notation, dash_is_zero: bool = False) -> tuple[Array, str]:
    """Return the (N,) numbers in ``cells``, with NaN for missing values, and their common unit.

    A dash is zero if ``dash_is_zero`` or if the cells are in accounting format. Booleans are 0 and
    1. Raise `InputError` for a word, an infinity, mixed units or an ambiguous decimal mark.
    """
    cells = cells.without_bare_units
    is_invalid = cells.is_present & ~cells.is_number
    if is_invalid.any():
        if not cells.match_all_present("true|false|yes|no|0|1"):
            advice = _format_advice(cells, "Correct it")
            raise cells.make_error(is_invalid, "which is not a number.", *advice)
        booleans = np.where(cells.is_present, cells.match_pattern("true|yes|1"), np.nan)
        return booleans[cells.codes], ""
    decimal_mark = _choose_decimal_mark(cells, notation)
    numbers = np.where(cells.is_present, cells.numbers.by_decimal_mark[decimal_mark], np.nan)
    if np.isinf(numbers).any():
        problem = "which is infinite. Correct it or empty the cell."
        raise cells.make_error(np.isinf(numbers), problem)
    if dash_is_zero or cells.is_accounting_format:
        numbers[cells.is_dash] = 0
    numbers = replace_with_nan(numbers, notation.missing_numbers)
    return numbers[cells.codes], _find_common_unit(cells)


def _choose_decimal_mark(cells: Cells, notation: Notation) -> str:
    """Return the only mark that fits ``cells``, or else that of ``notation``."""
    valid_marks = _find_valid_marks(cells)
    if len(valid_marks) == 1:
        return valid_marks[0]
    with_point = cells.numbers.by_decimal_mark["."]
    with_comma = cells.numbers.by_decimal_mark[","]
    if not valid_marks:
        point_example = cells.describe_first(cells.is_present & np.isnan(with_comma))
        raise cells.make_error(
            cells.is_present & np.isnan(with_point),
            f"with a decimal comma, and {point_example}, with a decimal point. "
            "Write them all one way.",
        )
    is_ambiguous = cells.is_present & (with_point != with_comma)
    if notation.decimal or not is_ambiguous.any():
        return notation.decimal or "."
    # In a file separated by semicolons or tabs, 1.234 may be 1234. Elsewhere it is not.
    if (
        notation.separator in ("", ",", " ")
        and not cells.match_pattern(".*,.*")[is_ambiguous].any()
    ):
        return "."
    raise cells.make_error(
        is_ambiguous,
        "where the mark could be a decimal mark or a thousands mark.",
        *_format_alternatives("decimal", ".,"),
        " to name the decimal mark.",
    )


def _find_common_unit(cells: Cells) -> str:
    """Return the most frequent unit. Raise `InputError` if another is incompatible with it."""
    all_units = cells.numbers.units
    unit_codes = cells.numbers.unit_codes
    counts = np.bincount(unit_codes[cells.is_present], minlength=len(all_units))
    units = [all_units[code] for code in np.argsort(-counts, kind="stable") if counts[code]]
    common_unit = next(
        (unit for unit in units if unit and are_units_compatible(unit, units[0])), ""
    )
    other_units = [unit for unit in units if not are_units_compatible(unit, common_unit)]
    if other_units:
        has_other_unit = cells.is_present & np.isin(all_units, other_units)[unit_codes]
        example = cells.describe_first(cells.is_present & ~has_other_unit)
        advice = _format_advice(cells, "Write all in one unit")
        problem = f"whose unit differs from that of {example}."
        raise cells.make_error(has_other_unit, problem, *advice)
    return common_unit


def read_dates(cells: Cells, order: str | None) -> ParsedDates:
    """Parse ``cells`` in the field ``order``, or if None in the order that makes all valid.

    Raise `InputError` for an invalid date, or if two valid orders give different dates.
    """
    is_present = cells.is_present
    if cells.match_all_present(r"\d{4}-\d\d-\d\d([T ]\d\d(:[\d:.]+)?)?"):  # Arrow is faster
        with suppress(pa.ArrowInvalid):
            timestamps = pc.if_else(is_present, cells.texts, None).cast(pa.timestamp("us"))
            seconds = (np.asarray(timestamps) - EPOCH) / SECOND
            return ParsedDates(seconds[cells.codes], np.full(len(cells), np.nan), order)
    groups = extract_date_fields(cells.texts)
    days, day_codes = factorize_texts(groups["day"])
    seconds_by_order = {
        name: np.array([parse_day_seconds(day, name) for day in days.to_pylist()])[day_codes]
        for name in ([order] if order else DATE_ORDERS)
    }
    failure_counts = {
        name: np.isnan(seconds[is_present]).sum() for name, seconds in seconds_by_order.items()
    }
    best_order = min(failure_counts, key=failure_counts.__getitem__)
    day_seconds = seconds_by_order[best_order]
    if failure_counts[best_order]:
        depends_on_order = order or len(set(failure_counts.values())) > 1
        qualifier = f" in the order {best_order}" if depends_on_order else ""
        raise cells.make_error(
            is_present & np.isnan(day_seconds),
            f"which cannot be read as a date{qualifier}.",
            *_format_advice(cells, "Write it like 2024-01-31"),
        )
    valid_orders = [name for name, count in failure_counts.items() if not count]
    differs = np.any([seconds_by_order[name] != day_seconds for name in valid_orders], axis=0)
    if (is_present & differs).any():
        raise cells.make_error(
            is_present & differs,
            "where the order of day, month and year is ambiguous.",
            *_format_alternatives("date_order", valid_orders),
            ".",
        )
    seconds = np.where(is_present, day_seconds + parse_clock_seconds(groups["time"]), np.nan)
    return ParsedDates(
        seconds=seconds[cells.codes],
        utc_offsets=parse_utc_offsets(groups["zone"])[cells.codes],
        order=best_order if len(valid_orders) == 1 else None,
    )
