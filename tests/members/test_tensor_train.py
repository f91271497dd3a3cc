"""Tensor trains as members of an ensemble."""

import numpy as np
import pandas as pd
import pytest
from small_models import make_regressor

from bttkm.experiments.studies.synthetic import make_smooth_table
from bttkm.members.network.ordering import order_inputs
from bttkm.scores import compute_rmse


@pytest.mark.parametrize("seed", range(3))
def test_fit_is_stable_with_weights_of_millions_of_rows(seed):
    X, y = make_smooth_table(4000, 4, seed)
    model = make_regressor("tensor_train", n_members=2, weights="counts", random_state=seed)
    model.fit(X[500:], y[500:], sample_weight=1e4)
    assert np.median(np.abs(model.predict(X[:500]) - y[:500])) < 0.3  # the noise std is 0.2


def test_final_fit_includes_validation_rows():
    """If each train knew only its fold's rows, their mean would keep half the oof error."""
    rng = np.random.RandomState(0)
    X = rng.uniform(-1, 1, (1300, 3))
    y = np.sin(3 * X[:, 0] * X[:, 1]) + np.cos(3 * X[:, 1] * X[:, 2]) + 0.1 * rng.randn(1300)
    model = make_regressor("tensor_train", n_members=2).fit(X[:200], y[:200])
    oof_error = compute_rmse(y[model.oof_rows_], model.oof_dist_.mean())
    assert compute_rmse(y[:200], model.predict(X[:200])) < 0.45 * oof_error


def test_fits_noise_free_table_too_large_for_exact_solve():
    X = np.random.RandomState(0).uniform(-np.pi, np.pi, (3100, 3))
    y = np.sin(X[:, 0]) + 7 * np.sin(X[:, 1]) ** 2 + 0.1 * X[:, 2] ** 4 * np.sin(X[:, 0])
    model = make_regressor().fit(X[:2100], y[:2100])
    mean, std = model.predict(X[2100:], return_std=True)
    assert compute_rmse(y[2100:], mean) < 0.003 * y.std()
    assert std.mean() < 0.003 * y.std()


def test_order_places_interacting_inputs_adjacent():
    interactions = np.eye(12, k=6) + np.eye(12, k=-6)
    for rng in (None, np.random.RandomState(0)):
        positions = np.argsort(order_inputs(interactions, rng))
        assert (np.abs(positions[:6] - positions[6:]) == 1).all()


def test_learns_sum_of_six_products():
    rng = np.random.RandomState(0)
    X = rng.uniform(-1, 1, (3000, 12))
    y = (X[:, :6] * X[:, 6:]).sum(axis=1) + 0.05 * rng.randn(3000)
    model = make_regressor().fit(X[:2000], y[:2000])
    assert compute_rmse(y[2000:], model.predict(X[2000:])) <= 0.10


def test_learns_random_slopes_of_1500_shops():
    rng = np.random.RandomState(0)
    shops = rng.randint(1500, size=18_000)
    X = pd.DataFrame({"shop": pd.Categorical(shops), "x": rng.uniform(-1, 1, 18_000)})
    intercepts, slopes = rng.randn(2, 1500)
    y = intercepts[shops] + slopes[shops] * X["x"] + 0.3 * rng.randn(18_000)
    model = make_regressor().fit(X[:15_000], y[:15_000])
    assert compute_rmse(y[15_000:], model.predict(X[15_000:])) <= 0.40
