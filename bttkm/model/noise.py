"""Noise models: from the moments of f to the distribution of a new observation."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy import stats
from scipy.interpolate import make_interp_spline
from scipy.special import expit

from bttkm.families.distribution import QuantileDistribution
from bttkm.families.links import Link
from bttkm.families.support import RowParameters, Support
from bttkm.features.points import Points
from bttkm.inference.likelihoods import GaussianLikelihood
from bttkm.members.base import Member
from bttkm.model.ensemble import Ensemble, Moments
from bttkm.typing import Array

SQUARED_MEAN_ABSOLUTE_NORMAL = 2.0 / np.pi  # (E|z|)² of a standard normal z


@dataclass(frozen=True)
class AuxiliaryModel:
    """A function g of the inputs ``input_indices`` and of f, clipped to its training ``limits``."""

    function: Member
    input_indices: np.ndarray
    limits: tuple[float, float]

    def make_points(self, inputs: Array, latent: Array) -> Points:
        """Return the arguments of ``function``: the selected ``inputs``, then ``latent``."""
        return Points(np.column_stack([inputs[:, self.input_indices], latent]))

    def predict_mean(self, inputs: Array, latent: Array) -> Array:
        """Return E[g] at each row."""
        return np.clip(self.function.predict_mean(self.make_points(inputs, latent)), *self.limits)


@dataclass(frozen=True)
class ResidualQuantiles:
    """Quantiles of the standardised residual, at the levels ``expit(logits)`` (K,).

    ``quantiles`` (knots, K) has one row for each predicted mean in ``mean_knots``.
    """

    mean_knots: Array
    logits: Array
    quantiles: Array

    def interpolate_quantiles(self, mean: Array) -> Array:
        """Return the quantiles (rows, K) at each predicted ``mean``, by linear interpolation."""
        knot_indices = np.arange(len(self.mean_knots))
        fractional_indices = np.interp(mean, self.mean_knots, knot_indices)
        distances = np.abs(fractional_indices[:, None] - knot_indices)
        return np.maximum(1.0 - distances, 0.0) @ self.quantiles


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Predictions at training rows, from members and a calibration that did not see each row.

    ``parameters`` (P, rows) are the noise model's, and ``folds`` has each row's fold. A
    `CalibratedNoise` also has the ``residual_quantiles`` that were fitted without each fold.
    """

    parameters: Array
    folds: np.ndarray
    residual_quantiles: list[ResidualQuantiles]

    def select_rows(self, row_indices: np.ndarray) -> Self:
        return replace(
            self, parameters=self.parameters[:, row_indices], folds=self.folds[row_indices]
        )


class Noise(Protocol):
    """A noise model. ``parameters`` is an array (P, rows) whose first row is the mean."""

    @property
    def constant(self) -> float:
        """The squared scale of the residual where Var[f] is 0."""

    @property
    def target_type(self) -> str:
        """The name of the target's support."""

    def predict_latent_moments(self, function: Ensemble, points: Points) -> Moments:
        """Return the moments of f that `compute_parameters` needs."""

    def compute_parameters(
        self, inputs: Array, moments: Moments, extra_variance: Array, link: Link
    ) -> Array:
        """Return each row's parameters. ``extra_variance`` is added to Var[f] uncalibrated."""

    def add_mean_variance(self, parameters: Array, variance: Array) -> Array:
        """Return ``parameters`` for a mean that itself has ``variance``, in the target's units."""

    def clip_mean(self, mean: Array) -> Array:
        """Return ``mean`` within the target's limits."""

    def compute_std(self, parameters: Array) -> Array:
        """Return the standard deviation of a new observation in each row."""

    def make_distribution(self, parameters: Array) -> Any:
        """Return a frozen distribution with one entry for each row."""

    def make_oof_distribution(self, predictions: OutOfFoldPredictions) -> Any:
        """Return the distribution of out-of-fold ``predictions``."""


@dataclass(frozen=True)
class StudentNoise:
    """A Student-t with ``dof`` degrees of freedom, on the scale of f (equation 2-44).

    Its variance is ``constant + Var[f]``.
    """

    constant: float
    dof: float

    target_type = Support.name

    @classmethod
    def from_likelihood(cls, likelihood: GaussianLikelihood, total_weight: float) -> Self:
        """Use ``constant = b_N / (a_N − 1)`` and ``dof = 2 a_N ≥ 3``, so the variance is finite."""
        shape = max(likelihood.prior.shape + 0.5 * total_weight, 1.5)
        return cls(shape / (shape - 1.0) / likelihood.precision, 2.0 * shape)

    def predict_latent_moments(self, function: Ensemble, points: Points) -> Moments:
        return function.predict_moments(points)

    def compute_parameters(
        self, inputs: Array, moments: Moments, extra_variance: Array, link: Link
    ) -> Array:
        """Return the mean and the standard deviation of each row."""
        std = link.scale * np.sqrt(self._compute_variance(inputs, moments) + extra_variance)
        return np.array([link.compute_mean(moments.mean), std])

    def add_mean_variance(self, parameters: Array, variance: Array) -> Array:
        mean, std = parameters
        return np.array([mean, np.hypot(std, np.sqrt(variance))])

    def clip_mean(self, mean: Array) -> Array:
        return mean

    def compute_std(self, parameters: Array) -> Array:
        return parameters[1]

    def make_distribution(self, parameters: Array) -> Any:
        mean, std = parameters
        return stats.t(self.dof, mean, std * np.sqrt(1.0 - 2.0 / self.dof))

    def make_oof_distribution(self, predictions: OutOfFoldPredictions) -> Any:
        return self.make_distribution(predictions.parameters)

    def _compute_variance(self, inputs: Array, moments: Moments) -> Array:
        return self.constant + moments.variance + moments.between_member_variance


