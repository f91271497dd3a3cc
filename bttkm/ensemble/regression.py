"""The fit of `AutoBTTKMRegressor`: outliers, the ensemble, its intercept and its calibration."""

from dataclasses import replace
from typing import cast

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.ensemble.calibration import calibrate_noise
from bttkm.ensemble.fit import fit_ensemble, predict_latent
from bttkm.ensemble.forecasting import fit_forecast
from bttkm.ensemble.options import EnsembleOptions
from bttkm.ensemble.outliers import find_outliers
from bttkm.ensemble.periods import add_time_periods
from bttkm.errors import InputError, Option
from bttkm.families.base import Family, RegressionFamily
from bttkm.families.links import IdentityLink, Link
from bttkm.families.registry import FAMILIES
from bttkm.families.target_types import fit_support, infer_target_type
from bttkm.model.noise import Noise
from bttkm.model.ranges import FeatureRanges
from bttkm.model.regression import RegressionModel
from bttkm.model.summary import EnsembleSummary
from bttkm.model.trend import Trend
from bttkm.resources import limit_blas_threads
from bttkm.typing import Array

INTERCEPT_NEWTON_STEPS = 4


@limit_blas_threads()
def fit_regression(
    dataset: Dataset,
    target_type: str,
    drops_outliers: bool,
    options: EnsembleOptions,
    rng: np.random.RandomState,
) -> tuple[RegressionModel, EnsembleSummary]:
    """Fit the model of ``target_type``, which is "auto" or a key of `FAMILIES`.

    The summary's row indices refer to ``dataset``.
    """
    is_outlier = find_outliers(dataset) if drops_outliers else np.zeros(len(dataset), bool)
    inlier_indices = np.flatnonzero(~is_outlier)
    if is_outlier.any():
        dataset = dataset.select_rows(inlier_indices)
    dataset = add_time_periods(dataset, dataset.targets)
    if target_type == "auto":
        target_type = infer_target_type(dataset.targets)
    support = fit_support(dataset, target_type)
    target_std = IdentityLink.fit(dataset.targets, dataset.weights).scale

    def compute_error(family: Family, rows: np.ndarray, latent: Array) -> float:
        """Multiply the squared error by a steadier one, which is relative to the target's size."""
        mean = np.maximum(cast(RegressionFamily, family).link.compute_mean(latent[0]), support.low)
        targets = dataset.targets[rows]
        squared_errors = dataset.weights[rows] * ((mean - targets) / target_std) ** 2
        sizes = (np.abs(mean) + np.abs(targets)) / target_std + 1e-12
        return float(squared_errors.sum() * (squared_errors / sizes).sum())

    families = _select_families(dataset, target_type)
    fit = fit_ensemble(dataset, families, options, rng, compute_error=compute_error)
    link = cast(RegressionFamily, fit.family).link
    (function,) = fit.functions
    sample = dataset.select_rows(fit.sample_indices)
    latent = predict_latent(fit.functions, sample.inputs)[0] + np.log(sample.exposure)
    validation_latent = latent[np.searchsorted(fit.sample_indices, fit.out_of_fold.row_indices)]
    noise, oof_predictions = calibrate_noise(dataset, fit, validation_latent, link, support, rng)
    shift = _solve_intercept_shift(sample, latent, link, noise)
    function = replace(function, intercept=function.intercept + shift)
    forecast = fit_forecast(dataset, fit.family, noise, options, rng)
    model = RegressionModel(
        function=function,
        link=link,
        ranges=FeatureRanges.fit(dataset, not function.members[0].is_correction),
        noise=noise,
        trend=Trend.fit(function, dataset, fit.family.has_log_link),
        oof_predictions=oof_predictions,
        forecast=forecast,
    )
    summary = replace(
        fit.summary,
        oof_indices=inlier_indices[fit.out_of_fold.row_indices],
        outlier_indices=np.flatnonzero(is_outlier),
        validation="time" if forecast else fit.summary.validation,
    )
    return model, summary


def _select_families(dataset: Dataset, target_type: str) -> list[Family]:
    """Fit the families of ``target_type``; with an exposure, those that support it."""
    family_classes = FAMILIES[target_type]
    if dataset.roles.exposure_index is not None:
        family_classes = [family for family in family_classes if family.supports_exposure]
        if not family_classes:
            raise InputError(
                Option("exposure_column"),
                " needs a count or a non-negative target, but the target's type is "
                f"{target_type!r} and its minimum is {dataset.targets.min():g}.",
            )
    return [family_class.fit(dataset) for family_class in family_classes]


def _solve_intercept_shift(dataset: Dataset, latent: Array, link: Link, noise: Noise) -> float:
    """Return the shift of f under which the training predictions sum to the targets' sum."""
    shift = 0.0
    for _ in range(INTERCEPT_NEWTON_STEPS):
        mean = noise.clip_mean(link.compute_mean(latent + shift))
        total_slope = (dataset.weights * link.compute_slope(latent + shift)).sum()
        shift += dataset.weights @ (dataset.targets - mean) / total_slope
    return float(shift)
