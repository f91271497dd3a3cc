"""The codecs of values whose type the user chooses: estimator parameters and class labels."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from bttkm.errors import InputError
from bttkm.serialization.store import ArrayStore, CorruptModelError, require


class Parameter:
    """A parameter value. One of a type that JSON lacks is stored as ``{tag: content}``."""

    def encode_value(self, value: Any, store: ArrayStore) -> Any:
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"number": repr(value)}
        if isinstance(value, list):
            return [self.encode_value(item, store) for item in value]
        if isinstance(value, tuple | range | set):
            return {"tuple": self.encode_value(list(value), store)}
        if isinstance(value, Mapping):
            return {"mapping": self.encode_value([list(item) for item in value.items()], store)}
        if isinstance(value, np.random.RandomState):
            return {"generator": self.encode_value(list(value.get_state()), store)}
        if isinstance(value, pd.Timestamp):
            return {"time": value.isoformat()}
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            if array.dtype.kind in "biufUSMm":
                return {"array": store.add_array(array)}
            return {"labels": self.encode_value(array.tolist(), store)}
        if value is store.basis_function:
            return {"function": None}
        raise InputError(f"A model file cannot hold a {type(value).__name__}, such as {value!r}.")

    def decode_value(self, data: Any, store: ArrayStore) -> Any:
        if isinstance(data, list):
            return [self.decode_value(item, store) for item in data]
        match data:
            case {"number": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(self.decode_value(items, store))
            case {"mapping": items}:
                return dict(self.decode_value(items, store))
            case {"generator": state}:
                return restore_random_state(self.decode_value(state, store))
            case {"time": text}:
                return pd.Timestamp(text)
            case {"array": reference}:
                return store.get_array(*reference)
            case {"labels": items}:
                return np.array(self.decode_value(items, store), object)
            case {"function": None}:
                return store.basis_function
            case dict():
                raise CorruptModelError(f"unknown tag in {data!r:.60}")
        return data


PARAMETER = Parameter()


class Labels:
    """A vector of distinct class labels, of any dtype."""

    def encode_value(self, value: np.ndarray, store: ArrayStore) -> Any:
        return PARAMETER.encode_value(value, store)

    def decode_value(self, data: Any, store: ArrayStore) -> np.ndarray:
        labels = PARAMETER.decode_value(data, store)
        is_vector = isinstance(labels, np.ndarray) and labels.ndim == 1
        if not is_vector or len(set(labels)) < len(labels):
            raise CorruptModelError(f"got {labels!r:.60}; expected a vector of distinct labels")
        return labels


LABELS = Labels()


class CustomBasisFunction:
    """The user's basis function. It is stored as null, and `bttkm.load` receives it again."""

    def encode_value(self, value: Any, store: ArrayStore) -> None:
        return None

    def decode_value(self, data: Any, store: ArrayStore) -> Callable[..., Any] | None:
        require(store.basis_function, "a custom basis is used, but the header's 'basis' is null")
        return store.basis_function


def restore_random_state(state: Any) -> np.random.RandomState:
    """Return a generator in ``state``, which is the result of ``RandomState.get_state()``."""
    key = state[1]
    position = state[2]
    require(0 <= position <= len(key), f"the random state's position {position} is out of range")
    generator = np.random.RandomState()
    generator.set_state(tuple(state))
    return generator
