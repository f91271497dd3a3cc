"""Degenerate, extreme and unusually typed tables, for every estimator."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import (
    ALL,
    CLASSIFIERS,
    REGRESSORS,
    evaluate_true_function,
    fit_estimator,
    has_learned,
    make_dataset,
    make_estimator,
    predict_moments,
)

X, y = make_dataset()
TEST_X = 0.9 * make_dataset(100, seed=1)[0]
for_all_estimators = pytest.mark.parametrize("name", ALL)
for_all_regressors = pytest.mark.parametrize("name", REGRESSORS)


@pytest.fixture(scope="module", params=ALL)
def model(request):
    return fit_estimator(request.param, X, y)


def refit_model(model, inputs, target=y):
    return fit_estimator(type(model).__name__, inputs, target)


@for_all_regressors
@pytest.mark.parametrize("constant", [0.0, 0.1, -3e9])
def test_predicts_constant_target(name, constant):
    mean, std = predict_moments(fit_estimator(name, X, np.full(len(X), constant)), TEST_X)
    assert_allclose(mean, constant, rtol=1e-12, atol=1e-12)
    assert ((std > 0) & (std < 1e-9 * max(1, abs(constant)))).all()


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_predicts_single_class(name):
    model = make_estimator(name).fit(X, ["yes"] * len(X))
    assert set(model.predict(TEST_X)) == {"yes"}
    assert_array_equal(model.predict_proba(TEST_X), np.ones((len(TEST_X), 1)))


@for_all_estimators
def test_rejects_one_row_and_fits_two_rows(name):
    with pytest.raises(ValueError, match="at least 2 rows"):
        fit_estimator(name, X[:1], y[:1])
    first, second = predict_moments(fit_estimator(name, X[:2], np.array([-1.0, 1.0])), TEST_X)
    assert (np.abs(first) < 3).all()
    assert ((second > 0) & np.isfinite(second)).all()


@for_all_regressors
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_is_equivariant_to_target_units(name, scale, shift):
    mean, std = predict_moments(fit_estimator(name, X, scale * y + shift), TEST_X)
    assert_allclose(
        [(mean - shift) / scale, std / scale],
        predict_moments(fit_estimator(name, X, y), TEST_X),
        atol=1e-3,
    )


def test_is_invariant_to_input_units(model):
    """The tolerance covers the rounding error of the kernel member's solve in float32."""
    scale = np.array([1e9, 1e-9, 1])
    shift = np.array([0, 0, 1e6])
    rescaled = refit_model(model, X * scale + shift)
    assert_allclose(
        predict_moments(rescaled, TEST_X * scale + shift), predict_moments(model, TEST_X), atol=5e-4
    )


def test_duplicated_rows_give_similar_model(model):
    doubled = refit_model(model, np.vstack([X, X]), np.tile(y, 2))
    assert has_learned(doubled, TEST_X, evaluate_true_function(TEST_X))
    assert np.abs(predict_moments(doubled, TEST_X) - predict_moments(model, TEST_X)).mean() < 0.07


@for_all_regressors
def test_equal_inputs_with_different_targets_give_mean_and_std(name):
    mean, std = predict_moments(
        fit_estimator(name, np.vstack([X, X]), np.concatenate([y + 1, y - 1])), TEST_X
    )
    assert np.abs(mean - evaluate_true_function(TEST_X)).mean() < 0.2
    assert 0.7 < np.median(std) < 1.3


@for_all_estimators
def test_fits_identical_columns(name):
    assert has_learned(
        fit_estimator(name, X[:, [0, 0, 1]], y),
        TEST_X[:, [0, 0, 1]],
        evaluate_true_function(TEST_X),
    )


@pytest.mark.parametrize("value", [np.nan, 7.0])
def test_ignores_constant_column(model, value):
    wider = refit_model(model, np.column_stack([X, np.full(len(X), value)]))
    new_rows = np.column_stack([TEST_X, np.full(len(TEST_X), value)])
    assert_allclose(predict_moments(wider, new_rows), predict_moments(model, TEST_X), atol=1e-6)
    assert wider.feature_importances_[3] < 1e-12


