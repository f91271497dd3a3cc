"""A sum of sigmoids of additive functions, which is monotone in the constrained inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bttkm.features.design import Basis
from bttkm.features.points import Points
from bttkm.members.additive.model import AdditiveModel
from bttkm.members.base import Member
from bttkm.typing import Array


@dataclass(frozen=True)
class Ramps:
    """One feature for each interval of ``knots``, which rises from −½ to ½ across that interval.

    For a category, ``knots`` has the levels, and each has an indicator. A missing value gives 0.
    """

    input_index: int
    knots: Array
    is_category: bool

    def compute_features(self, inputs: Array) -> Array:
        """Return the features (rows, K) at the rows ``inputs``."""
        values = inputs[:, [self.input_index]]
        if self.is_category:
            return np.where(values == self.knots, 1.0, 0.0)
        values = np.clip(values, self.knots[0], self.knots[-1])
        return np.nan_to_num(np.clip((values - self.knots[:-1]) / np.diff(self.knots), 0, 1) - 0.5)


def compute_features(ramps: list[Ramps], inputs: Array, baseline_latent: Array) -> Array:
    """Return (rows, F): a constant, the additive model's f, and the features of ``ramps``."""
    columns = [ramp.compute_features(inputs) for ramp in ramps]
    return np.column_stack([np.ones(len(inputs)), baseline_latent, *columns])


class Weights(NamedTuple):
    """``f = φ @ linear + tanh(φ @ hidden) @ output``, with the shapes (F,), (F, H) and (H,).

    f rises with a feature if ``output`` and that feature's other weights are non-negative.
    """

    linear: Array
    hidden: Array
    output: Array

    def predict_latent(self, features: Array) -> Array:
        """Return f (rows,) for the ``features`` φ (rows, F)."""
        return features @ self.linear + np.tanh(features @ self.hidden) @ self.output


@dataclass(frozen=True)
class MonotoneInteractionModel(Member):
    """The function of ``weights``, whose features are ``ramps`` and the monotone ``baseline``.

    Its variance and its summaries are those of ``baseline``.
    """

    baseline: AdditiveModel
    ramps: list[Ramps]
    weights: Weights

    @property
    def weight_count(self) -> int:
        return self.baseline.weight_count + sum(array.size for array in self.weights)

    def predict_mean(self, points: Points) -> Array:
        features = compute_features(self.ramps, points.table, self.baseline.predict_mean(points))
        return self.weights.predict_latent(features)

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        return self.predict_mean(points), self.baseline.predict_moments(points)[1]

    def compute_input_variances(self, input_count: int) -> Array:
        return self.baseline.compute_input_variances(input_count)

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        return self.baseline.compute_trend_curve(input_index, values)

    def iter_bases(self) -> Iterator[tuple[int, Basis]]:
        return self.baseline.iter_bases()
