"""An input that is missing only at prediction is integrated over its training distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from small_models import (
    compute_coverage,
    make_classifier,
    make_estimator,
    make_regressor,
    predict_moments,
    reload_model,
)

RNG = np.random.RandomState(0)
X = pd.DataFrame(RNG.randn(1600, 3), columns=["a", "b", "c"])
NOISE = RNG.randn(1600)
y = X["a"] * X["b"] + X["c"] + 0.1 * NOISE
TEST_X = X[600:]


@pytest.fixture(scope="module", params=["ensemble", "network"])
def model(request):
    if request.param == "ensemble":
        return make_regressor().fit(X[:600], y[:600])
    return make_estimator("BTTKMRegressor", R_max=3, max_iter=30).fit(X[:600], y[:600])


@pytest.mark.parametrize("missing_columns", ["a", "c", "ab", "abc"])
def test_intervals_cover_when_inputs_are_missing(model, missing_columns):
    incomplete = TEST_X.assign(**dict.fromkeys(missing_columns, np.nan))
    assert 0.9 < compute_coverage(model.predict_dist(incomplete), y[600:]) < 0.99


def test_std_follows_interacting_input(model):
    rows = pd.DataFrame({"a": np.nan, "b": [0.0, 1.0, -2.0], "c": 0.5})
    mean, std = model.predict(rows, return_std=True)
    assert_allclose(mean, 0.5, atol=0.25)
    assert_allclose(std, np.hypot(rows["b"], 0.1), rtol=0.25, atol=0.05)
    assert_allclose(model.predict(rows), mean)


def test_imputation_is_independent_of_batch_and_survives_reload(model, tmp_path):
    rows = TEST_X[:6].mask(np.eye(6, 3, dtype=bool))
    expected = predict_moments(model, rows)
    assert_allclose(predict_moments(model, rows[1:2]), expected[:, 1:2], rtol=1e-9)
    assert_array_equal(predict_moments(reload_model(model, tmp_path), rows), expected)


@pytest.mark.parametrize("levels", ["pq", "pqrs"])
def test_intervals_cover_when_interacting_category_is_missing(levels):
    codes = np.arange(1600) % len(levels)
    inputs = X.assign(a=np.take(list(levels), codes))
    target = np.linspace(-1, 1, len(levels))[codes] * X["b"] + X["c"] + 0.1 * NOISE
    model = make_regressor().fit(inputs[:600], target[:600])
    assert compute_coverage(model.predict_dist(TEST_X.assign(a=None)), target[600:]) > 0.9


def test_log_link_averages_the_mean():
    target = np.exp(X["a"] + 0.5 * X["b"] + 0.1 * NOISE)
    model = make_regressor().fit(X[:600], target[:600])
    distribution = model.predict_dist(TEST_X.assign(a=np.nan))
    expected = np.exp(X["a"][:600]).mean() * np.exp(0.5 * TEST_X["b"])
    assert np.median(distribution.mean() / expected) == pytest.approx(1, abs=0.1)
    assert compute_coverage(distribution, target[600:]) > 0.9


def test_classifier_averages_probabilities():
    labels = 6 * X["a"] + 3 * X["c"] + np.random.RandomState(1).logistic(size=1600) > 0
    model = make_classifier().fit(X[:600], labels[:600])
    rows = pd.DataFrame({"a": np.nan, "b": 0.0, "c": [-1.0, 1.0]})
    expected = [expit(6 * X["a"] + 3 * value).mean() for value in rows["c"]]
    assert_allclose(model.predict_proba(rows)[:, 1], expected, atol=0.07)
