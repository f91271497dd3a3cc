"""The values that a numeric target can take, and the residuals and distribution that follow."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import log_expit

from bttkm.families.distribution import (
    MAX_LOGIT,
    CountDistribution,
    HurdleDistribution,
    QuantileDistribution,
    compute_knot_products,
)
from bttkm.typing import Array

MAX_QUANTILE_SHIFT = 0.2  # of the logistic scale, to reconcile the quantiles with the mean


class RowParameters(NamedTuple):
    """The predicted mean, the residual's scale and the probability of 0, each of shape (rows,).

    ``shift`` is added to every quantile of the residual.
    """

    mean: Array
    scale: Array
    zero_probability: Array
    shift: Array | float = 0.0


@dataclass(frozen=True)
class Support:
    """Any real number from ``low`` to ``high``. The residual is ``y − mean``."""

    low: float
    high: float

    name: ClassVar[str] = "real"
    description: ClassVar[str] = "numbers"
    natural_low: ClassVar[float] = -np.inf
    has_zero_mass: ClassVar[bool] = False

    @classmethod
    def is_valid_target(cls, values: Array) -> bool:
        """Return whether the sorted distinct ``values`` of a target fit this support."""
        return True

    def get_residual_unit(self, target_scale: float) -> float:
        """Return the unit in which residuals are calibrated."""
        return target_scale

    def dequantize_targets(self, targets: Array, rng: np.random.RandomState) -> Array:
        """Return the continuous values behind ``targets``."""
        return targets

    def compute_residuals(self, targets: Array, mean: Array, zero_probability: Array) -> Array:
        """Return the residuals of dequantised ``targets``, or NaN for a row that has none."""
        return targets - mean

    def convert_latent_variance(self, variance: Array, slope: Array | float, mean: Array) -> Array:
        """Return the residual's variance that Var[f] causes; ``slope`` is d mean / df."""
        return variance

    def convert_mean_variance(self, variance: Array, mean: Array) -> tuple[Array, Array]:
        """Return the variance and the mean that an uncertain ``mean`` adds to the residual."""
        return variance, np.zeros_like(variance)

    def make_distribution(
        self, parameters: RowParameters, residual_quantiles: Array, logits: Array
    ) -> QuantileDistribution:
        """Build the distribution whose residuals have the given quantiles (rows, K) at ``logits``.

        The quantiles are shifted towards the predicted mean, by at most `MAX_QUANTILE_SHIFT`.
        """
        knots, knot_logits = _extend_tails(residual_quantiles, logits)
        residual_mean = knots @ compute_knot_products(knot_logits).sum(axis=1)
        max_shift = _compute_max_shift(residual_quantiles, logits)
        knots -= np.clip(residual_mean, -max_shift, max_shift)[:, None]
        limits = self.low, self.high
        return QuantileDistribution(parameters.mean, knots, knot_logits, limits, parameters.mean)


