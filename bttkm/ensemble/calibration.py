"""Fitting the distribution of a new observation to the out-of-fold residuals.

Given the predicted mean, this fits the probability of a zero, the scale of the residual and its
quantiles. Each is also fitted without each fold, so that the out-of-fold distribution is scored on
rows that its calibration did not see.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import expit

from bttkm.data.dataset import Dataset
from bttkm.ensemble.fit import EnsembleFit
from bttkm.ensemble.residual_quantiles import fit_residual_quantiles
from bttkm.ensemble.serial_correlation import compute_autocorrelation
from bttkm.families.base import Family
from bttkm.families.categorical import CategoricalFamily
from bttkm.families.links import Link, LogLink
from bttkm.families.poisson import PoissonFamily
from bttkm.families.support import Support
from bttkm.features.variables import extract_variables
from bttkm.features.warp import compute_weighted_quantiles
from bttkm.members.additive.fit import AdditiveFit
from bttkm.members.additive.terms import build_additive_terms
from bttkm.members.task import Fold, get_fold_numbers
from bttkm.model.noise import AuxiliaryModel, CalibratedNoise, OutOfFoldPredictions
from bttkm.tuning import (
    MAX_NOISE_UNDERESTIMATE,
    MAX_VARIANCE_RATIO,
    ROWS_PER_DEGREE_OF_FREEDOM,
    ROWS_PER_MEAN_KNOT,
)
from bttkm.typing import Array

MAX_AUXILIARY_INPUTS = 12  # the most relevant inputs, on which the scale and the zeros may depend
MAX_MEAN_KNOTS = 8
QUANTILE_COUNT = 25
MIN_DOF = 3.0  # keeps the variance finite
DITHER = 1e-6  # relative to the target's scale; smaller residuals are rounding error


def calibrate_noise(
    dataset: Dataset,
    fit: EnsembleFit,
    in_sample_latent: Array,
    link: Link,
    support: Support,
    rng: np.random.RandomState,
) -> tuple[CalibratedNoise, OutOfFoldPredictions]:
    """Fit the noise model to the out-of-fold predictions of ``fit`` on ``dataset``.

    ``in_sample_latent`` is the final model's f at the same rows.
    """
    row_indices, folds, (latent,), (latent_variance,) = fit.out_of_fold
    rows = dataset.select_rows(row_indices)
    latent = latent + np.log(rows.exposure)
    targets = rows.targets
    regressor = _AuxiliaryRegressor.build(rows, fit, latent, folds)
    min_mean = support.low
    if support.has_zero_mass and rows.roles.exposure_index is None:
        min_mean = max(min_mean, _estimate_min_mean(rows, link.compute_mean(latent)))
    mean = np.clip(link.compute_mean(latent), min_mean, support.high)

    zero_model = None
    zero_probability = np.zeros(len(rows))
    if support.has_zero_mass and not targets.all():
        zero_model, zero_logits = regressor.fit_probability(targets == 0)
        zero_probability = expit(zero_logits)

    continuous_targets = support.dequantize_targets(targets, rng)
    residual_unit = support.get_residual_unit(link.scale)
    residuals = support.compute_residuals(continuous_targets, mean, zero_probability)
    weights = np.where(np.isnan(residuals), 0.0, rows.weights)
    weights = weights if weights.any() else rows.weights
    dither = DITHER * (_compute_relative_range(targets) if support.has_zero_mass else 1.0)
    residuals = np.nan_to_num(residuals) / residual_unit + dither * rng.logistic(size=len(rows))

    variance = support.convert_latent_variance(latent_variance, link.compute_slope(latent), mean)
    median_variance = compute_weighted_quantiles(variance, weights, 0.5)
    weights = np.where(variance <= MAX_VARIANCE_RATIO * median_variance, weights, 0.0)

    independent_fraction = 1.0
    if fit.summary.validation == "time":
        correlation = max(compute_autocorrelation(residuals[np.newaxis]), 0.0)
        independent_fraction = (1.0 - correlation) / (1.0 + correlation)

    deviations = np.abs(residuals - compute_weighted_quantiles(residuals, weights, 0.5))
    deviations += 1e-3 * dither
    # No fit explains the dequantisation, so it counts as noise in both errors.
    noisy_targets = continuous_targets + np.mean(targets - continuous_targets)
    in_sample_mean = link.compute_mean(in_sample_latent)
    in_sample_error = np.abs(noisy_targets - in_sample_mean) @ weights
    oof_error = np.abs(noisy_targets - mean) @ weights
    constant, variance_scale = _fit_variance_components(
        deviations, variance, weights, float(in_sample_error / (oof_error + 1e-300))
    )
    base_scale = np.sqrt(constant + variance_scale * variance)
    dispersion_model, log_dispersion = regressor.fit_dispersion(
        deviations / base_scale, independent_fraction * weights
    )
    dispersion = np.exp(log_dispersion)

    standardized = residuals / (base_scale * np.sqrt(dispersion))
    residual_count = int(np.count_nonzero(weights))
    logits = np.linspace(-1.0, 1.0, QUANTILE_COUNT) * np.log(max(residual_count, 20.0))
    knot_count = int(np.clip(residual_count // ROWS_PER_MEAN_KNOT, 1, MAX_MEAN_KNOTS))
    dof = max(independent_fraction * residual_count / ROWS_PER_DEGREE_OF_FREEDOM, MIN_DOF)
    fold_weights = [np.where(fold.validation, 0.0, weights) for fold in folds]
    residual_quantiles, *fold_quantiles = (
        fit_residual_quantiles(mean, standardized, row_weights, logits, knot_count, dof)
        for row_weights in (weights, *fold_weights)
    )
    noise = CalibratedNoise(
        constant=constant,
        latent_variance_scale=variance_scale,
        max_calibrated_variance=float(variance[weights > 0].max()),
        dispersion_model=dispersion_model,
        residual_quantiles=residual_quantiles,
        support=support,
        min_mean=min_mean,
        zero_model=zero_model,
    )
    scale = residual_unit * noise.compute_scale(variance, dispersion)
    parameters = np.array([mean, scale, zero_probability])
    fold_numbers = get_fold_numbers(folds).astype(np.int8)
    return noise, OutOfFoldPredictions(parameters, fold_numbers, fold_quantiles)


class _AuxiliaryRegressor(NamedTuple):
    """Fits additive models on ``rows``, whose inputs are ``input_indices`` and then f."""

    rows: Dataset
    input_indices: np.ndarray
    folds: list[Fold]

    @classmethod
    def build(
        cls, rows: Dataset, fit: EnsembleFit, latent: Array, folds: list[Fold]
    ) -> _AuxiliaryRegressor:
        """Select the inputs of ``rows`` that cause most variance in ``fit``, and add ``latent``."""
        variances = fit.functions[0].compute_input_variances(rows.input_count)
        input_indices = np.sort(np.argsort(-variances, kind="stable")[:MAX_AUXILIARY_INPUTS])
        inputs = np.column_stack([rows.inputs[:, input_indices], latent])
        column_types = [*(rows.column_types[index] for index in input_indices), "number"]
        return cls(Dataset(inputs, column_types, rows.targets, rows.weights), input_indices, folds)

    def fit_probability(self, is_event: np.ndarray) -> tuple[AuxiliaryModel, Array]:
        """Return a logistic model of ``is_event``, and its out-of-fold logits."""
        signs = np.where(is_event, 1.0, -1.0)[np.newaxis]
        family = CategoricalFamily.from_signs(np.array([False, True]), signs, self.rows.weights)
        return self._fit_model(family, replace(self.rows, targets=signs), 1.0)

    def fit_dispersion(self, deviations: Array, weights: Array) -> tuple[AuxiliaryModel, Array]:
        """Return a Gamma model of ``2 ln E[deviations]``, and its out-of-fold values."""
        dataset = replace(self.rows, targets=deviations, weights=weights)
        family = PoissonFamily.from_link(LogLink(1.0, np.inf), dataset, variance_power=2.0)
        return self._fit_model(family, family.encode_dataset(dataset), 2.0)

    def _fit_model(
        self, family: Family, dataset: Dataset, scale: float
    ) -> tuple[AuxiliaryModel, Array]:
        """Fit f to the encoded ``dataset``; return ``scale · f`` and its out-of-fold values."""
        variables = extract_variables(self.rows.inputs, self.rows.column_types, self.rows.weights)
        terms = build_additive_terms(variables).drop_skewed_linear_terms()
        fit = AdditiveFit.fit(terms, family, dataset)
        fitted = scale * fit.latent[0, dataset.weights > 0]
        limits = float(fitted.min()), float(fitted.max())
        function = fit.to_members(dataset.weights)[0].to_point_estimate(scale)
        oof_values = np.clip(scale * fit.predict_out_of_fold(dataset, self.folds)[0], *limits)
        return AuxiliaryModel(function, self.input_indices, limits), oof_values


def _compute_relative_range(targets: Array) -> float:
    """Return the range of non-negative ``targets`` over their maximum, and at least 1e-12."""
    return float(min(np.ptp(targets) / (targets.max() or 1.0), 1.0) or 1e-12)


def _estimate_min_mean(rows: Dataset, predicted: Array) -> float:
    """Return the mean target where the identity link ``predicted`` ≤ 0, or a tiny positive one."""
    targets = rows.targets
    clipped_weights = np.where(predicted <= 0, rows.weights, 0.0)
    clipped_mean = clipped_weights @ targets / (clipped_weights.sum() + 1.0)
    min_prediction = predicted[predicted > 0].min(initial=np.inf)
    min_target = targets[targets > 0].min(initial=1.0)
    unit = targets.mean() or 1.0
    floor = max(0.1 * min(min_prediction, min_target) / unit, 1e-9)
    return float(max(clipped_mean, unit * 2.0 ** np.floor(np.log2(floor))))  # hides min_target


def _fit_variance_components(
    deviations: Array, variance: Array, weights: Array, error_ratio: float
) -> tuple[float, float]:
    """Fit ``E[deviations] = √(constant + scale · variance)`` by Laplace maximum likelihood.

    ``error_ratio`` is the in-sample error over the out-of-fold error. Noise remains in sample, so
    a tiny ratio bounds the constant, and the error is attributed to Var[f].
    """
    weights = weights / weights.sum()
    units = np.array([(weights @ deviations) ** 2, 1.0])
    components = np.array([np.ones(len(variance)), variance])

    def compute_objective(log_coefficients: Array) -> tuple[float, Array]:
        terms = (units * np.exp(log_coefficients))[:, None] * components
        total = terms.sum(axis=0)
        ratios = deviations / np.sqrt(total)
        value = weights @ (ratios + 0.5 * np.log(total))
        return value, terms @ (weights * (1 - ratios) / total) / 2

    max_log_constant = min(2.0 * np.log(MAX_NOISE_UNDERESTIMATE * error_ratio + 1e-4), 1.0)
    bounds = [(max_log_constant - 10.0, max_log_constant), (-6.0, 6.0)]
    result = optimize.minimize(
        compute_objective, [max_log_constant - 1, 0], jac=True, bounds=bounds
    )
    constant, scale = (units * np.exp(result.x)).tolist()
    return constant, scale
