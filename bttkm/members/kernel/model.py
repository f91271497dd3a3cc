"""One output of a fitted kernel model, as a member of an ensemble."""

from dataclasses import dataclass, replace

import numpy as np

from bttkm.features.points import Points
from bttkm.inference.kernel.draws import draw_functions
from bttkm.inference.kernel.model import KernelModel
from bttkm.inference.kernel.sensitivity import compute_partial_dependence
from bttkm.members.base import Member
from bttkm.typing import Array

MIN_TREND_RELEVANCE = 0.02


@dataclass(frozen=True)
class KernelMember(Member):
    """``f(x) = offset + model(x)[output]``. The outputs of a classifier share one ``model``.

    ``input_variances`` (D,) divides the variance of f among the inputs by their ARD relevance.
    The member partly corrects the additive model, so it is no complete prediction by itself.
    """

    model: KernelModel
    output: int
    offset: float
    input_variances: Array

    is_correction = True

    @property
    def weight_count(self) -> int:
        return len(self.model.inducing_points)

    def predict_mean(self, points: Points) -> Array:
        return self.offset + points.apply_cached(self.model.predict_mean)[self.output]

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        moments = points.apply_cached(self.model.predict_moments)
        return self.offset + moments.mean[self.output], moments.variance

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        generator = np.random.default_rng(rng.randint(2**31 - 1))
        return self.offset + draw_functions(self.output_model, points.table, count, generator)[0]

    @property
    def output_model(self) -> KernelModel:
        """The model of this output alone."""
        return replace(self.model, coefficients=self.model.coefficients[[self.output]])

    def compute_input_variances(self, input_count: int) -> Array:
        return self.input_variances

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        """Skip an input of little relevance, since each curve costs as much as all the inputs."""
        if self.input_variances[input_index] <= MIN_TREND_RELEVANCE * self.input_variances.sum():
            return np.zeros(len(values))
        return super().compute_trend_curve(input_index, values)

    def compute_effect_curve(self, input_index: int, values: Array) -> tuple[Array, Array]:
        curve = compute_partial_dependence(self.model, input_index, values)[self.output]
        return curve, np.zeros(len(values))
