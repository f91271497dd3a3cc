"""The default ensemble on costs, counts, ratings, dates, groups and weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import poisson
from sklearn.ensemble import AdaBoostRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from small_models import (
    make_classifier,
    make_estimator,
    make_regressor,
)

from bttkm import BTTKMRegressor, InputError
from bttkm.data.benchmarks import load_benchmark
from bttkm.scores import compute_rmse


@pytest.fixture
def rng():
    return np.random.RandomState(0)


def compute_tail_fractions(dist, y, level=0.9):
    lower, upper = dist.interval(level)
    return np.mean(y < lower), np.mean(y > upper)


@pytest.mark.parametrize("zero_fraction", [0.0, 0.8])
def test_long_tailed_cost_has_correct_mean_support_and_tails(rng, zero_fraction):
    X = rng.randn(9000, 3)
    mean = np.exp(5 + 0.6 * X[:, 0] - 0.3 * X[:, 1])
    y = (
        mean
        * np.exp(rng.randn(9000) - 0.5)
        * (rng.rand(9000) > zero_fraction)
        / (1 - zero_fraction)
    )
    model = make_regressor().fit(X[:4000], y[:4000])
    assert (model.target_kind_, len(model.wild_rows_)) == ("positive", 0)
    assert model.predict(X[:4000]).sum() == pytest.approx(y[:4000].sum(), rel=1e-3)
    assert np.median(model.predict(X[4000:]) / mean[4000:]) == pytest.approx(1, abs=0.12)
    dist = model.predict_dist(X[4000:])
    assert dist.ppf(1e-9).min() >= 0
    assert dist.cdf(0).mean() == pytest.approx(zero_fraction, abs=0.02)
    assert compute_tail_fractions(dist, y[4000:]) == pytest.approx(
        (0 if zero_fraction else 0.05, 0.05), abs=0.012
    )


def test_linear_positive_target_is_never_negative(rng):
    x = rng.uniform(0, 10, (400, 1))
    model = make_regressor().fit(x, np.maximum(3 * x[:, 0] + rng.randn(400), 0))
    assert model.predict([[-5.0], [0.0]]).min() > 0
    assert model.predict_dist([[-5.0], [0.0]]).ppf(0.01).min() == 0


def test_forecasts_trend_weekday_and_season(rng):
    days = pd.date_range("2021-01-01", periods=760)
    elapsed = np.arange(760)
    weekly = np.array([0, 500, 0, 1000, 4000, 9000, -7000])[days.day_of_week]
    season = 4000 * np.sin(2 * np.pi * elapsed / 365.25)
    y = 20_000 + 8 * elapsed + season + weekly + 900 * rng.randn(760)
    X = pd.DataFrame({"day": days})
    mean, std = make_regressor().fit(X[:730], y[:730]).predict(X[730:], return_std=True)
    assert compute_rmse(y[730:], mean) < 1150
    assert 750 < np.median(std) < 1300


def test_time_of_day_follows_local_time(rng):
    hours = pd.date_range("2021-03-01", periods=24 * 56, freq="h", tz="Europe/Amsterdam")
    y = 10 + 5 * (hours.hour == 8) + 3 * (hours.day_of_week > 4) + 0.3 * rng.randn(len(hours))
    X = pd.DataFrame({"time": hours})
    assert compute_rmse(y[1000:], make_regressor().fit(X[:1000], y[:1000]).predict(X[1000:])) < 0.45


def test_extrapolates_trend_beyond_replicated_grid(rng):
    X = np.column_stack([np.tile(np.arange(11.0), 20), rng.rand(220)])
    assert_allclose(
        make_regressor().fit(X, 3 * X[:, 0]).predict([[11, 0.5], [13, 0.5]]), [33, 39], atol=1
    )


def test_unseen_level_widens_interval(rng):
    X = pd.DataFrame({"town": rng.randint(20, size=1000).astype(str), "x": rng.rand(1000)})
    X["town"] = "town " + X["town"]
    y = rng.randn(20)[X["town"].factorize()[0]] + X["x"] + 0.1 * rng.randn(1000)
    model = make_regressor().fit(X, y)
    assert model.predict(X[:50], return_std=True)[1].mean() < 0.15
    assert model.predict(X[:50].assign(town="new"), return_std=True)[1].mean() > 0.6


def test_groups_calibrate_score_and_intervals_for_new_groups(rng):
    customer = np.repeat(np.arange(600), 8)
    X = rng.randn(600, 4)[customer]
    y = 200 + 20 * X[:, 0] + 40 * rng.randn(600)[customer] + 10 * rng.randn(4800)
    model = make_regressor().fit(X[:1600], y[:1600], groups=customer[:1600])
    error = compute_rmse(y[1600:], model.predict(X[1600:]))
    assert error < 0.95 * y[1600:].std()
    assert compute_rmse(y[model.oof_rows_], model.oof_dist_.mean()) == pytest.approx(
        error, rel=0.15
    )
    assert sum(compute_tail_fractions(model.predict_dist(X[1600:]), y[1600:])) < 0.17
    with pytest.raises(InputError, match="only one group"):
        make_regressor().fit(X, y, groups=np.zeros(4800))


@pytest.mark.parametrize("name", ["AutoBTTKMRegressor", "BTTKMRegressor"])
def test_is_invariant_to_weight_scale_and_table_replication(rng, name):
    X = rng.rand(3300, 3)
    y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.3 * rng.randn(3300)
    weight = rng.uniform(500, 5000, 300)

    def fit_and_predict(*arguments):
        return np.array(make_estimator(name).fit(*arguments).predict(X[300:], return_std=True))

    mean, std = weighted = fit_and_predict(X[:300], y[:300], weight)
    assert 0.92 < np.mean(np.abs(y[300:] - mean) < 1.96 * std) < 0.98
    assert_allclose(fit_and_predict(X[:300], y[:300], weight / 1e6), weighted, atol=1e-3)
    replicated = np.tile(X[:300], (3, 1)), np.tile(y[:300], 3)
    assert_allclose(fit_and_predict(*replicated), fit_and_predict(X[:300], y[:300]), atol=1e-3)


def test_frequency_weights_match_repeated_coarse_rows(rng):
    X = rng.randint(2, size=(4000, 2))
    y = X[:, 0] + (rng.rand(4000) < 0.2) + 0.0
    rows, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    coarse = BTTKMRegressor(random_state=0).fit(X, y)
    counted = BTTKMRegressor(random_state=0, weights="counts").fit(rows[:, :2], rows[:, 2], counts)
    for model in (coarse, counted):
        assert_allclose(model.predict([[0, 0], [1, 0]]), [0.2, 1.2], atol=0.03)
        assert model.sample_functions([[0, 0]], 200, 0).std() < 0.03


def test_accepts_adaboost_weights(rng):
    X = rng.rand(150, 2)
    boosted = AdaBoostRegressor(make_estimator("BTTKMRegressor"), n_estimators=2, random_state=0)
    assert boosted.fit(X, X[:, 0]).score(X, X[:, 0]) > 0.99
    assert (
        make_estimator("BTTKMRegressor").fit(X, X[:, 0], np.full(150, 1 / 150)).score(X, X[:, 0])
        > 0.99
    )


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_extrapolates_trend_with_widening_interval(rng, noise):
    x = rng.uniform(0, 10, (200, 1))
    model = make_regressor().fit(x, 3 * x[:, 0] + noise * rng.randn(200))
    mean, std = model.predict([[9], [11], [13]], return_std=True)
    assert_allclose(mean, [27, 33, 39], atol=0.7)
    assert std[0] < std[1] < std[2]


def test_saturated_curve_extrapolates_constant(rng):
    x = rng.uniform(0, 10, (300, 1))
    model = make_regressor().fit(x, np.tanh(x[:, 0]) + 0.02 * rng.randn(300))
    assert model.predict([[15.0]])[0] == pytest.approx(1.0, abs=0.05)


def test_predictions_are_bounded_at_unseen_input_combinations(rng):
    dose = rng.lognormal(size=(1500, 1)) * rng.lognormal(sigma=0.3, size=(1500, 5))
    time = rng.uniform(0, 10, 1500)
    y = 40 * dose[:, 0] / (1 + dose[:, 1]) * np.exp(-0.4 * time) * rng.lognormal(0, 0.1, 1500)
    X = np.column_stack([dose, time])
    model = make_regressor(n_members=10).fit(X[:500], y[:500])
    assert compute_rmse(y[500:], model.predict(X[500:])) < 0.3 * y.std()

    assert model.predict(np.apply_along_axis(rng.permutation, 0, X)).max() < 5 * y.max()


def test_matches_least_squares_on_wide_linear_table(rng):
    ratios = []
    for _ in range(4):
        X = rng.randn(1060, 20)
        y = X @ rng.randn(20) + rng.randn(1060)
        errors = [
            compute_rmse(y[60:], m.fit(X[:60], y[:60]).predict(X[60:]))
            for m in (make_regressor(), LinearRegression())
        ]
        ratios.append(errors[0] / errors[1])
    assert np.mean(ratios) < 1.04


def test_concrete_age_effect_is_smooth_and_increasing():
    concrete = load_benchmark("concrete")
    curve = (
        make_regressor(n_members=5)
        .fit(concrete.X, concrete.y)
        .effect_curve(7, np.arange(28, 90, 2))
    )
    assert np.diff(curve["effect"]).min() > -0.1
    assert 4 < np.ptp(curve["effect"]) < 15
    assert (curve["upper"] - curve["lower"]).max() < 8


def test_classifier_learns_sharp_threshold(rng):
    X = rng.randn(6000, 3)
    y = (X[:, 0] < -0.8) & (X[:, 1] > -1)
    model = make_classifier(n_members=10).fit(X[:2000], y[:2000])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 0.012


def test_count_has_integer_quantiles_and_probability_mass(rng):
    X = rng.randn(5000, 2)
    mean = np.exp(0.5 + 0.5 * X[:, 0])
    y = rng.poisson(mean)
    model = make_regressor().fit(X[:2000], y[:2000])
    dist = model.predict_dist(X[2000:])
    assert model.target_kind_ == "count"
    assert compute_rmse(mean[2000:], dist.mean()) < 0.15
    assert not (dist.ppf([[0.1], [0.9]]) % 1).any()
    assert_allclose(dist.pdf(np.arange(200)[:, None]).sum(axis=0), 1.0, atol=1e-6)
    exact = poisson(mean[2000:]).logpmf(y[2000:]).mean()
    assert dist.logpdf(y[2000:]).mean() > exact - 0.03


def test_rating_stays_within_scale(rng):
    x = rng.randn(1000, 1)
    model = make_regressor().fit(
        x, np.clip(np.round(3 + 1.5 * x[:, 0] + 0.7 * rng.randn(1000)), 1, 5)
    )
    new = np.linspace(-6, 6, 30)[:, None]
    assert set(model.predict_dist(new).ppf([[1e-6], [0.5], [1 - 1e-6]]).ravel()) == {1, 2, 3, 4, 5}
    assert 1 <= model.predict(new).min() < model.predict(new).max() <= 5


def test_target_parameter_overrides_inferred_type(rng):
    X = rng.rand(200, 1)
    y = rng.poisson(2, 200)
    for target_type in ("real", "positive", "count"):
        assert make_regressor(target=target_type).fit(X, y).target_kind_ == target_type
    for target_type, target in (("count", y + 0.5), ("positive", y - 1)):
        with pytest.raises(InputError, match=f"target='{target_type}' needs"):
            make_regressor(target=target_type).fit(X, target)


def test_oof_distribution_is_calibrated_without_its_rows(rng):
    """One group is ten times as noisy, so intervals from the other groups must miss it."""
    X = rng.rand(1000, 1)
    group = np.arange(1000) % 5
    y = X[:, 0] + rng.randn(1000) * np.where(group == 0, 1.0, 0.1)
    model = make_regressor().fit(X, y, groups=group)
    assert_array_equal(model.oof_rows_, np.arange(1000))
    lower, upper = model.oof_dist_.interval(0.95)
    assert np.mean(((lower < y) & (y < upper))[group == 0]) < 0.55


@pytest.mark.filterwarnings("error")
def test_distribution_is_finite_across_orders_of_magnitude(rng):
    X = 1.2 * rng.randn(300, 3)
    y = ((X[:, 0] * X[:, 1]) ** 4).astype(int)
    dist = make_estimator("AutoBTTKMRegressor").fit(X, y).predict_dist(X)
    assert np.isfinite([dist.std(), dist.cdf(y)]).all()
    assert (dist.ppf(0.9) <= 30 * dist.mean() + 1).all()
