"""Rows that are ordered in time: forecasts, interpolation and serial correlation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from sklearn.metrics import log_loss
from small_models import (
    compute_coverage,
    make_classifier,
    make_dataset,
    make_regressor,
    predict_moments,
    reload_model,
)

from bttkm import InputError
from bttkm.scores import compute_rmse

DAYS = pd.DataFrame({"day": pd.date_range("2022-01-03", periods=560)})
WEEKLY_EFFECT = np.resize([0.0, 1.0, 0.5, 1.0, 4.0, 8.0, -6.0], 560)
RANDOM_WALK = np.random.RandomState(0).randn(560).cumsum()


def simulate_ar1(rng, shape, coefficient):
    """Return stationary AR(1) series of unit variance along the first axis."""
    innovations = rng.standard_normal(shape)
    innovations[1:] *= np.sqrt(1 - coefficient**2)
    return lfilter([1.0], [1.0, -coefficient], innovations, axis=0)


@pytest.fixture(scope="module")
def model():
    return make_regressor().fit(DAYS[:500], RANDOM_WALK[:500])


def test_date_input_selects_time_validation(model):
    assert model.validation_ == "time"


def test_random_walk_forecast_starts_at_last_value_and_widens(model):
    mean, std = model.predict(DAYS[500:], return_std=True)
    assert mean[0] == pytest.approx(RANDOM_WALK[499], abs=1.5)
    assert (np.diff(std[::7]) > 0).all()
    assert std[[0, 8, 59]] == pytest.approx(np.sqrt([1, 9, 60]), rel=0.6)


def test_random_walk_forecast_intervals_cover(model):
    """Given the training rows, the continuations of the walk are independent of the fit."""
    continuations = RANDOM_WALK[499] + np.random.RandomState(1).randn(500, 60).cumsum(axis=1)
    assert 0.88 < compute_coverage(model.predict_dist(DAYS[500:]), continuations) < 0.995


def test_forecast_is_independent_of_batch_and_survives_reload(model, tmp_path):
    expected = predict_moments(model, DAYS)
    np.testing.assert_allclose(predict_moments(model, DAYS[-1:]), expected[:, -1:], rtol=1e-9)
    loaded = reload_model(model, tmp_path)
    assert loaded.validation_ == "time"
    assert_array_equal(predict_moments(loaded, DAYS), expected)


def test_explanation_adds_up_to_forecast(model):
    rows = DAYS.iloc[[100, 510, 559]]
    explanation = model.explain(rows)
    total = explanation.base + explanation.values.sum(axis=1)
    np.testing.assert_allclose(total, model.predict(rows), atol=1e-6)


def test_dates_inside_training_range_are_interpolated():
    is_test = np.arange(560) % 5 == 2
    model = make_regressor().fit(DAYS[~is_test], RANDOM_WALK[~is_test])
    distribution = model.predict_dist(DAYS[is_test])
    assert compute_rmse(RANDOM_WALK[is_test], distribution.mean()) < 1.2
    assert np.median(distribution.std()) < 1.5
    assert compute_coverage(distribution, RANDOM_WALK[is_test]) > 0.88


@pytest.mark.parametrize("order", ["shuffled", "reversed"])
def test_forecast_does_not_need_sorted_rows(model, order):
    rows = np.random.RandomState(0).permutation(500) if order == "shuffled" else np.r_[499:-1:-1]
    reordered = make_regressor().fit(DAYS.iloc[rows], RANDOM_WALK[rows])
    mean, std = reordered.predict(DAYS[500:], return_std=True)
    expected_mean, expected_std = model.predict(DAYS[500:], return_std=True)
    assert (np.abs(mean - expected_mean) < 0.5 * expected_std).all()
    assert std == pytest.approx(expected_std, rel=0.3)


@pytest.mark.parametrize("time_column", ["step", 0])
def test_time_column_names_numeric_input(time_column):
    X = pd.DataFrame({"step": 0.25 * np.arange(560)})
    model = make_regressor("additive", time_column=time_column).fit(X[:500], RANDOM_WALK[:500])
    assert model.validation_ == "time"
    _, std = model.predict(X[500:], return_std=True)
    assert std[-1] > 2 * std[0]


def test_forecast_beats_seasonal_naive_forecast():
    y = 50 + 0.03 * np.arange(560) + WEEKLY_EFFECT + np.random.RandomState(0).randn(560)
    distribution = make_regressor().fit(DAYS[:500], y[:500]).predict_dist(DAYS[500:])
    naive_error = compute_rmse(y[500:], np.resize(y[493:500], 60))
    assert compute_rmse(y[500:], distribution.mean()) < 0.85 * naive_error
    assert compute_coverage(distribution, y[500:]) > 0.88
    assert distribution.std().mean() < 1.5  # the noise has a std of 1


def test_forecasts_each_series_of_panel():
    """Each shop's level is a random walk, so the best forecast continues its last level."""
    rng = np.random.RandomState(0)
    levels = 5 * rng.randn(12) + 0.5 * rng.randn(150, 12).cumsum(axis=0)
    y = (levels + WEEKLY_EFFECT[:150, None] + 0.5 * rng.randn(150, 12)).ravel()
    X = DAYS[:150].merge(pd.DataFrame({"shop": list("abcdefghijkl")}), how="cross")
    split = 129 * 12
    model = make_regressor().fit(X[:split], y[:split])
    assert model.validation_ == "time"
    distribution = model.predict_dist(X[split:])
    expected = (levels[128] + WEEKLY_EFFECT[129:150, None]).ravel()
    naive_error = compute_rmse(expected, np.tile(y[split - 7 * 12 : split], 3))
    assert compute_rmse(expected, distribution.mean()) < naive_error
    steps, noise = 0.5 * rng.randn(2, 200, 21, 12)
    continuations = expected + (steps.cumsum(axis=1) + noise).reshape(200, -1)
    assert 0.9 < compute_coverage(distribution, continuations) < 0.99


