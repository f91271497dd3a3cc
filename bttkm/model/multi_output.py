"""Multiple targets of one table, each with an independent model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bttkm.families.distribution import FrozenDistribution
from bttkm.typing import Array


@dataclass(frozen=True)
class MultiOutput:
    """One model, or one summary, for each target."""

    parts: list[Any]


def get_outputs(fitted: Any) -> list[Any]:
    """Return the parts of a `MultiOutput`, or a list of the single model or summary."""
    return fitted.parts if isinstance(fitted, MultiOutput) else [fitted]


class MultiOutputDistribution(FrozenDistribution):
    """One independent distribution for each target. Arguments broadcast against (rows, targets)."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts

    def mean(self) -> Array:
        return np.stack([part.mean() for part in self.parts], axis=-1)

    def std(self) -> Array:
        return np.stack([part.std() for part in self.parts], axis=-1)

    def cdf(self, x: ArrayLike) -> Array:
        return self._apply_method("cdf", x)

    def sf(self, x: ArrayLike) -> Array:
        return self._apply_method("sf", x)

    def logpdf(self, x: ArrayLike) -> Array:
        return self._apply_method("logpdf", x)

    def ppf(self, q: ArrayLike) -> Array:
        return self._apply_method("ppf", q)

    def _apply_method(self, method_name: str, argument: ArrayLike) -> Array:
        """Call the method of each target's distribution on its column of ``argument``."""
        shape = np.broadcast_shapes(np.shape(argument), (len(self.parts),))
        columns = np.moveaxis(np.broadcast_to(argument, shape), -1, 0)
        results = [
            getattr(part, method_name)(column)
            for part, column in zip(self.parts, columns, strict=True)
        ]
        return np.stack(results, axis=-1)
