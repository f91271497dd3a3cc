"""Predictions for times after the training range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bttkm.families.links import Link
from bttkm.families.support import CountSupport
from bttkm.features.calendar import compute_waves
from bttkm.features.points import Points
from bttkm.inference.likelihoods import compute_moderation
from bttkm.model.ensemble import Ensemble, Moments
from bttkm.model.noise import CalibratedNoise
from bttkm.typing import Array

MISSING_LEVEL = -2.0  # in the key of a series
MAX_STEP_COUNT = 1e12


@dataclass(frozen=True)
class TimeAxis:
    """The input ``input_index``, whose training values are ``step`` apart, up to ``last_time``."""

    input_index: int
    last_time: float
    step: float

    def compute_horizons(self, inputs: Array) -> Array:
        """Return the number of steps from ``last_time`` to each row of ``inputs``."""
        limit = MAX_STEP_COUNT * self.step
        return np.clip(inputs[:, self.input_index] - self.last_time, -limit, limit) / self.step


@dataclass(frozen=True)
class SeriesForecasts:
    """The term that time adds to f in each series, after the training range.

    A series is one combination ``keys[s]`` of the categories ``input_indices``. The last series of
    the other arrays stands for every combination that is not among ``keys``.

    Attributes
    ----------
    horizons : ndarray of shape (H,)
    trends, variances : ndarray of shape (outputs, series + 1, H)
        The aperiodic part of the mean, and the variance beyond that of a forecast of one step. Both
        are linear between the ``horizons``, and constant after them.
    frequencies : ndarray of shape (K,)
    amplitudes : ndarray of shape (outputs, series + 1, 2 K)
        The coefficients of the periodic part; see `bttkm.features.calendar.compute_waves`.
    """

    input_indices: np.ndarray
    keys: Array
    horizons: Array
    trends: Array
    variances: Array
    frequencies: Array
    amplitudes: Array

    def predict_mean(self, inputs: Array, horizons: Array) -> Array:
        """Return the term's mean (outputs, rows) at the rows ``inputs``."""
        series = self._find_series(inputs)
        waves = compute_waves(horizons, self.frequencies)
        periodic = np.sum(self.amplitudes[:, series] * waves, axis=-1)
        return self._interpolate_table(self.trends, series, horizons) + periodic

    def predict_variance(self, inputs: Array, horizons: Array) -> Array:
        """Return the term's entry (outputs, rows) of ``variances`` at the rows ``inputs``."""
        return self._interpolate_table(self.variances, self._find_series(inputs), horizons)

    @cached_property
    def _key_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(list(self.keys.T))

    def _find_series(self, inputs: Array) -> np.ndarray:
        """Return each row's index in ``keys``, or −1."""
        if not len(self.input_indices):
            return np.zeros(len(inputs), np.intp)
        levels = np.nan_to_num(inputs[:, self.input_indices], nan=MISSING_LEVEL)
        return self._key_index.get_indexer(pd.MultiIndex.from_arrays(list(levels.T)))

    def _interpolate_table(self, table: Array, series: np.ndarray, horizons: Array) -> Array:
        positions = np.interp(horizons, self.horizons, np.arange(len(self.horizons)))
        lower = np.minimum(positions.astype(np.intp), len(self.horizons) - 2)
        fractions = positions - lower
        return (1.0 - fractions) * table[:, series, lower] + fractions * table[:, series, lower + 1]


@dataclass(frozen=True)
class Forecast:
    """``f = functions + Σ series_forecasts``, for rows after the training range of ``time_axis``.

    The ``functions`` see the time only through its cycles. A regression has the ``noise`` of a
    forecast of one step.
    """

    time_axis: TimeAxis
    functions: list[Ensemble]
    series_forecasts: list[SeriesForecasts]
    noise: CalibratedNoise | None = None

    @property
    def time_index(self) -> int:
        return self.time_axis.input_index

    def find_future_rows(self, inputs: Array) -> np.ndarray:
        """Return the mask of the rows of ``inputs`` that are forecasts."""
        return inputs[:, self.time_index] > self.time_axis.last_time

    def predict_latent(self, inputs: Array) -> Array:
        """Return f (outputs, rows) at future ``inputs``. A logit's level is moderated."""
        points = Points(inputs)
        latent = np.array([function.predict_mean(points) for function in self.functions])
        horizons = self.time_axis.compute_horizons(inputs)
        level = sum(term.predict_mean(inputs, horizons) for term in self.series_forecasts)
        if self.noise is None:
            level *= compute_moderation(self.compute_extra_variance(inputs))
        return latent + level

    def compute_extra_variance(self, inputs: Array) -> Array:
        """Return the variance of f (outputs, rows) that the horizon adds; 0 at other rows."""
        horizons = np.nan_to_num(self.time_axis.compute_horizons(inputs))
        variance = sum(term.predict_variance(inputs, horizons) for term in self.series_forecasts)
        return np.where(self.find_future_rows(inputs), variance, 0.0)

    def compute_parameters(
        self, inputs: Array, latent: Array, extra_variance: Array, link: Link
    ) -> Array:
        """Return the parameters of ``noise`` at future ``inputs``, where f is ``latent``.

        ``noise`` was calibrated without Var[f], so only its excess over ``max_calibrated_variance``
        is added. The uncertainty of a small count's rate hardly affects a count that is not 0.
        """
        assert self.noise
        variance = self.functions[0].predict_leading_moments(Points(inputs)).variance
        variance = extra_variance + np.maximum(variance - self.noise.max_calibrated_variance, 0.0)
        if isinstance(self.noise.support, CountSupport):
            variance *= np.expm1(-self.noise.clip_mean(link.compute_mean(latent))) ** 2
        moments = Moments(latent, np.zeros_like(latent), np.zeros_like(latent))
        return self.noise.compute_parameters(inputs, moments, variance, link)