@dataclass(frozen=True)
class PositiveSupport(Support):
    """Zero or a positive number. The residual of a positive y is ``ln(y / E[y | y > 0])``."""

    name = "positive"
    description = "numbers of at least 0 that are not all 0"
    natural_low = 0.0
    has_zero_mass = True
    distribution_class: ClassVar[type[HurdleDistribution]] = HurdleDistribution

    @classmethod
    def is_valid_target(cls, values: Array) -> bool:
        return bool(values[0] >= 0 and values[-1] > 0)

    def get_residual_unit(self, target_scale: float) -> float:
        return 1.0

    def compute_residuals(self, targets: Array, mean: Array, zero_probability: Array) -> Array:
        zero_probability = self._clip_zero_probability(mean, zero_probability)
        positive_mean = self._compute_positive_mean(mean, zero_probability)
        return np.log(np.where(targets > 0, targets / positive_mean, np.nan))

    def convert_latent_variance(self, variance: Array, slope: Array | float, mean: Array) -> Array:
        return np.minimum(np.log1p(variance * (slope / mean) ** 2), 1.0)

    def convert_mean_variance(self, variance: Array, mean: Array) -> tuple[Array, Array]:
        """Match the moments of a log-normal."""
        log_variance = np.log1p(variance / mean**2)
        return log_variance, -0.5 * log_variance

    def make_distribution(
        self, parameters: RowParameters, residual_quantiles: Array, logits: Array
    ) -> QuantileDistribution:
        mean = parameters.mean
        zero_probability = self._clip_zero_probability(mean, parameters.zero_probability)
        # By Markov's inequality, no quantile exceeds mean / (1 − level).
        residual_quantiles = np.minimum(residual_quantiles, -log_expit(-logits))
        log_top = residual_quantiles[:, -1]  # factored out, to avoid overflow
        ratios = np.exp(np.maximum(residual_quantiles - log_top[:, None], -300.0))
        knots, knot_logits = _extend_tails(ratios, logits)
        knots[:, 0] = np.maximum(knots[:, 0], 0.0)
        log_mean_ratio = log_top + np.log(knots @ compute_knot_products(knot_logits).sum(axis=1))
        max_shift = _compute_max_shift(residual_quantiles, logits)
        shift = np.clip(log_mean_ratio, -max_shift, np.minimum(max_shift, 1.0))
        positive_mean = self._compute_positive_mean(mean, zero_probability)
        knots *= (positive_mean * np.exp(log_top - shift))[:, None]
        limits = self.low, self.high
        return self.distribution_class(mean, knots, knot_logits, limits, zero_probability)

    def _clip_zero_probability(self, mean: Array, zero_probability: Array) -> Array:
        return np.minimum(zero_probability, 1.0 - 1e-9)

    def _compute_positive_mean(self, mean: Array, zero_probability: Array) -> Array:
        """Return the mean of the continuous part."""
        return mean / (1.0 - zero_probability)


@dataclass(frozen=True)
class CountSupport(PositiveSupport):
    """A non-negative integer: zero, or a positive continuous value that is rounded up."""

    name = "count"
    description = "whole numbers of at least 0 that are not all 0"
    distribution_class = CountDistribution

    @classmethod
    def is_valid_target(cls, values: Array) -> bool:
        return super().is_valid_target(values) and not (values % 1).any()

    def dequantize_targets(self, targets: Array, rng: np.random.RandomState) -> Array:
        return targets - rng.uniform(size=len(targets))

    def _clip_zero_probability(self, mean: Array, zero_probability: Array) -> Array:
        """A count is zero with a probability of at least ``1 − mean``."""
        return super()._clip_zero_probability(mean, np.maximum(zero_probability, 1.0 - mean))

    def _compute_positive_mean(self, mean: Array, zero_probability: Array) -> Array:
        return np.maximum(mean / (1.0 - zero_probability), 1.0) - 0.5


SUPPORTS = {support.name: support for support in (Support, PositiveSupport, CountSupport)}


def _extend_tails(quantiles: Array, logits: Array) -> tuple[Array, Array]:
    """Extrapolate ``quantiles`` (rows, K) linearly to ±`MAX_LOGIT`; return them and the logits."""
    knot_logits = np.r_[-MAX_LOGIT, logits, MAX_LOGIT]
    slopes = (quantiles[:, [1, -1]] - quantiles[:, [0, -2]]) / np.diff(logits)[[0, -1]]
    lower = quantiles[:, 0] - slopes[:, 0] * (MAX_LOGIT + logits[0])
    upper = quantiles[:, -1] + slopes[:, 1] * (MAX_LOGIT - logits[-1])
    return np.column_stack([lower, quantiles, upper]), knot_logits


def _compute_max_shift(quantiles: Array, logits: Array) -> Array:
    """Return `MAX_QUANTILE_SHIFT` times the slope of each row's ``quantiles`` at the median."""
    middle = len(logits) // 2
    increment = quantiles[:, middle + 1] - quantiles[:, middle - 1]
    return MAX_QUANTILE_SHIFT * increment / (logits[middle + 1] - logits[middle - 1])
