"""Shapley values, against their definition on the same model."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from brute_force import compute_shapley_values
from explained_models import X, get_model, y
from numpy.testing import assert_allclose
from scipy.special import logit, softmax
from small_models import REGRESSORS, make_estimator, make_regressor

from bttkm import InputError
from bttkm.explain import shapley
from bttkm.explain.output import Output
from bttkm.explain.queries import Budget, ShapleyQuery
from bttkm.model.background import BackgroundData

ROWS = X[:4].assign(town=["Ede", "Urk", "Gouda", "Delft"], c=[0.1, -1.2, 0.3, 0.0])
BACKGROUND = X[20:27]


def sum_values(explanation):
    return explanation.base + explanation.values.sum(axis=1)


@pytest.mark.parametrize("name", [*REGRESSORS, "kernel", "mixed", "log", "toy", "gibbs"])
def test_values_equal_brute_force(name):
    model = get_model(name)
    explanation = model.explain(ROWS, BACKGROUND)

    def predict(rows):
        return np.log(model.predict(rows)) if name == "log" else model.predict(rows)

    expected = compute_shapley_values(predict, ROWS, BACKGROUND)
    assert_allclose(explanation.values, expected, atol=1e-9)
    assert_allclose(sum_values(explanation), predict(ROWS), atol=1e-9)
    assert explanation.std.shape == (4, 5)
    assert (explanation.std[:, 0] > 0).all()


@pytest.mark.parametrize("name", ["kernel", "toy"])
def test_sampled_values_include_their_error_in_the_std(name):
    model = get_model(name)
    background = BackgroundData.from_rows(model._encode_inputs(X[20:60]))
    results = []
    for budget in (Budget(), Budget(max_coalition_entries=0, max_row_predictions=100)):
        query = ShapleyQuery(model._encode_inputs(X[:8]), background, budget)
        results.append(shapley.compute_shapley_values(Output(model.model_, 0, budget), query))
    (exact, posterior_std), (sampled, std) = results
    sampling_std = np.sqrt(np.maximum(std**2 - posterior_std**2, 0.0))
    errors = sampled - exact
    assert 0 < errors.std() < 0.2 * exact.std()
    assert 0.3 < np.linalg.norm(errors) / np.linalg.norm(sampling_std) < 2.0


def test_background_that_is_divided_among_draws_gives_nearly_exact_values():
    model = get_model("gibbs")
    explanation = model.explain(ROWS, X[:100])
    expected = compute_shapley_values(model.predict, ROWS, X[:100])
    assert (np.abs(explanation.values - expected) < 0.2 * explanation.std).all()


@pytest.mark.parametrize("name", ["BTTKMRegressor", "gibbs"])
def test_std_is_that_over_posterior_draws(name):
    model = get_model(name)
    rows = X[1:4]
    background = X[20:40]
    draws = compute_shapley_values(lambda X: model.sample_functions(X, 40, 0).T, rows, background)
    ratios = model.explain(rows, background).std / draws.std(axis=2)
    assert 0.7 < np.median(ratios) < 1.4


def test_values_sum_to_a_prediction_that_is_clipped_or_in_the_linear_tail():
    clipped = make_estimator("AutoBTTKMRegressor").fit(X, np.maximum(X["a"] + X["c"] + 1.5, 0))
    for model, value in ((clipped, -2.0), (get_model("log"), 2.0)):
        rows = X[:3].assign(a=value, c=value)
        explanation = model.explain(rows, BACKGROUND)
        total = sum_values(explanation)
        assert_allclose(np.exp(total) if explanation.scale == "log" else total, model.predict(rows))


def test_forecast_values_equal_brute_force():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=210), "x": rng.random(210)})
    targets = np.cumsum(rng.standard_normal(210)) + 5 * table["x"]
    model = make_regressor("additive").fit(table[:200], targets[:200])
    assert model.model_.forecast
    rows = table[197:204]
    expected = compute_shapley_values(model.predict, rows, table[:200:20])
    assert_allclose(model.explain(rows, table[:200:20]).values, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["BTTKMClassifier", "AutoBTTKMClassifier"])
def test_two_classes_are_explained_in_log_odds(name):
    model = make_estimator(name).fit(X, y > 0)
    explanation = model.explain(X[:5])
    assert explanation.scale == "log-odds"
    assert_allclose(sum_values(explanation), logit(model.predict_proba(X[:5])[:, 1]))
    assert model.sensitivity()["total"].idxmax() == "a"


def test_each_of_three_classes_equals_brute_force():
    model = get_model("three_classes")
    explanation = model.explain(X[:3], BACKGROUND)

    def predict_log_odds(rows):
        return model.model_.predict_log_odds(model._encode_inputs(rows)).T

    expected = compute_shapley_values(predict_log_odds, X[:3], BACKGROUND)
    assert_allclose(explanation.values, expected, atol=1e-8)
    assert_allclose(softmax(sum_values(explanation), axis=1), model.predict_proba(X[:3]))


def test_shap_gets_the_rows_and_a_base_for_each(monkeypatch):
    explanation = get_model("BTTKMRegressor").explain(X[:3])
    shap = SimpleNamespace(Explanation=lambda values, **keywords: keywords)
    monkeypatch.setitem(sys.modules, "shap", shap)
    keywords = explanation.to_shap()
    assert keywords["base_values"].tolist() == [explanation.base] * 3
    assert keywords["data"][:, 3].tolist() == X["town"][:3].tolist()
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        explanation.to_shap()


def test_empty_tables_raise():
    model = get_model("BTTKMRegressor")
    with pytest.raises(InputError, match=r"0 (rows|sample)|no rows"):
        model.explain(X[:0])
    with pytest.raises(InputError, match="background"):
        model.explain(X, X[:0])
