"""The user's options for an ambiguous file, and the limits on a table's size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bttkm.data.column import COLUMN_TYPES, DATE_ORDERS
from bttkm.errors import InputError, Option
from bttkm.text import format_list


@dataclass(frozen=True)
class ReadOptions:
    """The validated keyword options of `read_training_table`, which describes each."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    letter_case: str | None = None
    missing: Sequence[str] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (".", ","))
        check_choice("date_order", self.date_order, DATE_ORDERS)
        check_choice("letter_case", self.letter_case, ("ignore", "keep"))
        for column_type in self.kinds.values():
            check_choice("kinds", column_type, (*COLUMN_TYPES, "ignore"))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no text encoding called {self.encoding!r}.") from None
        if isinstance(self.missing, str) or not all(isinstance(text, str) for text in self.missing):
            raise InputError(Option("missing"), " must be a list of strings.")


@dataclass(frozen=True)
class SizeLimits:
    """The largest table that is read. Byte counts are of the decompressed content."""

    bytes: int = 1_000_000_000
    workbook_bytes: int = 250_000_000
    json_bytes: int = 100_000_000
    cells: int = 100_000_000
    columns: int = 5_000

    def check_count(self, limit_name: str, count: int) -> None:
        """Raise `InputError` if ``count`` exceeds the field called ``limit_name``."""
        limit = getattr(self, limit_name)
        if count > limit:
            raise InputError(
                f"The table is too large: the limit is {limit:,} {limit_name.replace('_', ' ')}, "
                f"and it has at least {count:,}. Split it, or take a sample."
            )


DEFAULT_LIMITS = SizeLimits()


def check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    """Raise `InputError` unless the option ``name`` has a ``value`` in ``choices``, or None."""
    if value is not None and value not in choices:
        raise InputError(Option(name), f" takes one of {format_list(choices)}, not {value!r}.")
