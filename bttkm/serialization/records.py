"""The codecs of objects with named fields, and of a choice between their classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bttkm.serialization.codecs import Choice, Codec, check_is_object
from bttkm.serialization.store import ArrayStore, CorruptModelError, annotate_errors


class Constraint(NamedTuple):
    """A condition on several fields of a decoded object, and its text for error messages."""

    description: str
    is_satisfied: Callable[[Any], object]


class Field(NamedTuple):
    """A key of a `Record` that needs more than its codec.

    ``attribute`` is the field's name in the class, if that differs from the key. With
    ``has_default``, a file may lack the key, and the constructor's default applies.
    """

    codec: Codec
    attribute: str | None = None
    has_default: bool = False


class Record:
    """An instance of ``record_class``, stored as a JSON object with one key per field.

    Encoding reads each field as an attribute. Decoding passes each to the constructor as a keyword
    argument, and then checks ``constraints``.
    """

    def __init__(
        self, record_class: type, /, *constraints: Constraint, **fields: Codec | Field
    ) -> None:
        self.record_class = record_class
        self.constraints = constraints
        self.fields = {
            key: field if isinstance(field, Field) else Field(field)
            for key, field in fields.items()
        }

    def encode_value(self, value: Any, store: ArrayStore) -> dict[str, Any]:
        return {
            key: field.codec.encode_value(getattr(value, field.attribute or key), store)
            for key, field in self.fields.items()
        }

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        self._check_keys(data)
        arguments = {}
        for key, item in data.items():
            field = self.fields[key]
            with annotate_errors(key):
                arguments[field.attribute or key] = field.codec.decode_value(item, store)
        value = self.record_class(**arguments)
        for constraint in self.constraints:
            if not constraint.is_satisfied(value):
                raise CorruptModelError(f"violates the constraint {constraint.description!r}")
        return value

    def _check_keys(self, data: Any) -> None:
        """Raise unless ``data`` is a dict with every required key and no unknown key."""
        check_is_object(data)
        for key in data:
            if key not in self.fields:
                raise CorruptModelError(f"unknown key {key!r:.60}; expected {list(self.fields)}")
        for key, field in self.fields.items():
            if key not in data and not field.has_default:
                raise CorruptModelError(f"the key {key!r} is missing")


class TaggedUnion:
    """One of several records, stored with its tag under ``tag_key``.

    Encoding selects the record by the value's exact class. Records that share a class declare
    ``tag_key`` as one of their own fields, whose value then selects the record.
    """

    def __init__(self, tag_key: str = "type", /, **records: Record) -> None:
        self.tag_key = tag_key
        self.records = records

    def register_record(self, tag: str, record: Record) -> None:
        """Add ``record`` under ``tag``. Raise `ValueError` if another record has that tag."""
        if self.records.setdefault(tag, record) is not record:
            raise ValueError(f"The tag {tag!r} is already registered.")

    def get_tag(self, value: Any) -> str:
        """Return the tag of the record that stores ``value``, or raise `TypeError`."""
        for tag, record in self.records.items():
            if record.record_class is not type(value):
                continue
            tag_field = record.fields.get(self.tag_key)
            if tag_field is None or getattr(value, tag_field.attribute or self.tag_key) == tag:
                return tag
        raise TypeError(f"No record is registered for {type(value).__name__}.")

    def encode_value(self, value: Any, store: ArrayStore) -> dict[str, Any]:
        tag = self.get_tag(value)
        return {self.tag_key: tag, **self.records[tag].encode_value(value, store)}

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        check_is_object(data)
        with annotate_errors(self.tag_key):
            tag = Choice(self.records).decode_value(data.get(self.tag_key), store)
        record = self.records[tag]
        if self.tag_key not in record.fields:
            data = {key: item for key, item in data.items() if key != self.tag_key}
        return record.decode_value(data, store)
