"""What `bttkm fit` prints about groups, weights, outliers, dates, members and the baseline."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import bttkm

SMALL_MODEL_FLAGS = "--R-max 2 --M-max 4 --members 5 --max-iter 3 --jobs 1"
BASELINE_ROW = "always the mean"


@pytest.fixture
def run_fit(run_on_table):
    """A function that fits columns with the target "y", renders no figure, and returns stdout."""

    def fit_columns(columns, flags=""):
        command = f"fit table.csv --target y -o model.npz {SMALL_MODEL_FLAGS} {flags}"
        return run_on_table(command, columns)

    return fit_columns


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def parse_errors(report, row_label="this model"):
    texts = re.findall(rf"{row_label} +([\d.,]+)", report)
    return [float(text.replace(",", "")) for text in texts]


def test_suggests_group_column_and_holds_out_groups(run_fit, rng):
    customers = np.repeat(np.arange(40), 6)
    y = rng.normal(0, 10, 40)[customers] + rng.normal(size=240)
    names = [f"C{customer}" for customer in customers]
    orders = {"customer": names, "income": rng.normal(size=40)[customers], "y": y}
    assert "fit with --group customer" in run_fit(orders)

    report = run_fit(orders, "--group customer")
    assert "40 unseen groups" in report
    assert "fit with --group" not in report
    assert parse_errors(report)[0] > 0.9 * y.std()
    assert bttkm.load("model.npz").schema_.names == ["income"]


def test_reports_and_overrides_target_type(run_fit, rng):
    x = rng.uniform(size=100)
    columns = {"x": x, "y": rng.poisson(1 + 3 * x)}
    assert "fitted as a count" in run_fit(columns)
    assert "fitted as a real number" in run_fit(columns, "--target-kind real")
    assert "fitted as a count" in run_fit({"x": x, "y": x.round()}, "--target-kind count")


def test_weights_apply_to_fit_and_scores(run_fit, rng):
    is_heavy = np.arange(200) % 2 == 1
    y = rng.normal(np.where(is_heavy, 10, 0))
    columns = {"x": rng.uniform(size=200), "w": np.where(is_heavy, 1000, 1), "y": y}
    report = run_fit(columns, "--weight w")
    assert parse_errors(report)[0] < 2
    assert parse_errors(report, BASELINE_ROW)[0] < 2
    assert bttkm.load("model.npz").schema_.names == ["x"]


def test_reports_outlier_once_by_file_row_number(run_fit, rng):
    x = rng.uniform(1, 2, 200)
    y = 100 * x + rng.normal(size=200)
    y[3] = np.nan
    y[50] = 1234567.5
    with warnings.catch_warnings(action="error", category=UserWarning):
        report = run_fit({"x": x, "y": y})
    assert len(re.findall(r"row 52 +1234567\.5\n", report)) == 1
    assert parse_errors(report, BASELINE_ROW)[0] < 40
    assert "row 52" not in run_fit({"x": x, "y": y}, "--outliers keep")


def test_reports_weights_of_selected_member_types(run_fit, rng):
    x = rng.uniform(size=100)
    report = run_fit({"x": x, "y": rng.normal(x)}, "--member-types additive")
    assert "Ensemble weights by member type: additive 100%." in report


def test_backtest_scores_latest_rows_with_earlier_fit(run_fit, rng):
    days = rng.permutation(200)
    y = rng.normal(np.where(days >= 160, 20, 0))
    columns = {"day": np.datetime64("2023-01-01") + days.astype("m8[D]"), "y": y}
    report = run_fit(columns)
    assert "latest 40 rows by 'day', from a fit to those up to 2023-06-09" in report
    assert parse_errors(report)[1] == pytest.approx(20, abs=2)
    assert "latest" not in run_fit(columns, "--no-backtest")
    assert "too few rows or dates" in run_fit(columns | {"day": "2023-01-01"})


def test_backtest_counts_unseen_class_as_error(run_fit, rng):
    y = np.where(np.arange(100) < 80, rng.choice(["a", "b"], 100), "c")
    report = run_fit({"day": pd.date_range("2023-01-01", periods=100), "y": y})
    assert parse_errors(report)[1] == 100


def test_reports_model_that_does_not_beat_baseline(run_fit, rng):
    x, noise = rng.normal(size=(2, 150))
    verdict = "no better than the baseline"
    assert verdict in run_fit({"x": x, "y": noise})
    labels = np.tile(["up", "down"], 75)  # each value of x has both labels
    assert verdict in run_fit({"x": np.repeat(x[:75], 2), "y": labels})
    assert verdict not in run_fit({"x": x, "y": x + noise})
