"""Codecs that convert records to JSON and flat arrays, and validate them on the way back.

A package declares a `Record` for each of its stored classes, in a ``records.py`` beside them.

Examples
--------
>>> from dataclasses import dataclass
>>> @dataclass
... class Interval:
...     low: float
...     high: float
...     is_closed: bool = True
>>> INTERVAL = Record(
...     Interval,
...     Constraint("low <= high", lambda interval: interval.low <= interval.high),
...     low=FINITE,
...     high=FINITE,
...     is_closed=Field(BOOLEAN, has_default=True),
... )
>>> INTERVAL.encode_value(Interval(0, 1), ArrayStore())
{'low': 0.0, 'high': 1.0, 'is_closed': True}
>>> INTERVAL.decode_value({"low": 0.0, "high": 1.0}, ArrayStore())
Interval(low=0.0, high=1.0, is_closed=True)
"""

from bttkm.serialization.arrays import (
    INDICES,
    MASK,
    MATRIX,
    MATRIX_STACK,
    MATRIX_WITH_NAN,
    NONNEGATIVE_MATRIX,
    NONNEGATIVE_VECTOR,
    SORTED_VECTOR,
    VECTOR,
    ArrayOf,
)
from bttkm.serialization.codecs import (
    BOOLEAN,
    BOUNDED_COUNT,
    FINITE,
    LOWER_LIMIT,
    NONNEGATIVE,
    NONNEGATIVE_INTEGER,
    POSITIVE,
    STRING,
    UPPER_LIMIT,
    Choice,
    Codec,
    DictOf,
    ListOf,
    NamedInstance,
    Nullable,
    Pair,
    Scalar,
    Shared,
    TrainingData,
    TupleOf,
)
from bttkm.serialization.parameters import LABELS, PARAMETER, CustomBasisFunction
from bttkm.serialization.records import Constraint, Field, Record, TaggedUnion
from bttkm.serialization.store import ArrayStore, CorruptModelError, annotate_errors, require

__all__ = [
    "BOOLEAN",
    "BOUNDED_COUNT",
    "FINITE",
    "INDICES",
    "LABELS",
    "LOWER_LIMIT",
    "MASK",
    "MATRIX",
    "MATRIX_STACK",
    "MATRIX_WITH_NAN",
    "NONNEGATIVE",
    "NONNEGATIVE_INTEGER",
    "NONNEGATIVE_MATRIX",
    "NONNEGATIVE_VECTOR",
    "PARAMETER",
    "POSITIVE",
    "SORTED_VECTOR",
    "STRING",
    "UPPER_LIMIT",
    "VECTOR",
    "ArrayOf",
    "ArrayStore",
    "Choice",
    "Codec",
    "Constraint",
    "CorruptModelError",
    "CustomBasisFunction",
    "DictOf",
    "Field",
    "ListOf",
    "NamedInstance",
    "Nullable",
    "Pair",
    "Record",
    "Scalar",
    "Shared",
    "TaggedUnion",
    "TrainingData",
    "TupleOf",
    "annotate_errors",
    "require",
]
