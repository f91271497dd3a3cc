"""Fits that are easy to get silently wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import (
    ALL,
    REGRESSORS,
    compute_coverage,
    evaluate_true_function,
    fit_estimator,
    has_learned,
    make_dataset,
    make_estimator,
    predict_moments,
)

from bttkm import AutoBTTKMRegressor, BTTKMRegressor

X, y = make_dataset(300)
TEST_X, TEST_Y = make_dataset(2000, seed=1)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_intervals_cover_after_three_sweeps(name, noise):
    extra_noise = noise / 0.1 - 1.0
    model = fit_estimator(name, X, y + extra_noise * (y - evaluate_true_function(X)), max_iter=3)
    target = TEST_Y + extra_noise * (TEST_Y - evaluate_true_function(TEST_X))
    min_coverage = (
        0.8 if name.startswith("Auto") else 0.9
    )  # two folds of 300 rows calibrate it roughly
    assert min_coverage < compute_coverage(model.predict_dist(TEST_X), target) < 0.99


@pytest.mark.parametrize("name", ALL)
def test_ignores_rounding_error_in_constant_column(name):
    padded = np.column_stack([X, np.zeros(len(X)), np.full(len(X), 7.0)])
    model = fit_estimator(name, padded, y)
    assert_allclose(
        predict_moments(model, padded + [0, 0, 0, 1e-9, -1e-9]),
        predict_moments(model, padded),
        1e-9,
    )


def test_predicts_rare_level_absent_from_validation_rows():
    """A large table has rows that no fold validates."""
    inputs, target = make_dataset(24_000)
    shop = np.arange(24_000) % 3
    frame = pd.DataFrame({"x": inputs[:, 0], "shop": np.take(["a", "b", "c"], shop)})
    frame.loc[::3000, "shop"] = [f"rare {i}" for i in range(8)]
    target = inputs[:, 0] + shop + (1 + 3 * shop) * (target - evaluate_true_function(inputs))
    model = make_estimator("AutoBTTKMRegressor", member_types=["additive"]).fit(frame, target)
    rare = frame[~frame["shop"].isin(frame["shop"][model.oof_rows_])]
    assert len(rare) > 0
    lower, upper = model.predict_dist(rare).interval(0.9)
    assert (lower < model.predict(rare)).all()
    assert (model.predict(rare) < upper).all()


@pytest.mark.parametrize("name", ALL)
def test_empty_column_accepts_text_at_prediction(name):
    model = fit_estimator(name, FRAME.assign(note=np.nan), y)
    assert has_learned(model, FRAME.assign(note="new"), evaluate_true_function(X))
    assert_array_equal(
        *(predict_moments(model, FRAME.assign(note=note)) for note in ("new", np.nan))
    )


@pytest.mark.parametrize("name", ["BTTKMRegressor", "AutoBTTKMClassifier"])
def test_reads_polars_frame_by_column_name(name):
    frame = pl.DataFrame(FRAME.to_dict("list"))
    model = fit_estimator(name, frame, y)
    assert has_learned(model, frame.select("c", "a", "b"), evaluate_true_function(X))
    assert_array_equal(
        predict_moments(model, frame.select("c", "a", "b")), predict_moments(model, FRAME)
    )


def test_single_network_learns_1500_levels():
    rng = np.random.RandomState(0)
    shop = rng.randint(1500, size=15_000)
    x = rng.uniform(-1, 1, 15_000)
    target = rng.standard_normal(1500)[shop] + x + 0.3 * rng.standard_normal(15_000)
    frame = pd.DataFrame({"shop": pd.Categorical(shop), "x": x})
    model = BTTKMRegressor(n_jobs=1, random_state=0).fit(frame[:12_000], target[:12_000])
    error = np.sqrt(np.mean((model.predict(frame[12_000:]) - target[12_000:]) ** 2))
    assert error <= 0.35


@pytest.mark.parametrize("target", ["count", "positive", "real"])
def test_new_subject_gets_between_subject_variance(target):
    rng = np.random.RandomState(0)
    subject = np.r_[np.arange(100).repeat(8), 100 + np.arange(60)]
    frame = pd.DataFrame({"subject": subject.astype(str), "dose": rng.rand(len(subject))})
    height = np.round(rng.normal(70, 4, 160))[subject]
    model = AutoBTTKMRegressor(target=target, categorical_features=["subject"], random_state=0)
    model.set_params(n_jobs=1).fit(frame[:-40], height[:-40])
    lower, upper = model.predict_dist(frame[-40:]).interval(0.9)
    assert 10 < np.median(upper - lower) < 18  # it is 13 for the subjects' own distribution
