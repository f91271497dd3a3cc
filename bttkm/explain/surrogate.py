"""A Gaussian process for f at any points, from which the next design points are chosen.

Posterior draws, or an interpolating member's kernel, give the uncertainty within the model's form.
A Matérn process, whose variance is estimated from the residuals, covers what that form omits. Their
sum is conditioned on the training rows, and then on each chosen point before its result is known. A
model without its training rows has no Matérn process.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from bttkm.explain.explainers.base import Explainer
from bttkm.explain.output import Output
from bttkm.features.points import Points
from bttkm.model.background import BackgroundData
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array

DRAW_COUNT = 64
MAX_CONDITIONING_ROWS = 500
INVERSE_LENGTH_SCALES = np.geomspace(0.25, 16.0, 7)
NOISE_RATIOS = np.geomspace(1e-8, 1e2, 21)


class DesignPoints(NamedTuple):
    """The encoded rows ``table`` (n, D), with what the prior needs at them.

    ``mean`` (n,) is the prior mean of f, and ``scaled_inputs`` (n, D) are the Matérn kernel's
    coordinates. The model's kernel is the product, over the second axis, of the inner products of
    ``factors`` (n, factor count, K).
    """

    table: Array
    mean: Array
    factors: Array
    scaled_inputs: Array

    def select_rows(self, rows: np.ndarray | list[int]) -> DesignPoints:
        return DesignPoints(*(array[rows] for array in self))

    def append_rows(self, other: DesignPoints) -> DesignPoints:
        return DesignPoints(*map(np.concatenate, zip(self, other, strict=True)))


class PointPosterior(NamedTuple):
    """The ``mean`` and ``variance`` of f at n points.

    ``whitened_covariance`` (observed, n) is ``L⁻¹ k(observed, points)``, for the Cholesky factor L
    of the observations' covariance.
    """

    mean: Array
    variance: Array
    whitened_covariance: Array


class MaternParameters(NamedTuple):
    inverse_length_scale: float
    variance: float
    noise_variance: float


@dataclass
class SurrogatePosterior:
    """The posterior of f under ``model``, which `condition_on_mean` updates in place.

    ``is_category`` and ``importances`` have an entry for each input. ``seed`` determines the draws.
    """

    model: RegressionModel
    is_category: np.ndarray
    importances: Array
    seed: int

    def __post_init__(self) -> None:
        background = self.model.background
        assert background
        if background.design:
            design = background.design.subsample(MAX_CONDITIONING_ROWS)
            self.observed = self.make_points(design.rows)
            residuals = self._compute_residuals(design)
            self._matern = self._fit_kernel(residuals)
        else:
            rows = self._leader.get_conditioning_points()
            design = background.subsample(1) if rows is None else BackgroundData.from_rows(rows)
            self.observed = self.make_points(design.subsample(MAX_CONDITIONING_ROWS).rows)
            residuals = np.zeros(len(self.observed.table))
            self._matern = MaternParameters(1.0, 0.0, self._estimate_noise_variance(background))
        covariance = self.compute_prior_covariance(self.observed, self.observed)
        self.noise_variance = self._matern.noise_variance + 1e-12 * covariance.diagonal().max()
        covariance += self.noise_variance * np.eye(len(covariance))
        self._factor = cholesky(covariance, lower=True)
        self._whitened_residuals = solve_triangular(self._factor, residuals, lower=True)

    def make_points(self, table: Array) -> DesignPoints:
        """Evaluate the prior at the encoded ``table``."""
        points = Points(table)
        factors = self._leader.compute_prior_factors(points)
        if factors is None:
            rng = np.random.RandomState(self.seed)
            draws = self.model.function.sample_functions(points, DRAW_COUNT, rng).T[:, np.newaxis]
            factors = (draws - draws.mean(axis=2, keepdims=True)) / np.sqrt(DRAW_COUNT - 1)
        centres = np.where(self.is_category, -1.0, self.model.ranges.percentile_limits.mean(axis=0))
        scaled_inputs = np.nan_to_num(table - centres) * self._input_scales
        return DesignPoints(table, self._output.predict_latent(points), factors, scaled_inputs)

    def compute_prior_covariance(self, first: DesignPoints, second: DesignPoints) -> Array:
        """Return the prior covariance of f, of shape (first points, second points)."""
        pairs = zip(first.factors.swapaxes(0, 1), second.factors.swapaxes(0, 1), strict=True)
        model_covariance = reduce(np.multiply, (left @ right.T for left, right in pairs))
        distances = self._compute_squared_distances(first, second)
        correlation = _evaluate_matern(distances, self._matern.inverse_length_scale)
        return model_covariance + self._matern.variance * correlation

    def predict_moments(self, points: DesignPoints) -> PointPosterior:
        """Return the posterior of f at ``points``."""
        covariance = self.compute_prior_covariance(self.observed, points)
        whitened = solve_triangular(self._factor, covariance, lower=True)
        variance = self._matern.variance + np.square(points.factors).sum(axis=2).prod(axis=1)
        variance -= np.square(whitened).sum(axis=0)
        mean = points.mean + self._whitened_residuals @ whitened
        return PointPosterior(mean, np.maximum(variance, 1e-300), whitened)

    def condition_on_mean(self, point: DesignPoints) -> None:
        """Add one ``point`` to the observations, with its posterior mean as the result."""
        posterior = self.predict_moments(point)
        std = np.sqrt(posterior.variance + self.noise_variance)
        self._factor = np.pad(self._factor, (0, 1))
        self._factor[-1] = np.append(posterior.whitened_covariance, std)
        self._whitened_residuals = np.append(self._whitened_residuals, 0.0)
        self.observed = self.observed.append_rows(point)

    @cached_property
    def _output(self) -> Output:
        return Output(self.model, 0, includes_forecast=bool(self.model.forecast))

    @property
    def _leader(self) -> Explainer:
        return self._output.member_terms[0].explainer

    @cached_property
    def _input_scales(self) -> Array:
        """The factor (D,) of each input in the Matérn distance, which grows with its importance."""
        widths = np.ptp(self.model.ranges.limits, axis=0)
        weights = (self.importances + 0.01 / len(widths)) ** 0.25
        units = np.where(self.is_category | (widths == 0), 1.0, widths)
        return weights / np.linalg.norm(weights) / units

    def _compute_residuals(self, design: BackgroundData) -> Array:
        """Return the working residuals of the observed points, in the units of f."""
        latent = self.observed.mean
        link = self.model.link
        residuals = (design.targets - link.compute_mean(latent)) / link.compute_slope(latent)
        limit = 1.0 + np.ptp(latent)
        return np.clip(residuals, -limit, limit)

    def _estimate_noise_variance(self, background: BackgroundData) -> float:
        """Return the median predictive variance over ``background``, in the units of f."""
        rows = background.subsample(MAX_CONDITIONING_ROWS).rows
        _, std = self.model.predict_mean_and_std(rows)
        slopes = self.model.link.compute_slope(self._output.predict_latent(Points(rows)))
        return float(np.median(std / slopes) ** 2)

    def _fit_kernel(self, residuals: Array) -> MaternParameters:
        """Fit the length scale to the targets, since residuals are rougher than f's error."""
        distances = self._compute_squared_distances(self.observed, self.observed)
        targets = self.observed.mean + residuals
        target_fit = _fit_matern(distances, targets - targets.mean(), INVERSE_LENGTH_SCALES)
        return _fit_matern(distances, residuals, np.array([target_fit.inverse_length_scale]))

    def _compute_squared_distances(self, first: DesignPoints, second: DesignPoints) -> Array:
        first_numbers = np.where(self.is_category, 0.0, first.scaled_inputs)
        second_numbers = np.where(self.is_category, 0.0, second.scaled_inputs)
        distances = cdist(first_numbers, second_numbers, "sqeuclidean")
        for j in np.flatnonzero(self.is_category):
            is_mismatch = np.not_equal.outer(first.scaled_inputs[:, j], second.scaled_inputs[:, j])
            distances[is_mismatch] += 0.5 * self._input_scales[j] ** 2
        return distances


def _evaluate_matern(squared_distances: Array, inverse_length_scale: float) -> Array:
    """Return the Matérn 5/2 correlation."""
    scaled = np.minimum(inverse_length_scale * np.sqrt(5.0 * squared_distances), 100.0)
    return (1.0 + scaled + scaled**2 / 3.0) * np.exp(-scaled)


def _fit_matern(
    squared_distances: Array, values: Array, inverse_length_scales: Array
) -> MaternParameters:
    """Maximise the likelihood of ``values`` over ``inverse_length_scales`` and `NOISE_RATIOS`."""
    fits = []
    for inverse_length_scale in inverse_length_scales:
        correlation = _evaluate_matern(squared_distances, inverse_length_scale)
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        spectra = np.maximum(eigenvalues, 0.0) + NOISE_RATIOS[:, np.newaxis]
        variances = np.mean((values @ eigenvectors) ** 2 / spectra, axis=1) + 1e-24
        losses = np.log(variances) + np.log(spectra).mean(axis=1)
        best = losses.argmin()
        noise_variance = variances[best] * NOISE_RATIOS[best]
        parameters = MaternParameters(inverse_length_scale, variances[best], noise_variance)
        fits.append((losses[best], parameters))
    _, parameters = min(fits)
    return parameters
