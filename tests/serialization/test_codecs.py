"""Codecs restore what they encoded, and their errors name the key and the value."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from bttkm import InputError
from bttkm.serialization import (
    FINITE,
    LABELS,
    PARAMETER,
    POSITIVE,
    SORTED_VECTOR,
    STRING,
    VECTOR,
    ArrayStore,
    Constraint,
    CorruptModelError,
    Field,
    ListOf,
    Record,
    Shared,
    TaggedUnion,
    TrainingData,
)


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    scale: float = 1.0


@dataclass
class Label:
    kind: str
    text: str = ""


INTERVAL = Record(
    Interval,
    Constraint("low <= high", lambda interval: interval.low <= interval.high),
    low=FINITE,
    upper=Field(FINITE, attribute="high"),
    scale=Field(POSITIVE, has_default=True),
)
INTERVALS = ListOf(TaggedUnion(interval=INTERVAL))


def run_round_trip(codec, value, **options):
    store = ArrayStore(**options)
    text = json.dumps(codec.encode_value(value, store), allow_nan=False)
    loaded_store = ArrayStore(store.concatenate_arrays(), store.shared_records)
    return codec.decode_value(json.loads(text), loaded_store)


def test_restores_records():
    intervals = [Interval(0.0, 1.0, 2.0), Interval(-1.0, 3.0)]
    assert run_round_trip(INTERVALS, intervals) == intervals


def test_uses_constructor_default_for_absent_key():
    assert INTERVAL.decode_value({"low": 0.0, "upper": 1.0}, ArrayStore()) == Interval(0.0, 1.0)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"scale": -2.0}, "0.scale: got -2.0; expected float (finite and > 0)"),
        ({"low": "a"}, "0.low: got 'a'; expected float (finite)"),
        ({"low": 5.0}, "0: violates the constraint 'low <= high'"),
        ({"width": 5.0}, "0: unknown key 'width'"),
        ({"type": "circle"}, "0.type: got 'circle'; expected one of ['interval']"),
    ],
)
def test_error_names_key_and_value(changes, expected):
    data = {"type": "interval", "low": 0.0, "upper": 1.0} | changes
    with pytest.raises(CorruptModelError, match=re.escape(expected)):
        INTERVALS.decode_value([data], ArrayStore())


def test_rejects_missing_key():
    with pytest.raises(CorruptModelError, match="'upper' is missing"):
        INTERVAL.decode_value({"low": 0.0}, ArrayStore())


def test_rejects_invalid_array():
    with pytest.raises(CorruptModelError, match="non-decreasing"):
        run_round_trip(SORTED_VECTOR, np.array([2.0, 1.0]))
    with pytest.raises(CorruptModelError, match="ndim=2"):
        run_round_trip(VECTOR, np.eye(2))
    with pytest.raises(CorruptModelError, match="distinct labels"):
        run_round_trip(LABELS, np.array(["a", "a"]))


def test_union_accepts_each_tag_once():
    union = TaggedUnion()
    with pytest.raises(TypeError, match="Interval"):
        union.encode_value(Interval(0.0, 1.0), ArrayStore())
    union.register_record("interval", INTERVAL)
    assert run_round_trip(union, Interval(0.0, 1.0)) == Interval(0.0, 1.0)
    with pytest.raises(ValueError, match="already registered"):
        union.register_record("interval", Record(Label))


def test_union_selects_by_field_among_records_of_one_class():
    union = TaggedUnion(
        "kind", empty=Record(Label, kind=STRING), text=Record(Label, kind=STRING, text=STRING)
    )
    labels = [Label("text", "a"), Label("empty")]
    assert run_round_trip(ListOf(union), labels) == labels


def test_stores_equal_values_once():
    store = ArrayStore()
    ListOf(VECTOR).encode_value([np.ones(3), np.ones(3)], store)
    assert store.concatenate_arrays()["f8"].shape == (3,)
    first, second = run_round_trip(ListOf(Shared(INTERVAL)), [Interval(0.0, 1.0)] * 2)
    assert first is second


def test_writes_training_data_only_on_request():
    assert run_round_trip(TrainingData(FINITE), 2.0) is None
    assert run_round_trip(TrainingData(FINITE), 2.0, include_training_data=True) == 2.0


@pytest.mark.parametrize(
    "value", [None, 3, np.inf, (1, "a"), [1.5], {"area": 1, 2: -1}, pd.Timestamp("2020-01-02")]
)
def test_restores_parameter(value):
    assert run_round_trip(PARAMETER, value) == value


def test_rejects_parameter_of_unsupported_type():
    with pytest.raises(InputError, match="cannot hold a complex"):
        PARAMETER.encode_value(1j, ArrayStore())
