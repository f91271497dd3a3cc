"""The state that the codecs of one file share, and the error that they raise."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np


class CorruptModelError(Exception):
    """A stored value is invalid. ``path`` lists the keys and list indices that lead to it."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.path: list[str | int] = []

    def __str__(self) -> str:
        message = super().__str__()
        return f"{'.'.join(map(str, self.path))}: {message}" if self.path else message


def require(condition: object, message: str) -> None:
    """Raise `CorruptModelError` with ``message`` unless ``condition`` is true."""
    if not condition:
        raise CorruptModelError(message)


@contextmanager
def annotate_errors(key: str | int) -> Iterator[None]:
    """Prepend ``key`` to the path of a `CorruptModelError` that the block raises.

    A built-in error from an operation on a malformed value becomes a `CorruptModelError`.
    """
    try:
        yield
    except CorruptModelError as error:
        error.path.insert(0, key)
        raise
    except (ValueError, TypeError, LookupError) as error:
        converted_error = CorruptModelError(f"{type(error).__name__}: {error}")
        converted_error.path.append(key)
        raise converted_error from error


class ArrayStore:
    """The data that a JSON header refers to: one flat array per dtype, and the shared records.

    Parameters
    ----------
    arrays : mapping, optional
        For decoding: the flat arrays, by archive member name (``"f8"``, ``"i8"``, ...).
    shared_records : list, optional
        For decoding: the encoded records that `Shared` refers to by index.
    basis_function : callable, optional
        The user's basis function, which a file cannot hold.
    include_training_data : bool
        For encoding: whether `TrainingData` values are written.
    """

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray] | None = None,
        shared_records: list[Any] | None = None,
        *,
        basis_function: Callable[..., Any] | None = None,
        include_training_data: bool = False,
    ) -> None:
        self.arrays = arrays or {}
        self.shared_records = shared_records or []
        self.basis_function = basis_function
        self.include_training_data = include_training_data
        self.shared_objects: dict[int, Any] = {}  # by index in shared_records
        self.shared_indices: dict[Any, int] = {}  # by object
        self._chunks: dict[str, list[np.ndarray]] = defaultdict(list)
        self._lengths: dict[str, int] = defaultdict(int)
        self._starts: dict[tuple[str, bytes], int] = {}

    def add_array(self, array: np.ndarray) -> list[Any]:
        """Store ``array`` and return ``[member, start, shape]``. Equal arrays are stored once."""
        member = array.dtype.str[1:]
        content = (member, array.tobytes())
        if content not in self._starts:
            self._starts[content] = self._lengths[member]
            self._chunks[member].append(array.ravel())
            self._lengths[member] += array.size
        return [member, self._starts[content], list(array.shape)]

    def get_array(self, member: str, start: int, shape: list[int]) -> np.ndarray:
        """Return the array of ``shape`` that begins at index ``start`` of ``member``."""
        require(min(start, *shape, 0) >= 0, f"start={start} or shape={shape} is negative")
        return self.arrays[member][start : start + math.prod(shape)].reshape(shape)

    def concatenate_arrays(self) -> dict[str, np.ndarray]:
        """Return all that `add_array` received, as one flat array per archive member name."""
        return {member: np.concatenate(chunks) for member, chunks in self._chunks.items()}