@dataclass(frozen=True)
class CalibratedNoise:
    """The distribution of the residuals that `bttkm.ensemble.calibration` fitted out of fold.

    The squared scale is ``(constant + latent_variance_scale · Var[f]) exp g``, where g is the
    ``dispersion_model``. Var[f] above ``max_calibrated_variance``, as at an unseen level, is added
    in full. ``zero_model`` gives the logit of a zero, and no mean is below ``min_mean``.
    """

    constant: float
    latent_variance_scale: float
    max_calibrated_variance: float
    dispersion_model: AuxiliaryModel
    residual_quantiles: ResidualQuantiles
    support: Support
    min_mean: float
    zero_model: AuxiliaryModel | None

    @property
    def target_type(self) -> str:
        return self.support.name

    def predict_latent_moments(self, function: Ensemble, points: Points) -> Moments:
        return function.predict_leading_moments(points)

    def compute_parameters(
        self, inputs: Array, moments: Moments, extra_variance: Array, link: Link
    ) -> Array:
        """Return the fields of `RowParameters`."""
        latent = moments.mean
        mean = self.clip_mean(link.compute_mean(latent))
        variance, extra_variance = self.support.convert_latent_variance(
            np.array([moments.variance, extra_variance]), link.compute_slope(latent), mean
        )
        dispersion = np.exp(self.dispersion_model.predict_mean(inputs, latent))
        scale = self.compute_scale(variance, dispersion, extra_variance)
        zero_probability = np.zeros_like(mean)
        if self.zero_model:
            zero_probability = expit(self.zero_model.predict_mean(inputs, latent))
        scale *= self.support.get_residual_unit(link.scale)
        return np.array(RowParameters(mean, scale, zero_probability, np.zeros_like(mean)))

    def add_mean_variance(self, parameters: Array, variance: Array) -> Array:
        rows = RowParameters(*parameters)
        residual_variance, shift = self.support.convert_mean_variance(variance, rows.mean)
        scale = np.hypot(rows.scale, np.sqrt(SQUARED_MEAN_ABSOLUTE_NORMAL * residual_variance))
        return np.array(rows._replace(scale=scale, shift=shift))

    def compute_scale(
        self, variance: Array, dispersion: Array, extra_variance: Array | float = 0.0
    ) -> Array:
        """Return the mean absolute residual, from Var[f] on the residual's scale and ``exp g``."""
        calibrated = np.minimum(variance, self.max_calibrated_variance)
        excess_scale = max(self.latent_variance_scale, SQUARED_MEAN_ABSOLUTE_NORMAL)
        return np.sqrt(
            (self.constant + self.latent_variance_scale * calibrated) * dispersion
            + excess_scale * (variance - calibrated)
            + SQUARED_MEAN_ABSOLUTE_NORMAL * extra_variance
        )

    def clip_mean(self, mean: Array) -> Array:
        return np.clip(mean, self.min_mean, self.support.high)

    def compute_std(self, parameters: Array) -> Array:
        return self.make_distribution(parameters).std()

    def make_distribution(self, parameters: Array) -> QuantileDistribution:
        standardized = self.residual_quantiles.interpolate_quantiles(parameters[0])
        return self._scale_quantiles(RowParameters(*parameters), standardized)

    def make_spliced_distribution(
        self, parameters: Array, other: ResidualQuantiles, is_other: np.ndarray
    ) -> QuantileDistribution:
        """Return the distribution whose rows ``is_other`` have the quantiles ``other``."""
        logits = self.residual_quantiles.logits
        resampled = make_interp_spline(other.logits, other.quantiles, k=1, axis=1)(logits)
        other = ResidualQuantiles(other.mean_knots, logits, resampled)
        standardized = self.residual_quantiles.interpolate_quantiles(parameters[0])
        standardized[is_other] = other.interpolate_quantiles(parameters[0, is_other])
        return self._scale_quantiles(RowParameters(*parameters), standardized)

    def make_oof_distribution(self, predictions: OutOfFoldPredictions) -> QuantileDistribution:
        parameters = RowParameters(*predictions.parameters)
        standardized = np.empty((len(predictions.folds), len(self.residual_quantiles.logits)))
        for fold, quantiles in enumerate(predictions.residual_quantiles):
            rows = predictions.folds == fold
            standardized[rows] = quantiles.interpolate_quantiles(parameters.mean[rows])
        return self._scale_quantiles(parameters, standardized)

    def _scale_quantiles(
        self, parameters: RowParameters, standardized: Array
    ) -> QuantileDistribution:
        quantiles = parameters.scale[:, None] * standardized + np.reshape(parameters.shift, (-1, 1))
        return self.support.make_distribution(parameters, quantiles, self.residual_quantiles.logits)
