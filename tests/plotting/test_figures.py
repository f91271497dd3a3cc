"""`plot_report` and `plot_surface`."""

from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bttkm

SETTINGS = {"R_max": 2, "M_max": 4, "max_iter": 5, "n_jobs": 1, "random_state": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def trials(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (150, 2)), columns=["speed", "base"])
    X["alloy"] = rng.choice(["=steel", "brass", "$tin$"], 150)
    return X, X["speed"] * (1 + 2 * X["base"]) + rng.normal(0, 0.05, 150)


def plot_regression(columns, y):
    X = pd.DataFrame(columns)
    return bttkm.plot_report(bttkm.AutoBTTKMRegressor(**SETTINGS).fit(X, y), X, y)


def get_titles(figure):
    return " | ".join(ax.get_title() for ax in figure.axes)


def test_report_shows_effects_and_interaction(trials):
    model = bttkm.AutoBTTKMRegressor(member_types=["tensor_train"], **SETTINGS).fit(*trials)
    titles = get_titles(bttkm.plot_report(model, *trials))
    assert "Effect of speed" in titles
    assert "Strongest interaction" in titles


def test_surface_shows_effect_surface(trials):
    model = bttkm.BTTKMRegressor(**SETTINGS).fit(*trials)
    image = bttkm.plot_surface(model, "alloy", "speed").axes[0].images[0]
    expected = model.effect_surface("alloy", "speed")["effect"]
    np.testing.assert_allclose(image.get_array().T.ravel(), expected)


def test_plots_leave_rc_params_unchanged(trials, tmp_path):
    model = bttkm.BTTKMRegressor(**SETTINGS).fit(*trials)
    with matplotlib.rc_context({"font.size": 17, "axes.grid": False, "text.parse_math": False}):
        expected = dict(matplotlib.rcParams)
        bttkm.plot_surface(model, "alloy", "speed").savefig(tmp_path / "surface.png")
        bttkm.plot_report(model, *trials, new_rows=True)
        assert dict(matplotlib.rcParams) == expected


def test_single_network_needs_new_rows_and_escapes_labels(trials):
    X, y = trials
    labels = np.where(y > 0, "$x^2$", "=1+1")
    model = bttkm.BTTKMClassifier(**SETTINGS).fit(X, labels)
    figure = bttkm.plot_report(model, X, labels, new_rows=True)
    assert "Test error rate" in figure.get_suptitle()
    assert [tick.get_text() for tick in figure.axes[0].get_xticklabels()] == [r"\$x^2\$", "=1+1"]
    with pytest.raises(bttkm.InputError, match="new_rows=True"):
        bttkm.plot_report(model, X, labels)


def test_long_date_range_does_not_alias_weekly_cycle(rng):
    days = pd.date_range("2021-01-01", periods=800)
    figure = plot_regression({"day": days}, rng.normal(np.where(days.day_of_week > 4, 10, 0)))
    assert np.ptp(find_panel(figure, "Effect of day").lines[1].get_ydata()) < 3


@pytest.mark.parametrize(
    ("zone", "last_date"),
    [
        ("Europe/Amsterdam", "2021-02-01"),
        (None, "9999-12-31T23:59:59.999999"),
        ("Europe/Amsterdam", "9999-12-31T23:59:59.999999"),
        ("America/New_York", "9999-12-31T23:59:59.999999"),
    ],
)
def test_draws_zoned_and_extreme_dates(rng, zone, last_date):
    x = rng.uniform(size=120)
    is_last = np.arange(120) % 3 == 0
    days = np.datetime64("2021-01-01", "us") + (np.arange(120) % 20).astype("m8[D]")
    end = pa.array(
        np.where(is_last, np.datetime64(last_date, "us"), days), pa.timestamp("us", zone)
    )
    figure = plot_regression({"x": x, "end": end.to_pandas()}, x * np.where(is_last, 4, 1))
    figure.draw_without_rendering()
    assert "Effect of end" in get_titles(figure)


