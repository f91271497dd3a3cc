"""The record of a schema in a model file. Its keys are the field names of the classes."""

from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd

from bttkm.data.column import DATE_ORDERS, LABEL_PARSERS, Column
from bttkm.errors import InputError
from bttkm.serialization import (
    BOOLEAN,
    FINITE,
    STRING,
    ArrayStore,
    Choice,
    Constraint,
    CorruptModelError,
    Nullable,
    Record,
    Scalar,
    TaggedUnion,
    TupleOf,
)


class SchemaFields(NamedTuple):
    """The fields of a `Schema`, with those of its `Notation` at the top level."""

    separator: str
    decimal: str | None
    missing: tuple[str, ...]
    named: bool
    columns: tuple[Column, ...]
    targets: tuple[Column, ...]


def _are_distinct(texts: Collection[str]) -> bool:
    return len(set(texts)) == len(texts)


def _has_valid_levels(column: Column) -> bool:
    try:
        column.decode_numbers([])  # parses every level
    except ValueError:
        return False
    return _are_distinct(column.levels)


def _is_time_zone(name: str) -> bool:
    try:
        return pd.Timestamp(0, tz=name).tz is not None
    except ValueError, LookupError, OSError:
        return False


COLUMN = TaggedUnion(
    "kind",
    number=Record(
        Column,
        name=STRING,
        kind=STRING,
        unit=STRING,
        dash_is_zero=BOOLEAN,
        empty=BOOLEAN,
        sentinels=TupleOf(FINITE, min_length=0),
    ),
    category=Record(
        Column,
        Constraint("the levels are distinct values of label_type", _has_valid_levels),
        name=STRING,
        kind=STRING,
        levels=TupleOf(STRING, min_length=0),
        label_type=Choice(LABEL_PARSERS),
    ),
    date=Record(
        Column,
        name=STRING,
        kind=STRING,
        date_order=Nullable(Choice(DATE_ORDERS)),
        zone=Nullable(Scalar(str, "a time zone name or a UTC offset", _is_time_zone)),
    ),
)
SCHEMA_FIELDS = Record(
    SchemaFields,
    Constraint(
        "named columns have distinct names",
        lambda fields: not fields.named or _are_distinct([c.name for c in fields.columns]),
    ),
    separator=Scalar(str, "at most one character", lambda text: len(text) <= 1),
    decimal=Nullable(Choice((".", ","))),
    missing=TupleOf(STRING, min_length=0),
    named=BOOLEAN,
    columns=TupleOf(COLUMN),
    targets=TupleOf(COLUMN, min_length=0),
)


def encode_schema_fields(fields: SchemaFields) -> dict[str, Any]:
    """Return ``fields`` as JSON-compatible data."""
    return SCHEMA_FIELDS.encode_value(fields, ArrayStore())


def decode_schema_fields(record: Any) -> SchemaFields:
    """Return the fields that ``record`` encodes. Raise `InputError` if it is invalid."""
    try:
        return SCHEMA_FIELDS.decode_value(record, ArrayStore())
    except CorruptModelError as error:
        raise InputError(f"The schema is damaged ({error}).") from None
