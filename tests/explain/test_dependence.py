"""Effect curves, surfaces and tables."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute_force import compute_partial_dependence
from explained_models import LEVELS, X, get_model
from numpy.testing import assert_allclose
from small_models import ALL, REGRESSORS, fit_estimator, make_dataset

from bttkm import InputError
from bttkm.explain.dependence import PartialDependence
from bttkm.explain.output import Output
from bttkm.explain.queries import Budget
from bttkm.model.background import BackgroundData


def set_background(model, rows):
    """Return a copy of ``model`` whose background is exactly ``rows``."""
    model = copy(model)
    background = BackgroundData.from_rows(model._encode_inputs(rows))
    model.model_ = replace(model.model_, background=background)
    return model


@pytest.mark.parametrize("name", ["toy", "log", "gibbs"])
@pytest.mark.parametrize("inputs", [["a"], ["day"], ["town"], ["c", "a"], ["day", "b"]], ids=str)
def test_curves_and_surfaces_equal_brute_force(name, inputs):
    model = set_background(get_model(name), X[:40])
    method = model.effect_curve if len(inputs) == 1 else model.effect_surface
    table = method(*inputs, *(LEVELS[input] for input in inputs))
    settings = table.iloc[:, : len(inputs)].set_axis(inputs, axis=1)
    expected = compute_partial_dependence(model.predict, X[:40], settings)
    assert np.ptp(table["effect"] - expected) < 1e-9
    assert (table["lower"] < table["effect"]).all()


@pytest.mark.parametrize("name", ["mixed", "gibbs"])
def test_stored_background_approximates_the_training_rows(name):
    model = get_model(name)
    curve = model.effect_curve("a", LEVELS["a"][1:])
    expected = compute_partial_dependence(model.predict, X, pd.DataFrame({"a": curve["value"]}))
    assert np.ptp(curve["effect"] - expected) < 0.05 * model.predict(X).std()


def test_network_curve_is_exact_over_the_training_rows():
    model = get_model("BTTKMRegressor")
    curve = model.effect_curve("a", X["a"][:5])
    expected = compute_partial_dependence(model.predict, X, X[["a"]][:5])
    assert np.ptp(curve["effect"] - expected) < 1e-4


@pytest.mark.parametrize(("name", "is_exact"), [("kernel", True), ("toy", False), ("log", False)])
def test_sampled_rows_add_their_error_to_the_band(name, is_exact):
    model = get_model(name).model_
    grids = {0: np.linspace(-0.9, 0.9, 7)}
    dependence = PartialDependence(grids, model.background, [False], np.array([np.inf]))
    exact = dependence.compute_effect(Output(model, 0))
    budget = Budget(max_kernel_flops=0, max_predictions=0)
    sampled = dependence.compute_effect(Output(model, 0, budget))
    sampling_std = np.sqrt(np.maximum(sampled.std**2 - exact.std**2, 0.0))
    assert (np.abs(sampled.mean - exact.mean) <= 4 * sampling_std + 1e-9).all()
    assert (sampling_std.max() < 1e-6) == is_exact


@pytest.mark.parametrize("name", REGRESSORS)
def test_curve_is_the_centred_effect_within_a_narrow_band(name):
    inputs, targets = make_dataset(400)
    curve = fit_estimator(name, inputs, 10 * targets).effect_curve(0, level=0.99)
    expected = 10 * (np.sin(2 * curve["value"]) - np.sin(2 * inputs[:, 0]).mean())
    assert np.abs(curve["effect"] - expected).mean() < 0.2
    assert expected.between(curve["lower"], curve["upper"]).mean() > 0.75
    assert (curve["upper"] - curve["lower"]).median() < 1.0


def test_kernel_band_covers_the_effect():
    inputs, targets = make_dataset(400)
    model = fit_estimator("AutoBTTKMRegressor", inputs, targets, member_types=["kernel"])
    curve = model.effect_curve(0)
    expected = np.sin(2 * curve["value"]) - np.sin(2 * inputs[:, 0]).mean()
    assert expected.between(curve["lower"], curve["upper"]).mean() > 0.8
    assert (curve["upper"] - curve["lower"]).median() < 0.1


@pytest.mark.parametrize("name", ALL)
def test_curve_of_a_category_has_its_levels(name):
    inputs, targets = make_dataset(400)
    table = pd.DataFrame({"x": inputs[:, 0], "side": np.where(inputs[:, 1] > 0, "up", "down")})
    curve = fit_estimator(name, table, targets).effect_curve("side").set_index("value")
    assert curve.loc["down", "upper"] < 0 < curve.loc["up", "lower"]


def test_table_has_each_input_on_the_link_scale():
    model = set_background(get_model("log"), X)
    table = model.get_effect_table()
    assert list(table) == ["input", "value", "effect", "lower", "upper"]
    assert table.attrs["scale"] == "log"
    values = table.groupby("input", sort=False)["value"].agg(list)
    assert list(values.index) == list(X)
    assert values["town"] == LEVELS["town"]
    assert np.isnan(values["b"][-1])
    effects = table.set_index("input").loc["town", "effect"].to_numpy()
    towns = pd.DataFrame({"town": LEVELS["town"]})
    expected = compute_partial_dependence(lambda X: np.log(model.predict(X)), X, towns)
    expected -= expected @ X["town"].value_counts(normalize=True)[LEVELS["town"]]
    assert_allclose(effects, expected, atol=1e-3)


def test_table_of_a_classifier_names_the_labels():
    model = get_model("three_classes")
    table = model.get_effect_table().query("input == 'town'").drop(columns="input")
    expected = model.effect_curve("town")
    assert table["label"].tolist() == expected["label"].tolist()
    assert_allclose(table[["effect", "lower"]], expected[["effect", "lower"]])


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("effect_curve", ["colour"], "no input 'colour'"),
        ("effect_curve", ["a", []], "one value or more"),
        ("effect_surface", ["a", "a"], "two different"),
        ("get_effect_table", [95], "level"),
        ("interactions", [None, 95], "level"),
    ],
)
def test_invalid_arguments_raise(method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(get_model("BTTKMRegressor"), method)(*arguments)
