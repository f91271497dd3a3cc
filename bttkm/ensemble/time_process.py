"""A structural time-series model, computed as a Gaussian process so that times may be irregular.

Each series is a sum of independent components: a constant, a drift, a smooth trend
(Matérn 3/2), a random walk, three AR(1) processes, fixed and drifting patterns for each seasonal
period, and noise. All series of a panel share the components' variances, up to one scale for each
series. Times are in time steps, and forecasts start after 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from bttkm.features.calendar import compute_waves
from bttkm.typing import Array

AR_TIMESCALES = (2.0, 8.0, 32.0)
MAX_EXPONENT = 50.0  # avoids subnormal numbers, which are slow
MAX_HARMONIC_COUNT = 26  # resolves each week of a year
SPECTRUM_POWERS = (0.0, 2.0)  # harmonic k has a variance proportional to k ** −power
# The prior medians of the variances: as fractions of the series' variance for the constant, the
# drift and the smooth trend, and of a step's variance for the random walk and the AR processes.
SLOW_PRIOR_FRACTIONS = (1.0, 0.03, 0.03)
FAST_PRIOR_FRACTIONS = (0.03, 0.3, 0.3, 0.3)
LOG_VARIANCE_PRIOR_STD = 3.0
SCALE_DOF = 6.0  # of the inverse-χ² prior on each series' scale
MAX_TUNING_SERIES = 10
MAX_TUNING_TIMES = 400
MAX_TUNING_COST = 1e8  # the number of series times the cube of the number of times
MAX_TUNING_ITERATIONS = 25


class Panel(NamedTuple):
    """Noisy ``values`` (series, times), whose ``weights`` are 0 where there is no observation."""

    values: Array
    weights: Array


@dataclass(frozen=True)
class TimeKernel:
    """The components' covariances, for observations at the sorted ``times``."""

    times: Array
    periods: tuple[float, ...]

    @property
    def span(self) -> float:
        return float(-self.times[0])

    @cached_property
    def frequencies(self) -> Array:
        """The angular frequency of each harmonic of each period."""
        parts = [2.0 * np.pi * _list_harmonics(period) / period for period in self.periods]
        return np.concatenate([np.empty(0), *parts])

    @cached_property
    def spectra(self) -> Array:
        """(patterns, harmonics): the variance of each harmonic in each seasonal pattern."""
        spectra = np.zeros((len(self.periods), len(SPECTRUM_POWERS), len(self.frequencies)))
        start = 0
        for index, harmonics in enumerate(map(_list_harmonics, self.periods)):
            variances = harmonics ** -np.array(SPECTRUM_POWERS)[:, np.newaxis]
            stop = start + len(harmonics)
            spectra[index, :, start:stop] = variances / variances.sum(axis=1, keepdims=True)
            start = stop
        return spectra.reshape(len(self.periods) * len(SPECTRUM_POWERS), len(self.frequencies))

    def compute_prior_variances(self, total_variance: float, step_variance: float) -> Array:
        """Return the prior median of each component's variance, in `iter_components`' order."""
        slow = total_variance * np.array(SLOW_PRIOR_FRACTIONS)
        fast = step_variance * np.array(FAST_PRIOR_FRACTIONS)
        seasonal = step_variance * np.tile([0.3, 0.1], len(self.spectra))
        return np.concatenate([slow, fast, seasonal])

    def iter_components(self, first: Array, second: Array) -> Iterator[Array]:
        """Yield each component's covariance between the times ``first`` and ``second``.

        The aperiodic components come first, then the fixed and the drifting part of each pattern.
        """
        distances = np.abs(first[:, np.newaxis] - second)
        elapsed = self.span + np.minimum(first[:, np.newaxis], second)
        yield np.ones_like(distances)
        yield np.outer(2.0 * first / self.span + 1.0, 2.0 * second / self.span + 1.0)
        scaled_distances = 4.0 * distances / self.span
        yield (1.0 + scaled_distances) * np.exp(-scaled_distances)
        yield elapsed
        for timescale in AR_TIMESCALES:
            yield np.exp(-np.minimum(distances / timescale, MAX_EXPONENT))
        first_waves = compute_waves(first, self.frequencies)
        second_waves = compute_waves(second, self.frequencies)
        for spectrum in np.tile(self.spectra, 2):
            pattern = (first_waves * spectrum) @ second_waves.T
            yield pattern
            yield pattern * elapsed / self.span

    def compute_covariance(self, variances: Array, first: Array, second: Array) -> Array:
        """Return the sum of the first ``len(variances)`` components, weighted by ``variances``."""
        covariance = np.zeros((len(first), len(second)))
        for variance, component in zip(
            variances, self.iter_components(first, second), strict=False
        ):
            covariance += variance * component
        return covariance