@pytest.mark.parametrize(
    "times", [np.arange(120), np.round(2001 + np.arange(120) / 12, 3)], ids=["index", "year"]
)
def test_numeric_time_gets_seasonality(times, tmp_path):
    X = pd.DataFrame({"month": times})
    mean = np.resize([3.0, -1, 0, 2, -4, 1, 0, 5, -2, -3, 1, 8], 120)
    y = mean + 0.3 * np.random.RandomState(0).randn(120)
    is_training = (np.arange(120) < 96) & (np.arange(120) != 59)
    model = make_regressor(time_column="month").fit(X[is_training], y[is_training])
    predicted, std = reload_model(model, tmp_path).predict(X[~is_training], return_std=True)
    assert predicted == pytest.approx(mean[~is_training], abs=0.5)
    assert std == pytest.approx(0.35, abs=0.15)


def test_forecasts_of_discontinued_and_unseen_series_are_wider():
    rng = np.random.RandomState(0)
    levels = 0.5 * rng.randn(150, 5).cumsum(axis=0) + 10 * rng.randn(5)
    y = (levels + rng.randn(150, 5)).ravel()
    X = DAYS[:150].merge(pd.DataFrame({"shop": list("abcde")}), how="cross")
    is_kept = (X["shop"] != "a") | (X.index < 250)
    model = make_regressor("additive").fit(X[is_kept], y[is_kept])
    future = pd.DataFrame({"day": DAYS["day"][150], "shop": [*"abcde", "unseen"]})
    mean, std = model.predict(future, return_std=True)
    assert mean[1:5] == pytest.approx(levels[-1, 1:], abs=2)
    assert 1.3 * std[1:5].max() < std[0] < std[5]


@pytest.mark.parametrize("days_with_sales", [[7], [160, 161, 162, 163]])
def test_forecasts_and_explains_intermittent_demand(days_with_sales):
    y = 2 * np.isin(np.arange(200), days_with_sales)
    model = make_regressor("additive", target="count").fit(DAYS[:200], y)
    assert (model.predict(DAYS[200:230]) < 0.3).all()
    assert np.isfinite(model.explain(DAYS[200:202]).values).all(axis=None)


