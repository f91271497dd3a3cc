"""Suggested design points."""

import numpy as np
import pandas as pd
import pytest
from explained_models import get_model
from scipy.spatial.distance import cdist, pdist
from small_models import make_estimator, make_regressor, reload_model

from bttkm import InputError

rng = np.random.RandomState(0)
X = pd.DataFrame({"a": rng.uniform(0, 1, 80), "b": rng.uniform(0, 1, 80)})
X["alloy"] = rng.choice(["brass", "steel", "tin"], 80)
X["plies"] = rng.randint(1, 9, 80)
X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(0, 6, 80), "D")
X.loc[::10, "plies"] = np.nan
y = 8 * (X["a"] - 0.3) ** 2 - X["b"] - (X["alloy"] == "tin")


@pytest.fixture(scope="module", params=["BTTKMRegressor", "AutoBTTKMRegressor"])
def model(request):
    return make_estimator(request.param).fit(X, y)


def test_extremes_are_found_over_numbers_and_levels(model):
    minimum = model.suggest(1, "min", {"b": (0.2, 0.9)}, 0).iloc[0]
    assert minimum[["alloy", "b", "a"]].tolist() == ["tin", 0.9, pytest.approx(0.3, abs=0.1)]
    maximum = model.suggest(1, "max", {"a": (0, 0.8), "alloy": ["tin", "brass"]}, 0).iloc[0]
    assert maximum[["alloy", "a"]].tolist() == ["brass", 0.8]


@pytest.mark.parametrize("goal", ["explore", "min"])
def test_batch_is_distinct_reproducible_and_typed_as_the_training_table(model, goal):
    runs = model.suggest(3, goal, random_state=1)
    pd.testing.assert_frame_equal(runs, model.suggest(3, goal, random_state=1))
    assert list(runs) == list(X)
    assert not runs.duplicated().any()
    assert runs["a"].between(X["a"].min(), X["a"].max()).all()
    assert runs["plies"].isin(range(1, 9)).all()
    assert runs["day"].isin(X["day"]).all()


@pytest.mark.parametrize("noise_std", [0.0, 0.3])
def test_best_run_in_a_corner_is_not_repeated(noise_std, tmp_path):
    rng = np.random.default_rng(0)
    inputs = np.vstack([[0.0, 0.0], rng.uniform(size=(29, 2))])
    fitted = make_regressor().fit(inputs, inputs @ [1, 2] + noise_std * rng.standard_normal(30))
    for model in (fitted, reload_model(fitted, tmp_path)):
        runs = model.suggest(4, "min", random_state=0).to_numpy()
        assert pdist(runs).min() > 0.02
        assert cdist(runs, inputs[:1]).min() > 0.02
        assert runs[0].max() < 0.2


def test_exploration_spreads_over_the_region_without_runs():
    table = X[["a", "b"]][X["a"] < 0.5]
    model = make_estimator("BTTKMRegressor").fit(table, np.sin(4 * table["a"] + 3 * table["b"]))
    runs = model.suggest(4, "explore", {"a": (0, 1), "b": (0, 1)}, 0)
    assert (runs["a"] > 0.5).all()
    assert np.ptp(runs["b"]) > 0.5


def test_member_without_a_closed_form_suggests_runs():
    runs = get_model("gibbs").suggest(2, "max", random_state=0)
    assert (runs["a"] > 0.5).all()


@pytest.mark.parametrize("goal", ["explore", "max"])
def test_small_region_gives_all_its_runs_and_no_more(model, goal):
    bounds = {"a": [0.5], "b": (0.2, 0.2), "plies": {1, 2}, "day": [X["day"][0]]}
    assert len(model.suggest(6, goal, bounds, 0).drop_duplicates()) == 6
    with pytest.raises(InputError, match="only 6 different runs"):
        model.suggest(7, goal, bounds, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"n": 0}, "n must be"), ({"goal": "best"}, "goal must be"), ({"target": "z"}, "target must")],
)
def test_invalid_arguments_raise(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.suggest(**arguments)