class Posterior(NamedTuple):
    """The process given a panel, without the noise. Each array has one row for each series.

    Attributes
    ----------
    smoothed, predicted : ndarray of shape (series, times)
        The mean at each time, given all observations and given the earlier ones.
    trends, variances : ndarray of shape (series, horizons)
        The mean's aperiodic part at each horizon, and the variance beyond that of ``predicted``.
    amplitudes : ndarray of shape (series, 2 · harmonics)
        The coefficients of `compute_waves` in the mean after the last time.
    """

    smoothed: Array
    predicted: Array
    trends: Array
    variances: Array
    amplitudes: Array


@dataclass(frozen=True)
class TimeProcess:
    """The components' ``variances``, and the noise variance ``a + b / weight`` as ``(a, b)``."""

    kernel: TimeKernel
    variances: Array
    noise_variances: Array

    @classmethod
    def fit(cls, kernel: TimeKernel, panel: Panel, rng: np.random.RandomState) -> Self:
        """Maximise the posterior density of the log variances, on a sample of ``panel``."""
        is_observed = panel.weights > 0
        values = panel.values[is_observed]
        weights = panel.weights[is_observed]
        total_variance = np.average(values**2, weights=weights) + 1e-20
        step_weights = np.minimum(weights[1:], weights[:-1])
        step_variance = 0.5 * np.average(np.diff(values) ** 2, weights=step_weights)
        step_variance += 1e-6 * total_variance
        noise_prior = 0.2 * step_variance * np.array([1.0, np.median(weights)])
        prior = np.append(
            kernel.compute_prior_variances(total_variance, step_variance), noise_prior
        )

        series_indices, time_indices = _sample_panel(is_observed, rng)
        times = kernel.times[time_indices]
        components = np.array(list(kernel.iter_components(times, times)))
        sample = Panel(*(array[np.ix_(series_indices, time_indices)] for array in panel))

        def compute_objective(log_ratios: Array) -> tuple[float, Array]:
            variances = prior * np.exp(log_ratios)
            value, gradient = compute_negative_log_likelihood(variances, components, sample)
            prior_gradient = log_ratios / LOG_VARIANCE_PRIOR_STD**2
            return value + 0.5 * prior_gradient @ log_ratios, variances * gradient + prior_gradient

        result = optimize.minimize(
            compute_objective,
            np.zeros(len(prior)),
            jac=True,
            bounds=optimize.Bounds(-20.0, 8.0),
            options={"maxiter": MAX_TUNING_ITERATIONS, "ftol": 1e-6, "gtol": 0.05},
        )
        variances = prior * np.exp(result.x)
        return cls(kernel, variances[:-2], variances[-2:])

    def compute_posterior(self, panel: Panel, horizons: Array) -> Posterior:
        """Condition each series on its observations, and forecast it at ``horizons``."""
        kernel = self.kernel
        times = kernel.times
        aperiodic_count = len(self.variances) - 2 * len(kernel.spectra)
        covariance = kernel.compute_covariance(self.variances, times, times)
        cross_covariance = kernel.compute_covariance(self.variances, times, horizons)
        prior_variances = kernel.compute_covariance(self.variances, horizons, horizons).diagonal()
        coefficients = np.zeros_like(panel.values)
        predicted = np.zeros_like(panel.values)
        variances = np.tile(prior_variances, (len(panel.values), 1))
        for series, is_observed, noise, factor in _factorize(
            covariance, self.noise_variances, panel
        ):
            cells = np.ix_(series, is_observed)
            innovations = solve_triangular(factor, panel.values[cells].T, lower=True)
            coefficients[cells] = solve_triangular(factor, innovations, lower=True, trans="T").T
            predicted[cells] = panel.values[cells] - factor.diagonal() * innovations.T
            explained = solve_triangular(factor, cross_covariance[is_observed], lower=True)
            step_variance = np.median((factor.diagonal() ** 2 - noise)[len(noise) // 2 :])
            excess = prior_variances - np.sum(explained**2, axis=0) - step_variance
            scales = _estimate_recent_scales(innovations)
            variances[series] = np.outer(scales, np.maximum.accumulate(excess.clip(0.0)))

        fixed, drifting = self.variances[aperiodic_count:].reshape(-1, 2).T @ kernel.spectra
        envelopes = np.tile(fixed + np.outer(1.0 + times / kernel.span, drifting), 2)
        aperiodic = kernel.compute_covariance(self.variances[:aperiodic_count], times, horizons)
        return Posterior(
            smoothed=coefficients @ covariance,
            predicted=predicted,
            trends=coefficients @ aperiodic,
            variances=variances,
            amplitudes=coefficients @ (envelopes * compute_waves(times, kernel.frequencies)),
        )


def compute_negative_log_likelihood(
    variances: Array, components: Array, panel: Panel
) -> tuple[float, Array]:
    """Return ``−ln p(panel)`` up to a constant, and its gradient in ``variances``.

    ``variances`` weights the ``components`` (J, times, times), then the two noise terms. With its
    scale integrated out, a series z of n values contributes
    ``½ ln |K| + ½ (ν + n) ln(ν + zᵀK⁻¹z)``.
    """
    covariance = np.tensordot(variances[:-2], components, 1)
    value = 0.0
    covariance_gradient = np.zeros_like(covariance)
    sampling_gradient = 0.0
    for series, is_observed, _, factor in _factorize(covariance, variances[-2:], panel):
        values = panel.values[np.ix_(series, is_observed)].T
        coefficients = cho_solve((factor, True), values, check_finite=False)
        squares = SCALE_DOF + np.sum(values * coefficients, axis=0)
        dof = SCALE_DOF + len(values)
        value += len(series) * np.log(factor.diagonal()).sum() + 0.5 * dof * np.log(squares).sum()
        triangle = lapack.dpotri(factor, lower=True)[0]
        inverse = triangle + np.tril(triangle, -1).T
        gradient = 0.5 * (len(series) * inverse - (coefficients * dof / squares) @ coefficients.T)
        covariance_gradient[np.ix_(is_observed, is_observed)] += gradient
        sampling_gradient += gradient.diagonal() @ (1.0 / panel.weights[series[0], is_observed])
    noise_gradient = np.array([covariance_gradient.trace(), sampling_gradient])
    return value, np.append(np.tensordot(components, covariance_gradient), noise_gradient)


def _factorize(
    covariance: Array, noise_variances: Array, panel: Panel
) -> Iterator[tuple[list[int], np.ndarray, Array, Array]]:
    """Yield each set of series with equal weights, its time mask, noise and Cholesky factor."""
    series_by_weights: dict[bytes, list[int]] = {}
    for index in np.flatnonzero(panel.weights.any(axis=1)).tolist():
        series_by_weights.setdefault(panel.weights[index].tobytes(), []).append(index)
    jitter = 1e-11 * covariance.diagonal().max()
    for series in series_by_weights.values():
        weights = panel.weights[series[0]]
        is_observed = weights > 0
        noise = noise_variances[0] + noise_variances[1] / weights[is_observed] + jitter
        matrix = covariance[is_observed][:, is_observed] + np.diag(noise)
        yield series, is_observed, noise, cholesky(matrix, lower=True, check_finite=False)


def _estimate_recent_scales(innovations: Array) -> Array:
    """Return each series' variance factor from its standardised ``innovations`` (times, series).

    The weight of an innovation falls by a factor of e over a third of the series.
    """
    weights = np.exp(np.linspace(-3.0, 0.0, len(innovations)))
    return (SCALE_DOF + weights @ innovations**2) / (SCALE_DOF - 2.0 + weights.sum())


def _sample_panel(is_observed: np.ndarray, rng: np.random.RandomState) -> tuple[Array, Array]:
    """Return indices of series and of times within the limits; half the times are the latest."""
    series_indices = rng.permutation(np.flatnonzero(is_observed.any(axis=1)))[:MAX_TUNING_SERIES]
    time_count = min(MAX_TUNING_TIMES, int(np.cbrt(MAX_TUNING_COST / len(series_indices))))
    indices = np.arange(is_observed.shape[1])
    latest_count = time_count // 2
    earlier_indices = np.sort(rng.permutation(indices[:-latest_count])[:latest_count])
    return series_indices, np.append(earlier_indices, indices[-latest_count:])


def _list_harmonics(period: float) -> Array:
    """Return the harmonics 1, 2, … of ``period`` up to the Nyquist frequency."""
    return np.arange(1.0, min(round(period) // 2, MAX_HARMONIC_COUNT) + 1.0)
