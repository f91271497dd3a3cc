"""The top-level record of a model file's header."""

from typing import Any, NamedTuple

from bttkm.data.schema import Schema
from bttkm.model.records import MODEL, SUMMARY
from bttkm.serialization import PARAMETER, STRING, ArrayStore, DictOf, Nullable, Record


class EstimatorState(NamedTuple):
    """All that a file holds of an estimator.

    ``method`` and the type of ``model`` select the estimator's class. ``parameters`` are its
    constructor's arguments. ``schema`` is None for a model of a tensor instead of a table.
    """

    method: str
    parameters: dict[str, Any]
    schema: Schema | None
    model: Any
    summary: Any


class SchemaCodec:
    """The codec of a `Schema`, whose record `bttkm.data` defines."""

    def encode_value(self, schema: Schema, store: ArrayStore) -> Any:
        return schema.to_record()

    def decode_value(self, data: Any, store: ArrayStore) -> Schema:
        return Schema.from_record(data)


ESTIMATOR_STATE = Record(
    EstimatorState,
    method=STRING,
    parameters=DictOf(PARAMETER),
    schema=Nullable(SchemaCodec()),
    model=MODEL,
    summary=SUMMARY,
)
