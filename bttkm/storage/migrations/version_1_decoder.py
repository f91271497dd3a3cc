"""Decoding version 1, which stored an estimator's attributes under the names of its classes.

No constructor that the file names is called: a record becomes a plain namespace.
"""

import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
lazy import pandas as pd

from bttkm.serialization import CorruptModelError
from bttkm.serialization.parameters import restore_random_state


class Version1Decoder:
    """Decodes JSON scalars and lists as they are, and any other value from ``{tag: content}``."""

    def __init__(self, arrays: Mapping[str, np.ndarray], basis: Callable[..., Any] | None) -> None:
        self._arrays = arrays
        self._basis = basis
        self._objects: list[Any] = []  # the tag "same" refers to these by index

    def decode_value(self, data: Any) -> Any:
        """Return the value of ``data``. A record has its class name as the attribute ``record``."""
        match data:
            case list():
                return [self.decode_value(item) for item in data]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(self.decode_value(items))
            case {"dict": items}:
                return dict(self.decode_value(items))
            case {"scalar": reference}:
                return self._get_array(*reference)[()]
            case {"same": index}:
                return self._objects[index]
            case dict():
                value = self._decode_object(data)
                self._objects.append(value)
                return value
        return data

    def _decode_object(self, data: dict[str, Any]) -> Any:
        match data:
            case {"array": reference} | {"index": reference}:
                return self._get_array(*reference)
            case {"labels": [shape, items]}:
                return np.fromiter(self.decode_value(items), object).reshape(shape)
            case {"random_state": state}:
                return restore_random_state(self.decode_value(state))
            case {"timestamp": text}:
                return pd.Timestamp(text)
            case {"function": _}:
                return self._basis
            case {"record": [class_name, fields]}:
                values = {name: self.decode_value(item) for name, item in fields.items()}
                return SimpleNamespace(record=class_name, **values)
        raise CorruptModelError(f"unknown tag in {data!r:.60}")

    def _get_array(self, member: str, start: int, shape: list[int], axes: list[int]) -> np.ndarray:
        """Return the array that was stored with its axes in the order ``axes``."""
        entries = self._arrays[member][start : start + math.prod(shape)]
        return entries.reshape(shape).transpose(np.argsort(axes).tolist()).copy()