def test_classifier_forecast_continues_trend():
    y = np.linspace(-3, 2.5, 560) > np.random.RandomState(0).logistic(size=560)
    model = make_classifier("additive").fit(DAYS[:500], y[:500])
    assert 0.75 < model.predict_proba(DAYS[500:])[:, 1].mean() < 0.95  # 0.4 of the past is True


def test_irrelevant_date_does_not_degrade_later_rows():
    inputs, y = make_dataset(560)
    X = DAYS.assign(a=inputs[:, 0], b=inputs[:, 1])
    distribution = make_regressor().fit(X[:400], y[:400]).predict_dist(X[400:])
    assert compute_rmse(y[400:], distribution.mean()) < 0.115
    assert distribution.std().mean() < 0.13


def test_classifier_forecast_does_not_trust_past_regimes():
    rng = np.random.RandomState(0)
    X = DAYS.assign(x=rng.randn(560))
    y = 2 * X["x"] + 3 * simulate_ar1(rng, 560, 0.9) > rng.logistic(size=560)
    model = make_classifier().fit(X[:400], y[:400])
    assert model.validation_ == "time"
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.68


def test_serially_correlated_rows_without_date_get_block_folds():
    """The inputs and the target are independent, so no prediction can beat the mean."""
    coverages = []
    for seed in range(4):
        series = simulate_ar1(np.random.RandomState(seed), (2000, 7), 0.99)
        X = series[:, 1:]
        y = series[:, 0]
        model = make_regressor().fit(X[:800], y[:800])
        assert model.validation_ != "random"
        assert compute_rmse(y[model.oof_rows_], model.oof_dist_.mean()) > 0.7 * y[:800].std()
        coverages.append(compute_coverage(model.predict_dist(X[800:]), y[800:]))
    assert np.mean(coverages) > 0.8


@pytest.mark.parametrize("sort_key", ["none", "target", "descending target", "input"])
def test_sorted_table_is_not_a_time_series(sort_key):
    X, y = make_dataset(400)
    y = y + X[:, 0] * X[:, 1] + 0.3 * np.random.RandomState(1).randn(400)
    keys = {"none": np.arange(400), "target": y, "descending target": -y, "input": X[:, 0]}
    rows = np.argsort(keys[sort_key])
    assert make_regressor("additive", "kernel").fit(X[rows], y[rows]).validation_ == "random"


def test_table_sorted_by_category_and_target_is_not_a_time_series():
    inputs, y = make_dataset(400)
    regions = np.arange(400) % 8
    y = y + regions + np.random.RandomState(1).randn(400)
    X = pd.DataFrame({"region": pd.Categorical(regions), "a": inputs[:, 0], "b": inputs[:, 1]})
    rows = np.lexsort([y, regions])
    model = make_regressor("additive").fit(X.iloc[rows], y[rows])
    assert model.validation_ == "random"


def test_table_sorted_by_class_is_not_a_time_series():
    X, y = make_dataset(300)
    labels = np.digitize(y + 0.5 * np.random.RandomState(1).randn(300), [-0.5, 0.5])
    rows = np.argsort(labels, kind="stable")
    assert make_classifier("additive").fit(X[rows], labels[rows]).validation_ == "random"


def test_factorial_design_in_run_order_is_not_a_time_series():
    """Neighbouring rows of the grid have similar additive residuals."""
    X = np.stack(np.meshgrid(*[np.linspace(-1, 1, 8)] * 3), axis=-1).reshape(-1, 3)
    y = np.sin(2 * X[:, 0] * X[:, 1]) + X[:, 2] + 0.05 * np.random.RandomState(0).randn(512)
    assert make_regressor("additive", "kernel").fit(X, y).validation_ == "random"


@pytest.mark.parametrize("column", ["week", "shop", 5])
def test_error_names_invalid_time_column(column):
    X = DAYS.assign(shop=np.resize(["a", "b"], 560))
    with pytest.raises(InputError, match=f"time_column.*{column}"):
        make_regressor(time_column=column).fit(X, RANDOM_WALK)
