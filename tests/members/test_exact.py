"""A small noise-free table is interpolated, whatever the types of its inputs."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from small_models import compute_coverage, get_members, make_regressor

from bttkm.experiments.studies.functions import FUNCTIONS
from bttkm.members.exact.model import ExactTensorTrain
from bttkm.scores import compute_rmse

UNIT_CUBE = np.random.RandomState(0).rand(1150, 3)
UNIT_SQUARE = UNIT_CUBE[:, :2]


def fit_and_score(X, y, row_count=150, **parameters):
    """Return the model of the first ``row_count`` rows, and its relative RMSE on the others."""
    model = make_regressor(**parameters).fit(X[:row_count], y[:row_count])
    return model, compute_rmse(y[row_count:], model.predict(X[row_count:])) / y.std()


def test_interpolates_branin_function_to_five_digits():
    X = FUNCTIONS["branin"].from_unit_cube(UNIT_SQUARE)
    assert fit_and_score(X, FUNCTIONS["branin"](X))[1] < 1e-5


def test_interpolates_local_peaks_with_covering_intervals():
    squared_distances = np.square(UNIT_SQUARE[:, None] - [[0.3, 0.4], [0.7, 0.8]]).sum(axis=2)
    y = np.exp(-30 * squared_distances).sum(axis=1) - 0.1
    model, error = fit_and_score(UNIT_SQUARE, y)
    assert error < 0.01
    distribution = model.predict_dist(UNIT_SQUARE[150:])
    assert distribution.std().max() < 100 * error * y.std()
    assert compute_coverage(distribution, y[150:]) > 0.9


def test_interpolant_selects_link():
    y = (1 + UNIT_CUBE @ [0.6, 0.4, 0.3]) ** -6.0
    model, error = fit_and_score(UNIT_CUBE, y, row_count=60, n_members=2)
    assert model.model_.scale_name == "log"
    assert error < 1e-3


@pytest.mark.filterwarnings("error")
def test_zero_target_is_not_interpolated_on_log_scale():
    y = np.exp(4 * UNIT_CUBE[:, 0] * UNIT_CUBE[:, 1])
    y[np.argmin(y[:150])] = 0.0
    assert fit_and_score(UNIT_CUBE, y, n_members=2)[1] < 0.1


def test_interpolates_and_explains_categories_dates_and_missing_values():
    rng = np.random.RandomState(1)
    X = pd.DataFrame(UNIT_SQUARE.copy(), columns=["a", "b"])
    X["alloy"] = rng.choice(list("pqr"), 1150)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(0, 20, 1150), "D")
    X.loc[::9, "b"] = np.nan
    y = np.sin(3 * X["a"] + X["alloy"].map({"p": 0, "q": 1, "r": 2})) * X["b"].fillna(0.5)
    model, error = fit_and_score(X, y.to_numpy(), n_members=3)
    assert error < 0.01

    levels = {"a": [0.2, 0.7], "b": [0.1, 0.8], "alloy": list("pq"), "day": list(X["day"][:2])}
    indices = model.sensitivity({name: set(values) for name, values in levels.items()})
    assert_allclose(
        indices["first"], brute_force.compute_sobol_indices(model.predict, levels)[0], atol=1e-3
    )
    explanation = model.explain(X[:2])
    assert_allclose(explanation.base + explanation.values.sum(axis=1), model.predict(X[:2]))
    assert 0 < explanation.std.max() < 0.1

    _, known_std = model.predict(X[200:220].assign(alloy="p"), return_std=True)
    _, unseen_std = model.predict(X[200:220].assign(alloy="z"), return_std=True)
    assert np.median(unseen_std) > 10 * np.median(known_std)


@pytest.mark.parametrize("noise_std", [0.1, 0.5])
def test_noisy_table_gets_no_interpolant(noise_std):
    y = UNIT_CUBE @ [3.0, 2.0, 1.0] + noise_std * np.random.RandomState(2).randn(1150)
    assert not get_members(fit_and_score(UNIT_CUBE, y)[0], ExactTensorTrain)
