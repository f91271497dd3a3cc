"""The codecs of NumPy arrays. The header refers to an array as ``[member, start, shape]``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bttkm.serialization.store import ArrayStore, CorruptModelError


@dataclass
class ArrayOf:
    """An array with a dtype kind in ``dtype_kinds`` and an ndim in ``allowed_ndims``.

    ``is_valid`` maps the array to a boolean or a boolean array, all of which must be true.
    ``constraint`` describes it in error messages.
    """

    dtype_kinds: str
    allowed_ndims: tuple[int, ...]
    constraint: str = "finite"
    is_valid: Callable[[np.ndarray], Any] = np.isfinite

    def encode_value(self, value: np.ndarray, store: ArrayStore) -> list[Any]:
        return store.add_array(np.asarray(value))

    def decode_value(self, reference: list[Any], store: ArrayStore) -> np.ndarray:
        """Load and validate the array at ``reference``, which is ``[member, start, shape]``."""
        array = store.get_array(*reference)
        if array.dtype.kind not in self.dtype_kinds or array.ndim not in self.allowed_ndims:
            raise CorruptModelError(
                f"array {reference} has dtype={array.dtype} and ndim={array.ndim}; expected a "
                f"dtype kind in {self.dtype_kinds!r} and ndim in {self.allowed_ndims}"
            )
        if not np.all(self.is_valid(array)):
            raise CorruptModelError(
                f"array {reference} violates the constraint {self.constraint!r}"
            )
        return array


def _is_sorted(array: np.ndarray) -> bool:
    return bool(len(array) > 0 and np.isfinite(array).all() and (np.diff(array) >= 0).all())


def _is_nonnegative(array: np.ndarray) -> np.ndarray:
    return np.isfinite(array) & (array >= 0)


VECTOR = ArrayOf("f", (1,))
MATRIX = ArrayOf("f", (2,))
MATRIX_STACK = ArrayOf("f", (3,))
SORTED_VECTOR = ArrayOf("f", (1,), "non-empty, finite and non-decreasing", _is_sorted)
NONNEGATIVE_VECTOR = ArrayOf("f", (1,), "finite and >= 0", _is_nonnegative)
NONNEGATIVE_MATRIX = ArrayOf("f", (2,), "finite and >= 0", _is_nonnegative)
MATRIX_WITH_NAN = ArrayOf("f", (2,), "finite or NaN", lambda array: ~np.isinf(array))
INDICES = ArrayOf("i", (1,), ">= 0", _is_nonnegative)
MASK = ArrayOf("b", (1,))