def test_price_ticks_do_not_overlap(rng):
    x = rng.uniform(size=200)
    figure = plot_regression({"x": x}, 5e4 * np.exp(3.4 * x + rng.normal(0, 0.1, 200)))
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 2
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_long_tailed_target_gets_log_axis_that_includes_zeros(rng):
    x = rng.normal(size=200)
    cost = np.exp(5 + x + rng.normal(size=200))
    targets = [cost, np.where(rng.random(200) < 0.7, cost, 0), rng.normal(x)]
    panels = [plot_regression({"x": x}, y).axes[0] for y in targets]
    assert [ax.get_xscale() for ax in panels] == ["log", "symlog", "linear"]
    assert panels[1].get_xlim()[0] < 0


def find_panel(figure, title_prefix):
    (panel,) = [ax for ax in figure.axes if ax.get_title().startswith(title_prefix)]
    return panel


def find_line(ax, label_prefix):
    (line,) = [line for line in ax.lines if line.get_label().startswith(label_prefix)]
    return line


def test_time_series_gets_backtest_of_last_rows(rng):
    X = pd.DataFrame({"step": rng.permutation(100).astype(float)})
    y = rng.normal(np.where(X["step"] >= 80, 30, 0))
    model = bttkm.AutoBTTKMRegressor(time_column="step", **SETTINGS).fit(X, y)
    forecast = find_line(find_panel(bttkm.plot_report(model, X, y), "Backtest"), "predicted")
    assert forecast.get_xdata().tolist() == list(range(80, 100))
    assert np.abs(forecast.get_ydata()).max() < 3  # the fit has not seen the jump
    assert "Backtest" not in get_titles(bttkm.plot_report(model, X, y, backtest=False))


def test_backtest_of_panel_averages_whole_weeks(rng):
    days = pd.date_range("2024-01-01", periods=350).repeat(2)
    X = pd.DataFrame({"day": days, "shop": ["a", "b"] * 350})
    y = rng.normal(np.where(days.day_of_week > 4, 7.0, 0.0), 0.1)
    model = bttkm.AutoBTTKMRegressor(**SETTINGS).fit(X, y)
    actual = find_line(find_panel(bttkm.plot_report(model, X, y), "Backtest"), "actual")
    np.testing.assert_allclose(actual.get_ydata(), 2.0, atol=0.15)


def test_lift_chart_shows_rates_and_binary_input_has_two_ticks(rng):
    X = pd.DataFrame({"years": rng.uniform(1, 9, 300), "urban": rng.integers(0, 2, 300)})
    y = rng.poisson(X["years"] * np.where(X["urban"], 12, 4))
    model = bttkm.AutoBTTKMRegressor(exposure_column="years", **SETTINGS).fit(X, y)
    figure = bttkm.plot_report(model, X, y)
    lift = find_panel(figure, "Lift")
    rates = [bar.get_height() for bar in lift.patches]
    np.testing.assert_allclose([rates[0], rates[-1]], [4, 12], rtol=0.15)
    np.testing.assert_allclose(find_line(lift, "predicted").get_ydata(), rates, rtol=0.15)
    ticks = find_panel(figure, "Effect of urban").get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["0", "1"]
    assert "Effect of years" not in get_titles(figure)


def test_outlier_is_marked_at_edge_of_panel(rng):
    x = rng.uniform(1, 2, 200)
    y = 100 * x + rng.normal(size=200)
    y[50] = 1234567
    with pytest.warns(UserWarning, match="outliers"):
        figure = plot_regression({"x": x}, y)
    marker = find_line(figure.axes[0], "left out: 1,234,567")
    assert marker.get_xdata()[0] == figure.axes[0].get_xlim()[1] < 300
    assert "1 outlier left out" in figure.get_suptitle()
    assert "Lift" not in get_titles(figure)


def test_surface_has_round_ticks_and_one_cell_per_binary_value(rng):
    X = pd.DataFrame({"load": rng.uniform(3, 97, 100), "wet": rng.integers(0, 2, 100)})
    model = bttkm.BTTKMRegressor(**SETTINGS).fit(X, X["load"] * X["wet"])
    ax = bttkm.plot_surface(model, "load", "wet").axes[0]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["20", "40", "60", "80"]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["0", "1"]
    assert len(ax.images[0].get_array()) == 2
