"""One output of a model, as a weighted sum of explainable terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bttkm.explain.explainers.additive import TrendMember
from bttkm.explain.explainers.base import Explainer
from bttkm.explain.explainers.registry import make_explainer
from bttkm.explain.forecast import ForecastCorrection
from bttkm.explain.queries import Budget
from bttkm.features.points import Points
from bttkm.members.base import Member
from bttkm.model.classification import ClassificationModel
from bttkm.model.ensemble import Ensemble, Moments
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array

MIN_LATENT_RANGE = 1e-3  # for a finite difference of the response
LINEARITY_RTOL = 1e-9


@dataclass(frozen=True, eq=False)
class Term:
    """``weight`` times the member of ``explainer``."""

    explainer: Explainer
    weight: float


class LinearFit(NamedTuple):
    """The least-squares ``slope`` of the response in f, and whether that line is exact."""

    slope: float
    is_exact: bool


@dataclass(frozen=True)
class _WrappedEnsemble(Member):
    """An ensemble that is not linear in its members, as a single member."""

    function: Ensemble

    def predict_mean(self, points: Points) -> Array:
        return self.function.predict_mean(points)

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        moments = self.function.predict_moments(points)
        return moments.mean, moments.variance + moments.between_member_variance

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        return self.function.sample_functions(points, count, rng)


@dataclass(frozen=True)
class Output:
    """The latent function ``f = function.intercept + Σ terms`` of one output of ``model``.

    An output is a numeric target, or a class. ``budget`` limits the exact computations. Without
    ``includes_forecast``, f is valid only up to the last training time of a time series.
    """

    model: RegressionModel | ClassificationModel
    index: int
    budget: Budget = Budget()
    includes_forecast: bool = False

    def cover_values(self, get_values: Callable[[int], Array]) -> Output:
        """Return an output that is valid where each input j has the values ``get_values(j)``."""
        forecast = self.model.forecast
        if forecast and (get_values(forecast.time_index) > forecast.time_axis.last_time).any():
            return replace(self, includes_forecast=True)
        return self

    @cached_property
    def function(self) -> Ensemble:
        """f without the trend, as a weighted sum of members."""
        function = self.model.functions[self.index]
        return function if function.is_linear else Ensemble.from_member(_WrappedEnsemble(function))

    @cached_property
    def member_terms(self) -> list[Term]:
        """One term for each member of ``function``."""
        pairs = zip(self.function.members, self.function.weights.tolist(), strict=True)
        return [Term(make_explainer(member, self.budget), weight) for member, weight in pairs]

    @cached_property
    def extra_terms(self) -> list[Term]:
        """The terms outside ``function``: the trend, and the correction for forecasts."""
        members: list[Member] = []
        if self.model.trend:
            members.append(TrendMember(self.model.trend))
        if self.includes_forecast:
            members.append(ForecastCorrection(self.model, self.index))
        return [Term(make_explainer(member, self.budget), 1.0) for member in members]

    @property
    def exposure_index(self) -> int | None:
        """The input to which the mean is proportional, if any."""
        return self.model.trend.exposure_index if self.model.trend else None

    @property
    def terms(self) -> list[Term]:
        return self.member_terms + self.extra_terms

    def predict_latent(self, points: Points) -> Array:
        """Return E[f] at each row of ``points``."""
        extra = sum(term.explainer.member.predict_mean(points) for term in self.extra_terms)
        return self.function.predict_mean(points) + extra

    def pool_variances(self, means: list[Array], variances: list[Array]) -> Array:
        """Return the variance of a linear functional of f, from each term's moments of it.

        That is the members' average variance, plus the variance between the complete members, plus
        the variances of the extra terms.
        """
        function = self.function
        count = len(function.members)
        moments = Moments.from_members(
            np.array(means[:count]),
            np.array(variances[:count]),
            function.weights,
            function.is_correction,
        )
        return moments.variance + moments.between_member_variance + sum(variances[count:])

    def fit_response_line(self, latent: Array) -> LinearFit:
        """Regress the response, which is the predicted mean or the log-odds, on ``latent``."""
        latent = latent.ravel()
        if np.ptp(latent) < MIN_LATENT_RANGE:
            latent = np.append(latent, latent[0] + MIN_LATENT_RANGE)
        response = self.model.compute_response(latent)
        response = response - response.mean()
        latent = latent - latent.mean()
        slope = float(latent @ response / (latent @ latent))
        max_residual = np.abs(response - slope * latent).max()
        return LinearFit(slope, bool(max_residual <= LINEARITY_RTOL * np.ptp(response)))