@for_all_estimators
def test_fits_constant_column_with_missing_value(name):
    model = fit_estimator(name, np.column_stack([X, [np.nan] + [7.0] * (len(X) - 1)]), y)
    for value in (7.0, np.nan):
        assert has_learned(
            model,
            np.column_stack([TEST_X, np.full(len(TEST_X), value)]),
            evaluate_true_function(TEST_X),
        )


@for_all_estimators
def test_predicts_baseline_when_all_inputs_are_constant(name):
    first, _ = predict_moments(fit_estimator(name, np.ones((len(X), 2)), y), np.ones((1, 2)))
    assert_allclose(first, y.mean() if name in REGRESSORS else np.mean(y <= 0), atol=0.03)


@for_all_regressors
def test_averages_over_input_missing_only_at_prediction(name):
    new_rows = TEST_X.copy()
    new_rows[:, 1] = np.nan
    mean, std = predict_moments(fit_estimator(name, X, y), new_rows)
    assert np.abs(mean - np.sin(2 * TEST_X[:, 0]) - X[:, 1].mean()).mean() < 0.06
    assert_allclose(np.median(std), np.hypot(X[:, 1].std(), 0.1), rtol=0.15)


@for_all_regressors
def test_learns_informative_missing_values(name):
    inputs = X.copy()
    inputs[:40, 2] = np.nan
    model = fit_estimator(name, inputs, y + 2 * np.isnan(inputs[:, 2]))
    assert_allclose(model.predict([[0, 0, np.nan], [0, 0, 0]]), [2, 0], atol=0.15)


@for_all_regressors
def test_unseen_category_gets_mean_and_wider_interval(name):
    level = np.resize(["low", "high"], len(X))
    model = fit_estimator(
        name,
        pd.DataFrame({"x": X[:, 1], "level": level}),
        X[:, 1] + (level == "high") + y - evaluate_true_function(X),
    )
    mean, std = predict_moments(
        model, pd.DataFrame({"x": 0.0, "level": ["low", "high", "new", None]})
    )
    assert_allclose(mean, [0, 1, 0.5, 0.5], atol=0.08)
    assert std[2:].min() > 0.45 > 2 * std[:2].max()


@for_all_estimators
def test_is_invariant_to_column_dtype(name):
    frame = pd.DataFrame(
        {
            "n": np.round(8 * X[:, 0]),
            "flag": 1.0 * (X[:, 1] > 0),
            "level": np.resize(["a", "b"], len(X)),
        }
    )
    expected = predict_moments(fit_estimator(name, frame, y), frame)
    for dtypes in (
        {"n": int, "flag": bool, "level": "category"},
        {"n": "Int64", "flag": "boolean", "level": "string"},
        {"n": np.float32, "flag": "Float64", "level": object},
    ):
        model = fit_estimator(name, frame.astype(dtypes), y)
        assert_allclose(predict_moments(model, frame), expected, atol=1e-9)
        assert_allclose(predict_moments(model, frame.astype(dtypes)), expected, atol=1e-9)
    assert_allclose(
        predict_moments(fit_estimator(name, frame.to_numpy(), y), frame.to_numpy()),
        expected,
        atol=1e-9,
    )


def test_treats_pandas_na_as_missing(model):
    new_rows = pd.DataFrame(TEST_X[:3]).astype("Float64")
    new_rows.iloc[0, 1] = pd.NA
    assert_allclose(
        predict_moments(model, new_rows),
        predict_moments(model, new_rows.to_numpy(float, na_value=np.nan)),
    )


