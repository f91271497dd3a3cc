"""A fitted additive model: an intercept plus one or more effects for each input."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bttkm.features.categorical import LevelBasis
from bttkm.features.design import Basis, Term
from bttkm.features.points import Points
from bttkm.inference.additive import AdditiveDesign, AdditivePosterior
from bttkm.inference.cores.root import factorize_covariance, to_single_precision
from bttkm.members.base import Member
from bttkm.members.effects import compute_centred_effect, sum_aperiodic_effects
from bttkm.typing import Array

MIN_EFFECT_WEIGHT = 0.003  # a smaller weight hardly moves a log variance or a logit


@dataclass(frozen=True)
class Effect:
    """``φ(x) @ w`` for one input x, with ``w = mean + covariance_factor @ e`` or ``mean + std e'``.

    All effects of a model share the standard normal vector e. ``covariance_factor`` is (M, rank),
    or has no columns if the weights are independent with the standard deviations ``std``.
    ``feature_means`` (M,) is the mean of φ over the training rows.
    """

    input_index: int
    basis: Basis
    mean: Array
    covariance_factor: Array
    std: Array
    feature_means: Array

    @property
    def is_correlated(self) -> bool:
        return self.covariance_factor.size > 0

    @cached_property
    def covariance(self) -> Array:
        """The covariance of w, (M, M), or its diagonal (M,) for independent weights."""
        if not self.is_correlated:
            return self.std.astype(float) ** 2
        factor = self.covariance_factor.astype(float)
        return factor @ factor.T

    def multiply_features(self, points: Points, weights: Array) -> Array:
        """Return ``φ(x) @ weights`` at each row of ``points``."""
        return points.multiply_features(self.input_index, self.basis, weights)


@dataclass(frozen=True)
class AdditiveModel(Member):
    """``f(x) = offset + offset_factor @ e + Σ effects``.

    ``variances`` holds the variance of each input's summed effects over the training rows.
    """

    effects: list[Effect]
    offset: float
    offset_factor: Array
    variances: Array

    @classmethod
    def from_posterior(
        cls,
        posterior: AdditivePosterior,
        design: AdditiveDesign,
        terms: list[Term],
        offset: float,
        row_weights: Array,
    ) -> Self:
        """Split the weights of ``posterior`` into one `Effect` for each of ``terms``."""
        covariance = posterior.covariance_triangle + posterior.covariance_triangle.T
        factor = to_single_precision(factorize_covariance(covariance))
        effects = []
        row_effects: dict[int, Array] = {}
        for term_index, (variable, basis, column) in enumerate(terms):
            weight_indices = 1 + np.flatnonzero(design.effect_indices == term_index)
            # The constant feature of a basis has no weight, because the intercept replaces it.
            constant_count = 0 if isinstance(basis, LevelBasis) else 1
            mean = np.append(np.zeros(constant_count), posterior.weights[weight_indices])
            if weight_indices.max(initial=0) < design.dense_count:
                effect_factor = np.pad(factor[weight_indices], ((constant_count, 0), (0, 0)))
                std = np.empty(0)
            else:
                effect_factor = np.zeros((len(mean), 0), factor.dtype)
                std = np.sqrt(posterior.variances[weight_indices])
            value_weights = np.bincount(column.codes, row_weights, len(column.features))
            feature_means = column.features.compute_mean(value_weights / row_weights.sum())
            index = variable.input_index
            effects.append(Effect(index, basis, mean, effect_factor, std, feature_means))
            centred = column.features.multiply(mean) - feature_means @ mean
            row_effects[index] = row_effects.get(index, 0.0) + centred.take(column.codes)
        variances = [row_weights @ effect**2 / row_weights.sum() for effect in row_effects.values()]
        intercept = offset + float(posterior.weights[0])
        return cls(effects, intercept, factor[0], np.bincount(list(row_effects), variances))

    def to_point_estimate(self, scale: float) -> AdditiveModel:
        """Return ``scale · E[f]`` with no variance, and without its negligible effects."""
        first, *others = self.effects
        others = [e for e in others if np.abs(scale * e.mean).max() >= MIN_EFFECT_WEIGHT]
        effects = [
            replace(
                effect,
                mean=scale * effect.mean,
                covariance_factor=effect.covariance_factor[:, :0],
                std=np.zeros(len(effect.mean), np.float32),
            )
            for effect in (first, *others)
        ]
        return AdditiveModel(
            effects, scale * self.offset, self.offset_factor[:0], scale**2 * self.variances
        )

    @property
    def weight_count(self) -> int:
        return sum(effect.mean.size for effect in self.effects)

    def predict_mean(self, points: Points) -> Array:
        values = [effect.multiply_features(points, effect.mean) for effect in self.effects]
        return self.offset + np.sum(values, axis=0)

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        features = [np.ones((len(points), 1))]
        independent_variance = np.zeros(len(points))
        for effect in self.effects:
            if effect.is_correlated:
                features.append(effect.multiply_features(points, np.eye(len(effect.mean))))
            else:
                independent_variance += effect.multiply_features(points, effect.covariance)
        projected = np.hstack(features) @ self._joint_factor
        variance = np.einsum("ni,ni->n", projected, projected) + independent_variance
        return self.predict_mean(points), variance

    @cached_property
    def _joint_factor(self) -> Array:
        factors = [effect.covariance_factor for effect in self.effects if effect.is_correlated]
        return np.vstack([self.offset_factor, *factors], dtype=float)

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        shared_noise = rng.standard_normal((len(self.offset_factor), count))
        values = self.predict_mean(points)[:, None] + self.offset_factor @ shared_noise
        for effect in self.effects:
            if effect.is_correlated:
                deviations = effect.covariance_factor @ shared_noise
            else:
                deviations = effect.std[:, None] * rng.standard_normal((len(effect.mean), count))
            values += effect.multiply_features(points, deviations)
        return values.T

    def compute_input_variances(self, input_count: int) -> Array:
        return np.pad(self.variances, (0, input_count - len(self.variances)))

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        effects = self._select_effects(input_index)
        return sum_aperiodic_effects(((effect.basis, effect.mean) for effect in effects), values)

    def compute_effect_curve(self, input_index: int, values: Array) -> tuple[Array, Array]:
        points = Points(np.broadcast_to(values[:, None], (len(values), input_index + 1)))
        mean = np.zeros(len(values))
        variance = np.zeros(len(values))
        projected = np.zeros((len(values), len(self.offset_factor)))
        for effect in self._select_effects(input_index):
            effect_mean, effect_variance = compute_centred_effect(
                effect.basis, values, effect.feature_means, effect.mean, effect.covariance
            )
            mean += effect_mean
            if effect.is_correlated:
                projected += effect.multiply_features(points, effect.covariance_factor)
                projected -= effect.feature_means @ effect.covariance_factor
            else:
                variance += effect_variance
        return mean, variance + np.square(projected).sum(axis=1)

    def iter_bases(self) -> Iterator[tuple[int, Basis]]:
        return ((effect.input_index, effect.basis) for effect in self.effects)

    def compress_covariance(self) -> Self:
        """Store the covariance factors in half precision."""
        effects = [
            replace(effect, covariance_factor=effect.covariance_factor.astype(np.float16))
            for effect in self.effects
        ]
        return replace(self, effects=effects)

    def _select_effects(self, input_index: int) -> list[Effect]:
        return [effect for effect in self.effects if effect.input_index == input_index]
