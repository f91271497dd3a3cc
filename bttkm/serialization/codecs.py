"""The `Codec` protocol, and the codecs of scalars and containers."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from bttkm.serialization.store import ArrayStore, CorruptModelError, annotate_errors, require

MAX_BOUNDED_COUNT = 20_000  # a fit with more basis functions would take terabytes


class Codec(Protocol):
    """A conversion between Python values and JSON data."""

    def encode_value(self, value: Any, store: ArrayStore, /) -> Any:
        """Return ``value`` as JSON data, and add its arrays to ``store``."""

    def decode_value(self, data: Any, store: ArrayStore, /) -> Any:
        """Return the value that ``data`` encodes, or raise `CorruptModelError` if it is invalid."""


@dataclass
class Scalar:
    """A JSON value of ``value_type`` that passes ``is_valid``, as ``constraint`` describes."""

    value_type: type
    constraint: str = "any value"
    is_valid: Callable[[Any], object] = lambda value: True

    def encode_value(self, value: Any, store: ArrayStore) -> Any:
        return self.value_type(value)

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        if type(data) is not self.value_type or not self.is_valid(data):
            raise CorruptModelError(
                f"got {data!r:.60}; expected {self.value_type.__name__} ({self.constraint})"
            )
        return data


BOOLEAN = Scalar(bool)
STRING = Scalar(str)
FINITE = Scalar(float, "finite", math.isfinite)
POSITIVE = Scalar(float, "finite and > 0", lambda value: 0 < value < math.inf)
NONNEGATIVE = Scalar(float, "finite and >= 0", lambda value: 0 <= value < math.inf)
NONNEGATIVE_INTEGER = Scalar(int, ">= 0", lambda value: value >= 0)
# For a count from which prediction allocates an array.
BOUNDED_COUNT = Scalar(
    int, f"0 to {MAX_BOUNDED_COUNT}", lambda value: 0 <= value <= MAX_BOUNDED_COUNT
)


@dataclass
class Choice:
    """One of the strings in ``options``."""

    options: Collection[str]

    def encode_value(self, value: str, store: ArrayStore) -> str:
        return str(value)

    def decode_value(self, data: Any, store: ArrayStore) -> str:
        if type(data) is not str or data not in self.options:
            raise CorruptModelError(f"got {data!r:.60}; expected one of {list(self.options)}")
        return data


@dataclass
class NamedInstance:
    """One of ``instances``, which have distinct classes, stored as its name."""

    instances: Mapping[str, Any]

    def encode_value(self, value: Any, store: ArrayStore) -> str:
        name_by_class = {type(instance): name for name, instance in self.instances.items()}
        return name_by_class[type(value)]

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        return self.instances[Choice(self.instances).decode_value(data, store)]


@dataclass
class OptionalLimit:
    """A finite interval limit, or null for the infinite limit ``infinity``."""

    infinity: float

    def encode_value(self, value: float, store: ArrayStore) -> float | None:
        return None if value == self.infinity else float(value)

    def decode_value(self, data: Any, store: ArrayStore) -> float:
        return self.infinity if data is None else FINITE.decode_value(data, store)


LOWER_LIMIT = OptionalLimit(-math.inf)
UPPER_LIMIT = OptionalLimit(math.inf)


@dataclass
class Nullable:
    """A value of ``codec``, or None."""

    codec: Codec

    def encode_value(self, value: Any, store: ArrayStore) -> Any:
        return None if value is None else self.codec.encode_value(value, store)

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        return None if data is None else self.codec.decode_value(data, store)


class TrainingData(Nullable):
    """A value that describes single training rows: null unless ``store.include_training_data``."""

    def encode_value(self, value: Any, store: ArrayStore) -> Any:
        return super().encode_value(value, store) if store.include_training_data else None


@dataclass
class ListOf:
    """A list of at least ``min_length`` values of ``codec``."""

    codec: Codec
    min_length: int = 1

    def encode_value(self, value: Any, store: ArrayStore) -> list[Any]:
        return [self.codec.encode_value(item, store) for item in value]

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        if type(data) is not list or len(data) < self.min_length:
            raise CorruptModelError(
                f"got {data!r:.60}; expected a list of length >= {self.min_length}"
            )
        items = []
        for index, item in enumerate(data):
            with annotate_errors(index):
                items.append(self.codec.decode_value(item, store))
        return items


class TupleOf(ListOf):
    """A `ListOf` that is decoded to a tuple."""

    def decode_value(self, data: Any, store: ArrayStore) -> tuple[Any, ...]:
        return tuple(super().decode_value(data, store))


@dataclass
class DictOf:
    """A dict from strings to values of ``codec``."""

    codec: Codec

    def encode_value(self, value: Mapping[str, Any], store: ArrayStore) -> dict[str, Any]:
        return {key: self.codec.encode_value(item, store) for key, item in value.items()}

    def decode_value(self, data: Any, store: ArrayStore) -> dict[str, Any]:
        check_is_object(data)
        items = {}
        for key, item in data.items():
            with annotate_errors(key):
                items[key] = self.codec.decode_value(item, store)
        return items


@dataclass
class Pair:
    """A tuple of a value of ``first`` and a value of ``second``."""

    first: Codec
    second: Codec

    def encode_value(self, value: Any, store: ArrayStore) -> list[Any]:
        return [self.first.encode_value(value[0], store), self.second.encode_value(value[1], store)]

    def decode_value(self, data: Any, store: ArrayStore) -> tuple[Any, Any]:
        if type(data) is not list or len(data) != 2:
            raise CorruptModelError(f"got {data!r:.60}; expected a list of length 2")
        return self.first.decode_value(data[0], store), self.second.decode_value(data[1], store)


@dataclass
class Shared:
    """A hashable value of ``codec`` that is stored once, as an index into the shared records."""

    codec: Codec

    def encode_value(self, value: Any, store: ArrayStore) -> int:
        if value not in store.shared_indices:
            record = self.codec.encode_value(value, store)
            store.shared_indices[value] = len(store.shared_records)
            store.shared_objects[len(store.shared_records)] = value
            store.shared_records.append(record)
        return store.shared_indices[value]

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        index = NONNEGATIVE_INTEGER.decode_value(data, store)
        if index not in store.shared_objects:
            require(index < len(store.shared_records), f"shared record {index} does not exist")
            record = store.shared_records[index]
            store.shared_objects[index] = self.codec.decode_value(record, store)
        return store.shared_objects[index]


def check_is_object(data: Any) -> None:
    """Raise `CorruptModelError` unless ``data`` is a JSON object."""
    if type(data) is not dict:
        raise CorruptModelError(f"got {data!r:.60}; expected a JSON object")