def test_accepts_integers_at_fit_and_floats_at_prediction():
    integers = np.round(5 * X).astype(int)
    model = fit_estimator(
        "BTTKMRegressor", integers, integers[:, 0] + y - evaluate_true_function(X)
    )
    assert_allclose(model.predict([[1.5, 0, 0]]), 1.5, atol=0.1)
    coded = fit_estimator("BTTKMRegressor", integers, y, categorical_features=[0])
    assert_array_equal(
        predict_moments(coded, integers.astype(float)), predict_moments(coded, integers)
    )


def test_prediction_is_independent_of_batch(model):
    single_rows = np.hstack([predict_moments(model, TEST_X[[i]]) for i in range(3)])
    assert_allclose(single_rows, predict_moments(model, TEST_X)[:, :3], rtol=1e-9)


def test_prediction_memory_is_proportional_to_output():
    model = fit_estimator("BTTKMRegressor", X, y)
    inputs, _ = make_dataset(1_000_000)
    tracemalloc.start()
    mean, std = model.predict(inputs, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * (mean.nbytes + std.nbytes)
    assert std.min() > 0


@for_all_estimators
@pytest.mark.parametrize("outlier", [1e6, -1e300])
def test_input_outlier_does_not_affect_other_rows(name, outlier):
    inputs = X.copy()
    inputs[0, 0] = outlier
    assert has_learned(fit_estimator(name, inputs, y), TEST_X, evaluate_true_function(TEST_X))


def test_extrapolation_is_finite_and_more_uncertain(model):
    far = predict_moments(
        model, [[0.9, 0.9, 0], [5, 0.9, 0], [1e300, 0.9, 0], [1.7e308, -1.7e308, 0]]
    )
    assert np.isfinite(far).all()
    if hasattr(model, "classes_"):
        assert far[1, 2] < far[1, 0]
    else:
        assert np.abs(far[0]).max() < 6  # a trend continues for at most one training range
        assert 5 * far[1, 0] < far[1, 1] <= far[1, 2]


@for_all_estimators
def test_error_names_infinite_input_and_missing_target(name):
    frame = pd.DataFrame(X.copy(), columns=["a", "b", "c"])
    target = pd.Series(1.0 * (y > 0), name="price")
    with pytest.raises(ValueError, match=r"'price' is missing .* row 4"):
        make_estimator(name).fit(frame, target.mask(target.index == 4))
    frame.loc[7, "b"] = -np.inf
    with pytest.raises(ValueError, match=r"'b' is infinite .* row 7"):
        make_estimator(name).fit(frame, target)


def test_rejects_word_in_numeric_column():
    frame = pd.DataFrame({"area": [*X[1:, 0], "twelve"]})
    with pytest.raises(ValueError, match="'twelve'.*which is not a number"):
        fit_estimator("BTTKMRegressor", frame, y)


def test_failed_fit_keeps_previous_fit(model):
    before = predict_moments(model, TEST_X)
    with pytest.raises(ValueError, match="infinite"):
        model.fit(np.full((5, 2), np.inf), [0, 1, 0, 1, 0])
    assert_array_equal(predict_moments(model, TEST_X), before)


def test_supports_clone_pickle_pipeline_and_grid_search(model):
    target = y > 0 if hasattr(model, "classes_") else y
    assert_array_equal(
        predict_moments(pickle.loads(pickle.dumps(model)), TEST_X), predict_moments(model, TEST_X)
    )
    pipeline = make_pipeline(StandardScaler(), clone(model))
    grid = {f"{pipeline.steps[-1][0]}__M_max": [1, 6]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, target)
    assert list(search.best_params_.values()) == [6]
    assert_allclose(search.predict(TEST_X), model.predict(TEST_X), atol=1e-6)


@for_all_estimators
def test_accepts_read_only_arrays(name):
    arrays = [np.where(X > 0.95, np.nan, X), y.copy(), np.resize([0.0, 1.0, 2.0], len(y))]
    for array in arrays:
        array.flags.writeable = False
    assert np.isfinite(predict_moments(fit_estimator(name, *arrays), arrays[0])).all()
