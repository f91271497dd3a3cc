"""The kernel member through the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from small_models import (
    compute_coverage,
    make_classifier,
    make_regressor,
    predict_moments,
    reload_model,
)

from bttkm.inference.additive import MAX_DENSE_WEIGHTS
from bttkm.scores import compute_rmse

RNG = np.random.RandomState(0)
X = RNG.uniform(-1, 1, (1500, 3))
NOISE = RNG.randn(1500)
SIGNAL = np.sin(3 * X[:, 0]) * np.cos(3 * X[:, 1])  # mostly an interaction
TRAIN = slice(500)
TEST = slice(500, None)
for_kernel_stacks = pytest.mark.parametrize(
    "member_types", [("kernel",), ("additive", "kernel")], ids=" and ".join
)


@for_kernel_stacks
@pytest.mark.parametrize("target_type", ["real", "positive", "count"])
def test_fits_each_target_type(member_types, target_type, tmp_path):
    rng = np.random.RandomState(1)
    mean = SIGNAL if target_type == "real" else np.exp(2 + 1.5 * SIGNAL)
    match target_type:
        case "real":
            y = mean + 0.2 * NOISE
        case "positive":
            y = mean * rng.gamma(20, 1 / 20, len(mean))
        case "count":
            y = rng.poisson(mean)
    model = make_regressor(*member_types).fit(X[TRAIN], y[TRAIN])
    assert model.target_kind_ == target_type
    assert model.member_weights_["kernel"] > 0.5
    assert compute_rmse(mean[TEST], model.predict(X[TEST])) < 0.25 * mean.std()
    assert 0.92 < compute_coverage(model.predict_dist(X[TEST]), y[TEST]) < 0.985
    loaded = reload_model(model, tmp_path)
    assert_array_equal(predict_moments(loaded, X), predict_moments(model, X))


@for_kernel_stacks
@pytest.mark.parametrize("class_count", [2, 3, 20])
def test_classifies_clusters(member_types, class_count, tmp_path):
    rng = np.random.RandomState(1)
    cluster_indices = rng.randint(40, size=1500)
    inputs = rng.randn(40, 4)[cluster_indices] + 0.15 * rng.randn(1500, 4)
    y = cluster_indices % class_count
    model = make_classifier(*member_types).fit(inputs[TRAIN], y[TRAIN])
    assert model.score(inputs[TEST], y[TEST]) > 0.95
    probabilities = model.predict_proba(inputs[TEST])
    assert log_loss(y[TEST], probabilities) < 0.2
    assert_array_equal(reload_model(model, tmp_path).predict_proba(inputs[TEST]), probabilities)


def test_fits_class_with_one_row():
    y = np.where(SIGNAL > 0, "up", "down")
    y[0] = "rare"
    model = make_classifier("kernel").fit(X[TRAIN], y[TRAIN])
    assert model.score(X[TEST], y[TEST]) > 0.88
    assert model.predict_proba(X[TEST])[:, 1].mean() < 0.02


@for_kernel_stacks
def test_weights_discount_corrupted_rows(member_types):
    is_corrupted = np.arange(1500) % 2 == 0
    y = np.where(is_corrupted, -SIGNAL, SIGNAL) + 0.1 * NOISE
    weights = np.where(is_corrupted, 1e-3, 1.0)
    model = make_regressor(*member_types).fit(X[TRAIN], y[TRAIN], weights[TRAIN])
    assert compute_rmse(SIGNAL[TEST], model.predict(X[TEST])) < 0.12


@for_kernel_stacks
def test_groups_prevent_memorizing_group_effects(member_types):
    groups = np.arange(80).repeat(6)
    inputs = X[groups] + 0.01 * X[500:980]
    y = NOISE[groups] + 0.1 * NOISE[500:980]
    model = make_regressor(*member_types).fit(inputs, y, groups=groups)
    assert compute_rmse(y[model.oof_rows_], model.oof_dist_.mean()) > 0.9 * y.std()
    assert model.predict(X[TEST]).std() < 0.35
    assert compute_coverage(model.predict_dist(X[TEST]), NOISE[TEST]) > 0.88


def test_learns_interaction_with_missing_value_indicator():
    inputs = X.copy()
    inputs[::3, 2] = np.nan
    mean = np.where(np.isnan(inputs[:, 2]), -1.0, 1.0) * X[:, 0]
    model = make_regressor("kernel").fit(inputs[TRAIN], (mean + 0.1 * NOISE)[TRAIN])
    assert compute_rmse(mean[TEST], model.predict(inputs[TEST])) < 0.08


@pytest.mark.parametrize("level_count", [5, 60])
def test_learns_interaction_with_category(level_count):
    level_indices = np.arange(1500) % level_count
    frame = pd.DataFrame({"level": pd.Categorical(level_indices), "x": X[:, 0]})
    mean = np.random.RandomState(1).randn(level_count)[level_indices] * X[:, 0]
    model = make_regressor("kernel").fit(frame[:1000], (mean + 0.1 * NOISE)[:1000])
    assert compute_rmse(mean[1000:], model.predict(frame[1000:])) < 0.25 * mean.std()


def test_result_is_independent_of_n_jobs():
    y = SIGNAL + 0.2 * NOISE
    inputs = np.tile(X, (6, 1))  # enough rows for parallel prediction
    serial = make_regressor("additive", "kernel").fit(X[TRAIN], y[TRAIN])
    parallel = make_regressor("additive", "kernel", n_jobs=2).fit(X[TRAIN], y[TRAIN])
    assert_array_equal(predict_moments(parallel, inputs), predict_moments(serial, inputs))


@for_kernel_stacks
def test_function_draws_are_centred_on_prediction(member_types):
    model = make_regressor(*member_types).fit(X[TRAIN], (SIGNAL + 0.2 * NOISE)[TRAIN])
    draws = model.sample_functions(X[-50:], 400, random_state=0)
    assert_allclose(draws.mean(axis=0), model.predict(X[-50:]), atol=0.06)
    z_scores = (SIGNAL[-50:] - draws.mean(axis=0)) / draws.std(axis=0)
    assert 0.4 < z_scores.std() < 2


def test_fits_table_too_wide_for_additive_model():
    rng = np.random.RandomState(0)
    factors = rng.randn(300, 2)
    inputs = factors @ rng.randn(2, MAX_DENSE_WEIGHTS + 1) + rng.randn(300, MAX_DENSE_WEIGHTS + 1)
    model = make_regressor("additive", "kernel").fit(inputs[:100], factors[:100, 0])
    assert compute_rmse(factors[100:, 0], model.predict(inputs[100:])) < 0.2
