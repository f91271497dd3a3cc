"""Type aliases for arrays."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]  # float64, unless a docstring names another dtype
