"""Fitting the part of a model that predicts times after the training range.

A second ensemble is selected on forward-chained folds, and sees the time only through its cycles.
A structural time-series model then forecasts its residuals: first those that all series share, then
each series' own. The noise is calibrated on the forecasts of one step that the two make together.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.ensemble.calibration import calibrate_noise
from bttkm.ensemble.fit import (
    MAX_FORECAST_SELECTION_ROWS,
    EnsembleFit,
    OutOfFold,
    fit_ensemble,
    predict_latent,
)
from bttkm.ensemble.options import EnsembleOptions
from bttkm.ensemble.panel import PanelIndex
from bttkm.ensemble.periods import (
    MIN_DISTINCT_TIMES,
    MIN_PERIOD_STEPS,
    estimate_time_step,
    extract_seasonal_variables,
    list_time_cycles,
)
from bttkm.ensemble.time_process import Posterior, TimeKernel, TimeProcess
from bttkm.families.base import Family, RegressionFamily
from bttkm.features.calendar import get_period
from bttkm.members.additive.fit import AdditiveFit
from bttkm.members.additive.terms import build_additive_terms
from bttkm.model.forecast import Forecast, SeriesForecasts, TimeAxis
from bttkm.model.noise import CalibratedNoise
from bttkm.typing import Array

HORIZON_COUNT = 56
MAX_RELATIVE_HORIZON = 100.0  # in training spans; the trend and its variance are constant after it
NEWTON_STEP_COUNT = 3
MAX_NEWTON_STEP = 2.0


def fit_forecast(
    dataset: Dataset,
    family: Family,
    noise: CalibratedNoise | None,
    options: EnsembleOptions,
    rng: np.random.RandomState,
) -> Forecast | None:
    """Return the forecast under ``family``, given enough distinct times.

    ``noise`` is the noise model of a regression within the training range.
    """
    time_index = dataset.roles.time_index
    if time_index is None:
        return None
    dataset = dataset.select_rows(~np.isnan(dataset.inputs[:, time_index]))
    times = np.unique(dataset.inputs[:, time_index])
    if len(times) < MIN_DISTINCT_TIMES:
        return None
    axis = TimeAxis(time_index, float(times[-1]), estimate_time_step(times))
    periods = [get_period(cycle) / axis.step for cycle in list_time_cycles(dataset, time_index)]
    index = PanelIndex.build(dataset, axis.compute_horizons(dataset.inputs))
    encoded = family.encode_dataset(dataset)
    options = options._replace(is_forecast=True)
    level = np.zeros_like(encoded.targets)
    detrended = dataset
    if isinstance(family, RegressionFamily):
        level = _estimate_level(dataset, family, rng)
        detrended = _remove_level(dataset, family, level)
    fit = fit_ensemble(detrended, [family], options, rng)

    latent = predict_latent(fit.functions, dataset.inputs)
    indexes = [index.pool_series(), index] if len(index.keys) > 1 else [index]
    layers = []
    offset = latent
    for layer_index in indexes:
        layers.append(_Layer.fit(layer_index, periods, family, encoded, offset, level, rng))
        offset = offset + layers[-1].level
        level = np.zeros_like(level)
    forecast = Forecast(axis, fit.functions, [layer.tabulate_forecasts() for layer in layers])
    if noise is None:
        return forecast

    oof_latent = latent.copy()
    oof_latent[:, fit.out_of_fold.row_indices] = fit.out_of_fold.mean
    step_latent = _predict_steps(layers, family, encoded, oof_latent, latent)
    return replace(forecast, noise=_calibrate_steps(dataset, fit, step_latent, noise, rng))


def _calibrate_steps(
    dataset: Dataset,
    fit: EnsembleFit,
    step_latent: Array,
    noise: CalibratedNoise,
    rng: np.random.RandomState,
) -> CalibratedNoise:
    """Fit a noise model, with the support of ``noise``, to the forecasts ``step_latent``."""
    rows = fit.out_of_fold.row_indices
    mean = step_latent[:, rows]
    blocks = [fold._replace(excluded=fold.validation) for fold in fit.out_of_fold.folds]
    max_variance = float(np.median(fit.out_of_fold.variance))
    fit = fit._replace(out_of_fold=OutOfFold(rows, blocks, mean, np.zeros_like(mean)))
    latent = mean[0] + np.log(dataset.exposure[rows])
    link = cast(RegressionFamily, fit.family).link
    step_noise, _ = calibrate_noise(dataset, fit, latent, link, noise.support, rng)
    return replace(step_noise, min_mean=noise.min_mean, max_calibrated_variance=max_variance)


def _estimate_level(dataset: Dataset, family: Family, rng: np.random.RandomState) -> Array:
    """Return the centred drift and random walk (outputs, rows) of an additive model of f."""
    time_index = dataset.roles.time_index
    assert time_index is not None
    sample = dataset.select_rows(rng.permutation(len(dataset))[:MAX_FORECAST_SELECTION_ROWS])
    variables = extract_seasonal_variables(sample, is_forecast=True)
    time_variable, *cycle_variables = (v for v in variables if v.input_index == time_index)
    others = [
        v for v in variables if v.input_index not in (time_index, sample.roles.exposure_index)
    ]
    others += cycle_variables
    terms = build_additive_terms(others or [time_variable])
    if family.has_log_link:
        terms = terms.drop_skewed_linear_terms()
    fit = AdditiveFit.fit(
        terms.add_time_terms(time_variable), family, family.encode_dataset(sample)
    )
    times, codes = np.unique(dataset.inputs[:, time_index], return_inverse=True)
    members = fit.to_members(sample.weights)
    level = np.array([member.compute_trend_curve(time_index, times)[codes] for member in members])
    return level - level.mean(axis=1, keepdims=True)


def _remove_level(dataset: Dataset, family: RegressionFamily, level: Array) -> Dataset:
    """Return ``dataset`` with the targets that ``f − level`` would give.

    Otherwise the drift of the level would dominate the loss of every forward-chained fold.
    """
    if not family.has_log_link:
        return replace(dataset, targets=dataset.targets - family.link.scale * level[0])
    factors = np.exp(level[0])
    weights = dataset.weights * factors / np.average(factors, weights=dataset.weights)
    return replace(dataset, targets=dataset.targets / factors, weights=weights)


class _Layer(NamedTuple):
    """A time ``process`` over the series of ``panel_index``, whose unit is ``unit`` time steps.

    ``level`` (outputs, rows) is the ``posterior`` mean at the training rows.
    """

    panel_index: PanelIndex
    unit: float
    process: TimeProcess
    posterior: Posterior
    level: Array

    @classmethod
    def fit(
        cls,
        index: PanelIndex,
        periods: list[float],
        family: Family,
        encoded: Dataset,
        offset: Array,
        level: Array,
        rng: np.random.RandomState,
    ) -> _Layer:
        """Fit ``f − offset`` by Newton's method from ``level``, both (outputs, rows).

        One step is exact for the identity link. Classes also take one: its estimates are marginal
        over the level, as those in ``offset`` are.
        """
        unit = estimate_time_step(index.times)
        resolved = tuple(period / unit for period in periods if period > MIN_PERIOD_STEPS * unit)
        kernel = TimeKernel(index.times / unit, resolved)
        step_count = NEWTON_STEP_COUNT if family.has_log_link else 1
        for step in range(step_count):
            panel = index.make_panel(family, encoded, offset, level)
            if step < 2:
                process = TimeProcess.fit(kernel, panel, rng)
            posterior = process.compute_posterior(panel, _make_horizons(kernel))
            change = index.get_row_values(posterior.smoothed) - level
            level = level + (
                change.clip(-MAX_NEWTON_STEP, MAX_NEWTON_STEP) if step_count > 1 else change
            )
        return cls(index, unit, process, posterior, level)

    def tabulate_forecasts(self) -> SeriesForecasts:
        """Return the forecasts. An unknown series has the mean 0 and the others' second moment."""
        kernel = self.process.kernel
        series_count = len(self.panel_index.keys)
        trends, variances, amplitudes = (
            array.reshape(len(self.level), series_count, array.shape[1])
            for array in (
                self.posterior.trends,
                self.posterior.variances,
                self.posterior.amplitudes,
            )
        )
        second_moments = trends**2 + variances + 0.5 * np.sum(amplitudes**2, axis=2, keepdims=True)
        padding = ((0, 0), (0, 1), (0, 0))
        return SeriesForecasts(
            input_indices=self.panel_index.input_indices,
            keys=self.panel_index.keys,
            horizons=self.unit * _make_horizons(kernel),
            trends=np.pad(trends, padding),
            variances=np.hstack([variances, second_moments.mean(axis=1, keepdims=True)]),
            frequencies=kernel.frequencies / self.unit,
            amplitudes=np.pad(amplitudes, padding),
        )


def _make_horizons(kernel: TimeKernel) -> Array:
    """Return whole numbers of steps, spaced geometrically."""
    return np.unique(np.geomspace(1.0, MAX_RELATIVE_HORIZON * kernel.span, HORIZON_COUNT).round())


def _predict_steps(
    layers: list[_Layer], family: Family, encoded: Dataset, oof_latent: Array, latent: Array
) -> Array:
    """Return ``oof_latent`` plus each layer's forecast of its residuals from the earlier times.

    The layers were fitted to the residuals of ``latent``.
    """
    predicted = oof_latent
    offset = oof_latent
    fitted = latent
    for layer in layers:
        fitted = fitted + layer.level
        panel = layer.panel_index.make_panel(family, encoded, offset, fitted - offset)
        posterior = layer.process.compute_posterior(panel, np.ones(1))
        predicted = predicted + layer.panel_index.get_row_values(posterior.predicted)
        offset = offset + layer.panel_index.get_row_values(posterior.smoothed)
    return predicted
