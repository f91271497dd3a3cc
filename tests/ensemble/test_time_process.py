"""The structural time-series model, against dense references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from bttkm.ensemble.periods import find_periods
from bttkm.ensemble.time_process import (
    Panel,
    TimeKernel,
    TimeProcess,
    compute_negative_log_likelihood,
)
from bttkm.features.calendar import compute_waves

RNG = np.random.RandomState(0)
KERNEL = TimeKernel(np.sort(-RNG.permutation(40)[:30].astype(float)), (7.0, 12.5))
VARIANCES = RNG.uniform(0.1, 1.0, len(KERNEL.compute_prior_variances(1.0, 1.0)) + 2)
# The first two series have equal weights, and so share one factorisation.
PANEL = Panel(RNG.randn(3, 30), RNG.choice([0.0, 1.0, 4.0], (2, 30))[[0, 0, 1]])


def test_likelihood_gradient_matches_finite_differences():
    components = np.array(list(KERNEL.iter_components(KERNEL.times, KERNEL.times)))

    def compute_value(variances):
        return compute_negative_log_likelihood(variances, components, PANEL)[0]

    _, gradient = compute_negative_log_likelihood(VARIANCES, components, PANEL)
    assert_allclose(gradient, optimize.approx_fprime(VARIANCES, compute_value, 1e-6), atol=1e-3)


@pytest.mark.parametrize("series", range(3))
def test_posterior_means_match_dense_regression(series):
    def predict_mean(is_observed, times):
        observed = KERNEL.times[is_observed]
        noise = VARIANCES[-2] + VARIANCES[-1] / PANEL.weights[series, is_observed]
        covariance = KERNEL.compute_covariance(VARIANCES[:-2], observed, observed) + np.diag(noise)
        coefficients = np.linalg.solve(covariance, PANEL.values[series, is_observed])
        return KERNEL.compute_covariance(VARIANCES[:-2], times, observed) @ coefficients

    horizons = np.array([1.0, 2.5, 30.0])
    process = TimeProcess(KERNEL, VARIANCES[:-2], VARIANCES[-2:])
    posterior = process.compute_posterior(PANEL, horizons)
    is_observed = PANEL.weights[series] > 0
    periodic = compute_waves(horizons, KERNEL.frequencies) @ posterior.amplitudes[series]
    expected = predict_mean(is_observed, horizons)
    assert_allclose(posterior.trends[series] + periodic, expected, atol=1e-6)
    assert_allclose(posterior.smoothed[series], predict_mean(is_observed, KERNEL.times), atol=1e-6)
    index = np.flatnonzero(is_observed)[9]
    expected = predict_mean(is_observed & (np.arange(30) < index), KERNEL.times[[index]])
    assert_allclose(posterior.predicted[series, index], expected, atol=1e-6)


@pytest.mark.parametrize("period", [4, 7, 12, 23])
def test_finds_period_despite_trend_and_missing_times(period):
    rng = np.random.RandomState(period)
    times = np.flatnonzero(rng.rand(300) > 0.1)
    values = 2 * rng.randn(period)[times % period] + 0.02 * times + 0.5 * rng.randn(len(times))
    assert find_periods(0.5 * times, values)[0] == pytest.approx(0.5 * period)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_integrated_noise_has_no_period(order):
    values = np.random.RandomState(order).randn(300)
    for _ in range(order):
        values = values.cumsum()
    assert find_periods(np.arange(300.0), values) == []
