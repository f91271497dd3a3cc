"""``monotonic_cst`` holds at every row and at every value of the constrained input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor
from small_models import make_classifier, make_regressor, predict_moments, reload_model

from bttkm import InputError
from bttkm.scores import compute_rmse

TARGET_TYPES = ["real", "positive", "count", "binary"]


def make_random_table(rng, row_count):
    """Return inputs of several types, and an f that is monotone in none of them."""
    X = pd.DataFrame(
        {
            "uniform": rng.uniform(-1, 1, row_count),
            "skewed": rng.lognormal(0, 1.5, row_count),
            "grid": rng.randint(rng.choice([2, 5, 40]), size=row_count).astype(float),
            "free": rng.randn(row_count),
            "level": rng.choice(list("abc"), row_count),
        }
    )
    ranks = X[["uniform", "skewed", "grid"]].rank(pct=True)
    latent = np.sin(ranks * rng.uniform(3, 9, 3) + rng.uniform(0, 6, 3)).sum(axis=1) / 2
    latent += 0.5 * X["uniform"] * X["free"] + 0.5 * X["free"] * (X["level"] == "a")
    latent += 0.3 * rng.randn(40)[X["grid"].astype(int)]
    X.loc[rng.rand(row_count) < 0.05, "skewed"] = np.nan
    return X, latent.to_numpy()


def draw_targets(rng, target_type, latent):
    match target_type:
        case "real":
            return latent + 0.2 * rng.randn(len(latent))
        case "positive":
            return np.exp(latent) * rng.gamma(10, 0.1, len(latent))
        case "count":
            return rng.poisson(3 * np.exp(latent))
    return 3 * latent > rng.logistic(size=len(latent))


def assert_is_monotone(model, rows, name, sign, training_values):
    """Sweep the input ``name`` of each of ``rows``, from far below its range to far above it."""
    values = np.unique(training_values.dropna())
    offsets = np.ptp(values) * np.array([1e-3, 0.1, 1, 10, 1e6])
    grid = np.r_[values[:: 1 + len(values) // 40], np.linspace(values[0], values[-1], 60)]
    grid = np.unique(np.r_[grid, values[0] - offsets, values[-1] + offsets])
    swept = rows.iloc[np.arange(len(rows)).repeat(len(grid))]
    swept = swept.assign(**{name: np.tile(grid, len(rows))})
    predicted = model.predict_proba(swept)[:, 1] if is_classifier(model) else model.predict(swept)
    curves = predicted.reshape(len(rows), len(grid))
    assert (sign * np.diff(curves) >= -1e-9 * np.abs(curves[:, 1:]) - 1e-12).all()


@pytest.mark.parametrize("seed", range(12))
def test_constraints_hold_on_random_tables(seed):
    rng = np.random.RandomState(seed)
    target_type = TARGET_TYPES[seed % 4]
    X, latent = make_random_table(rng, rng.choice([40, 150, 400]))
    names = rng.choice(["uniform", "skewed", "grid"], rng.randint(1, 4), replace=False)
    signs = {str(name): int(rng.choice([-1, 1])) for name in names}
    make_model = make_classifier if target_type == "binary" else make_regressor
    model = make_model(monotonic_cst=signs, n_members=2)
    model.fit(X, draw_targets(rng, target_type, latent))
    rows, _ = make_random_table(rng, 12)
    rows.loc[0, "free"] = np.nan
    rows.loc[1, "free"] = 50.0
    rows.loc[2, "level"] = "unseen"
    rows.loc[3, ["uniform", "grid"]] = np.nan
    for name, sign in signs.items():
        assert_is_monotone(model, rows, name, sign, X[name])


@pytest.fixture(scope="module")
def houses():
    """Prices that rise with ``area`` and fall with ``age``, and an interaction of other inputs."""
    rng = np.random.RandomState(0)
    X = pd.DataFrame(rng.rand(2500, 4), columns=["area", "age", "north", "east"])
    mean = np.sqrt(X["area"]) + (X["area"] > 0.6) - X["age"] ** 2
    mean += np.sin(4 * X["north"]) * np.cos(4 * X["east"])
    return X, mean, mean + 0.2 * rng.randn(2500)


@pytest.mark.parametrize("interaction_scale", [0, 4])
def test_true_constraint_matches_constrained_boosting(houses, interaction_scale):
    X, mean, y = houses
    interaction = interaction_scale * X["area"] * X["north"]
    mean = mean + interaction
    y = y + interaction
    signs = {"area": 1, "age": -1}
    model = make_regressor(monotonic_cst=signs).fit(X[:600], y[:600])
    boosting = HistGradientBoostingRegressor(monotonic_cst=signs, random_state=0)
    boosting_error = compute_rmse(mean[600:], boosting.fit(X[:600], y[:600]).predict(X[600:]))
    assert compute_rmse(mean[600:], model.predict(X[600:])) <= boosting_error


@pytest.mark.parametrize("target_type", TARGET_TYPES)
def test_interaction_of_three_inputs_is_learned_and_monotone(houses, target_type, tmp_path):
    X = houses[0].copy()
    latent = np.where((X["area"] > 0.4) & (X["age"] < 0.6) & (X["north"] > 0.3), 1.0, -1.0)
    y = draw_targets(np.random.RandomState(0), target_type, latent)
    make_model = make_classifier if target_type == "binary" else make_regressor
    model = make_model("additive", monotonic_cst={"area": 1, "age": -1}, n_members=2)
    model = reload_model(model.fit(X[:800], y[:800]), tmp_path)
    predicted = model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)
    assert np.corrcoef(predicted[800:], latent[800:])[0, 1] > 0.92  # an additive model has 0.8
    X.loc[0, "north"] = np.nan
    X.loc[1, ["area", "age"]] = np.nan
    X.loc[2, "north"] = -30.0
    assert_is_monotone(model, X[:12], "area", 1, X["area"])
    assert_is_monotone(model, X[:12], "age", -1, X["age"])


def test_false_constraint_gives_flat_effect(houses):
    X, _, y = houses
    model = make_regressor("additive", monotonic_cst={"area": -1}).fit(X[:300], y[:300])
    assert np.ptp(model.predict(X.iloc[[0, 0]].assign(area=[0.05, 0.95]))) < 0.05


def test_names_indices_and_list_are_equivalent(houses, tmp_path):
    X, _, y = houses
    predictions = []
    for signs in ({"area": 1, "age": -1}, {0: 1, 1: -1}, [1, -1, 0, 0], np.array([1, -1, 0, 0])):
        model = make_regressor("additive", monotonic_cst=signs).fit(X[:200], y[:200])
        predictions.append(predict_moments(model, X))
        predictions.append(predict_moments(reload_model(model, tmp_path), X))
    assert_array_equal(predictions, [predictions[0]] * len(predictions))


def test_constraint_holds_on_noise_free_table(houses):
    X, _, _ = houses
    y = np.sin(5 * X["area"]) * X["north"]
    model = make_regressor(monotonic_cst={"area": 1}, n_members=2).fit(X[:100], y[:100])
    assert_is_monotone(model, X[-10:], "area", 1, X["area"])


def test_constraint_holds_with_exposure_and_forecast(houses):
    X, _, y = houses
    X = X[:400].assign(years=0.1 + X["east"], day=pd.date_range("2024-01-01", periods=400))
    counts = np.random.RandomState(0).poisson(X["years"] * np.exp(y[:400]))
    model = make_regressor(monotonic_cst={"north": 1}, exposure_column="years", n_members=2)
    model.fit(X[:300], counts[:300])
    assert_is_monotone(model, X[::40], "north", 1, X["north"])


@pytest.mark.parametrize(
    ("signs", "message"),
    [
        ({"level": 1}, "'level' is a category"),
        ({"size": 1}, "'size'"),
        ({7: 1}, "7"),
        ({"free": 2}, "'free'"),
        ({"free": "up"}, "'free'"),
        ([1, -1], "5 inputs"),
    ],
    ids=str,
)
def test_error_names_invalid_constraint(signs, message):
    X, latent = make_random_table(np.random.RandomState(0), 50)
    with pytest.raises(InputError, match=f"monotonic_cst.*{message}"):
        make_regressor(monotonic_cst=signs).fit(X, latent)


def test_rejects_constraint_on_more_than_two_classes(houses):
    with pytest.raises(InputError, match="monotonic_cst"):
        make_classifier(monotonic_cst={"area": 1}).fit(houses[0][:90], np.arange(90) % 3)
