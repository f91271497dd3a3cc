"""Sobol indices, against enumeration of the same model."""

import numpy as np
import pytest
from brute_force import compute_sobol_indices
from explained_models import LEVELS, X, get_model, y
from numpy.testing import assert_allclose
from small_models import REGRESSORS, fit_estimator, make_dataset, make_estimator

from bttkm.explain.output import Output
from bttkm.explain.queries import Budget
from bttkm.explain.sobol import SobolAnalysis


def analyse_model(model, budget, output_index=0):
    output = Output(model.model_, output_index, budget)
    return SobolAnalysis(output, model._build_distribution(LEVELS), range(X.shape[1]))


def compute_errors(analysis, model):
    """Return the error of every first-order, total and second-order index."""
    expected = compute_sobol_indices(model.predict, LEVELS)
    variances = [
        analysis.get_variances("first"),
        analysis.get_variances("total"),
        analysis.get_variances("pairs")[np.triu_indices(X.shape[1], 1)],
    ]
    indices = np.concatenate(variances) / analysis.variance
    return indices - [*expected.first, *expected.total, *expected.pairs.values()]


@pytest.mark.parametrize("name", [*REGRESSORS, "kernel", "mixed", "log", "toy", "gibbs"])
def test_tables_equal_brute_force(name):
    model = get_model(name)
    expected = compute_sobol_indices(model.predict, LEVELS)
    indices = model.sensitivity(LEVELS)
    assert list(indices.index) == list(X)
    assert_allclose(indices[["first", "total"]].T, [expected.first, expected.total], atol=1e-9)
    assert indices["total"].between(indices["total_lower"], indices["total_upper"]).all()

    interactions = model.interactions(LEVELS).set_index(["input_a", "input_b"])["index"]
    assert interactions.to_dict() == pytest.approx(expected.pairs, abs=1e-9)
    assert interactions.is_monotonic_decreasing
    assert interactions.iloc[0] > 0.01
    subset = model.interactions(LEVELS, among=["town", "a"])
    assert subset["index"].tolist() == pytest.approx([expected.pairs["a", "town"]], abs=1e-9)


@pytest.mark.parametrize("name", ["kernel", "mixed"])
def test_closed_form_equals_brute_force(name):
    analysis = analyse_model(get_model(name), Budget(max_grid_points=0))
    assert len(analysis.replicates) == 1
    assert_allclose(compute_errors(analysis, get_model(name)), 0.0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("mixed", {"max_contraction_entries": 0}),
        ("mixed", {"max_kernel_flops": 0}),
        ("kernel", {"max_kernel_flops": 0}),
        ("toy", {}),
        ("gibbs", {}),
        ("log", {}),
    ],
)
def test_sampling_above_the_budget_is_close(name, limits):
    budget = Budget(max_grid_points=0, **limits)
    analysis = analyse_model(get_model(name), budget)
    assert len(analysis.replicates) > 1
    tolerance = 0.05 if name == "log" else 0.01  # the exponential has heavy tails
    assert_allclose(compute_errors(analysis, get_model(name)), 0.0, atol=tolerance)


def test_interval_includes_the_sampling_error():
    model = get_model("kernel")
    exact = analyse_model(model, Budget()).compute_interval("total", 0.95)
    budget = Budget(max_grid_points=0, max_kernel_flops=0, max_kernel_entries=0)
    sampled = analyse_model(model, budget).compute_interval("total", 0.95)
    assert (sampled.lower <= exact.estimate).all()
    assert (sampled.upper >= exact.estimate).all()
    assert np.sum(sampled.upper - sampled.lower) > np.sum(exact.upper - exact.lower)


def test_each_class_of_a_shared_kernel_has_its_indices():
    model = get_model("three_classes")
    indices = model.sensitivity(LEVELS)
    inside = LEVELS | {"a": LEVELS["a"][1:]}  # log-odds shrink outside the training range
    totals = model.sensitivity(inside).set_index("label")["total"]
    assert indices.groupby("label").size().tolist() == [5, 5, 5]
    for label in range(3):

        def predict_log_odds(rows, label=label):
            return model.model_.predict_log_odds(model._encode_inputs(rows))[label]

        expected = compute_sobol_indices(predict_log_odds, inside)
        assert_allclose(totals[label], expected.total, atol=1e-8)


def test_unbounded_input_has_its_training_distribution_with_missing_values():
    table = X[["a", "b", "town"]].assign(a=X["a"].round(), b=X["b"].round())[:40]
    model = make_estimator("BTTKMRegressor").fit(table, y[:40])
    expected = compute_sobol_indices(model.predict, dict(table))
    indices = model.sensitivity()
    assert_allclose(indices[["first", "total"]].T, [expected.first, expected.total], atol=1e-9)
    assert_allclose(model.feature_importances_, expected.total / expected.total.sum(), atol=1e-9)


def test_intervals_cover_the_true_indices_and_widen_with_the_noise():
    expected = np.array([0.75, 0.0])
    widths = []
    for noise_std in (0.05, 0.5):
        noise = noise_std * np.random.RandomState(1).standard_normal(len(X))
        model = make_estimator("BTTKMRegressor").fit(X[["a", "c"]], X["a"] * (1 + X["c"]) + noise)
        indices = model.sensitivity({0: (-1, 1), 1: (-1, 1)})
        assert (indices["first_lower"] <= expected).all()
        assert (indices["first_upper"] >= expected).all()
        widths.append(indices["first_upper"]["a"] - indices["first_lower"]["a"])
    assert widths[0] < 0.05 < widths[1] < 0.5


@pytest.mark.parametrize("name", REGRESSORS)
def test_importances_of_an_additive_function_are_variance_fractions(name):
    inputs, targets = make_dataset(400)
    variances = np.array([np.sin(2 * inputs[:, 0]).var(), inputs[:, 1].var(), 0.0])
    importances = fit_estimator(name, inputs, targets).feature_importances_
    assert_allclose(importances, variances / variances.sum(), atol=0.02)


def test_constant_prediction_has_zero_indices_and_shapley_values():
    model = make_estimator("AutoBTTKMRegressor").fit(X, np.full(len(X), 3.0))
    assert not model.sensitivity({"a": (-1, 1)})[["first", "total"]].any(axis=None)
    assert_allclose(model.explain(X[:2]).values, 0, atol=1e-9)
