"""Exact explanations of a function without interactions: ``f(x) = offset + Σ_j f_j(x_j)``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bttkm.explain.explainers.base import Attribution, Explainer
from bttkm.explain.queries import (
    GridQuery,
    InputDistribution,
    PairedSample,
    ShapleyQuery,
)
from bttkm.explain.variances import SwapValues
from bttkm.features.marginal import Marginal
from bttkm.features.points import Points, make_column_points
from bttkm.members.additive.model import AdditiveModel
from bttkm.members.base import Member
from bttkm.model.background import BackgroundData
from bttkm.model.trend import Trend
from bttkm.typing import Array


class SeparableExplainer[M: Member](Explainer[M], ABC):
    """Derives each explanation from ``offset`` and the effects f_j."""

    is_additive = True
    has_main_effects = True
    max_prediction_count = np.inf

    @property
    def offset(self) -> float:
        return 0.0

    @abstractmethod
    def compute_effect(self, input_index: int, values: Array) -> Array:
        """Return f_j at the encoded ``values`` of input j."""

    def compute_main_effects(self, distribution: InputDistribution) -> list[Array]:
        effects = distribution.apply_cached(SeparableExplainer._tabulate_effects, self)
        pairs = zip(effects, distribution.weights, strict=True)
        return [effect - weights @ effect for effect, weights in pairs]

    def has_exact_interactions(self, distribution: InputDistribution) -> bool:
        return True

    def evaluate_swaps(self, sample: PairedSample) -> SwapValues:
        effects = sample.distribution.apply_cached(SeparableExplainer._tabulate_effects, self)
        return SwapValues.from_effects(effects, sample).transform_linearly(offset=self.offset)

    def evaluate_grid(self, query: GridQuery) -> Array:
        rows = query.background.rows
        row_values = self.member.predict_mean(Points(rows))
        for input_index in query.grids:
            row_values = row_values - self.compute_effect(input_index, rows[:, input_index])
        curves = [self.compute_effect(index, values) for index, values in query.grids.items()]
        return reduce(np.add.outer, curves, row_values)

    def compute_shapley_values(
        self, query: ShapleyQuery, draw_count: int, rng: np.random.RandomState
    ) -> Attribution:
        background = query.background
        values = np.empty(query.table.shape)
        for j, column in enumerate(query.table.T):
            mean_effect = background.weights @ self.compute_effect(j, background.rows[:, j])
            values[:, j] = self.compute_effect(j, column) - mean_effect
        return Attribution(values, np.zeros_like(values))

    def _tabulate_effects(self, distribution: InputDistribution) -> list[Array]:
        marginals = enumerate(distribution.marginals)
        return [self.compute_effect(index, marginal.values) for index, marginal in marginals]


class AdditiveExplainer(SeparableExplainer[AdditiveModel]):
    """Adds the exact posterior variances of an additive model."""

    has_stored_curves = True

    @property
    def offset(self) -> float:
        return self.member.offset

    def compute_effect(self, input_index: int, values: Array) -> Array:
        points = make_column_points(values, input_index)
        curve = np.zeros(len(values))
        for effect in self.member.effects:
            if effect.input_index == input_index:
                curve += effect.multiply_features(points, effect.mean)
        return curve

    def compute_curve_correction(
        self, input_index: int, values: Array, marginal: Marginal, background: BackgroundData
    ) -> Array:
        curve, _ = self.member.compute_effect_curve(input_index, marginal.values)
        return np.full(len(values), marginal.weights @ curve)

    def compute_shapley_values(
        self, query: ShapleyQuery, draw_count: int, rng: np.random.RandomState
    ) -> Attribution:
        """Return the moments of each effect, centred over the background."""
        effects = []
        for effect in self.member.effects:
            features = query.background_points.compute_features(effect.input_index, effect.basis)
            feature_means = features.compute_mean(query.background.weights)
            effects.append(replace(effect, feature_means=feature_means))
        centred_model = replace(self.member, effects=effects)
        values = np.zeros(query.table.shape)
        variances = np.zeros(query.table.shape)
        for j in {effect.input_index for effect in effects}:
            values[:, j], variances[:, j] = centred_model.compute_effect_curve(j, query.table[:, j])
        return Attribution(values, variances)


@dataclass(frozen=True)
class TrendMember(Member):
    """A model's ``trend``, as a member with zero variance."""

    trend: Trend

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        return self.trend.compute_contributions(points.table).sum(axis=1), np.zeros(len(points))


class TrendExplainer(SeparableExplainer[TrendMember]):
    """The extrapolation beyond each input's training range, and the offset of an exposure."""

    def compute_curve_moments(
        self, input_index: int, values: Array, background: BackgroundData
    ) -> tuple[Array, Array]:
        return self.compute_effect(input_index, values), np.zeros(len(values))

    def compute_effect(self, input_index: int, values: Array) -> Array:
        trend = self.member.trend
        if input_index not in trend.input_indices:
            return np.zeros(len(values))
        table = make_column_points(values, int(trend.input_indices.max())).table
        return trend.compute_contributions(table)[:, trend.input_indices == input_index].sum(axis=1)
