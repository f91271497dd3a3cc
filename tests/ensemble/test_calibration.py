"""Predictive intervals cover at their nominal level."""

import numpy as np
import pandas as pd
import pytest
from small_models import compute_coverage, evaluate_true_function, make_dataset, make_regressor


def test_intervals_follow_heteroscedastic_noise():
    X, _ = make_dataset(4000)
    noise_std = 0.05 + 0.25 * (X[:, 2] + 1)
    y = evaluate_true_function(X) + noise_std * np.random.RandomState(1).standard_normal(4000)
    distribution = make_regressor(R_max=2, M_max=8).fit(X[:1000], y[:1000]).predict_dist(X[1000:])
    assert 0.93 < compute_coverage(distribution, y[1000:]) < 0.97
    assert np.median(np.abs(distribution.std() / noise_std[1000:] - 1)) < 0.15


def test_pure_noise_is_not_fitted():
    X, _ = make_dataset()
    noise = np.random.RandomState(2).standard_normal(len(X))
    model = make_regressor(R_max=3, M_max=8).fit(X, noise)
    assert model.predict(make_dataset(seed=1)[0]).std() < 0.25
    assert np.mean((model.oof_dist_.mean() - noise[model.oof_rows_]) ** 2) > 0.95 * noise.var()


@pytest.mark.parametrize(("row_count", "shift"), [(20, 0), (20, 10)])
def test_intervals_cover_on_average_with_few_rows(row_count, shift):
    """The mean coverage of 16 tables has a standard error of about 0.012."""
    coverages = []
    for seed in range(16):
        rng = np.random.RandomState(seed)
        X = rng.uniform(-1, 1, (row_count + 500, 3))
        y = shift + 2 * X[:, 0] - X[:, 1] + 0.5 * rng.randn(len(X))
        model = make_regressor().fit(X[:row_count], y[:row_count])
        coverages.append(compute_coverage(model.predict_dist(X[row_count:]), y[row_count:]))
    assert 0.93 < np.mean(coverages) < 0.985


@pytest.mark.parametrize("member_types", [(), ("additive",), ("kernel",)], ids=str)
def test_intervals_cover_unseen_and_rare_levels(member_types):
    rng = np.random.RandomState(0)
    town_indices = np.r_[np.arange(1000) % 40, 40 + np.arange(200)]
    X = pd.DataFrame({"town": pd.Categorical(town_indices), "x": rng.rand(1200)})
    y = rng.randn(240)[town_indices] + X["x"] + 0.1 * rng.randn(1200)
    model = make_regressor(*member_types).fit(X[:1000], y[:1000])
    assert model.predict(X[:50], return_std=True)[1].mean() < 0.15
    assert compute_coverage(model.predict_dist(X[1000:]), y[1000:]) > 0.85


def test_intervals_of_nearly_noise_free_table_are_not_too_wide():
    X, _ = make_dataset(2400)
    y = np.sin(2 * X[:, 0] * X[:, 1]) + X[:, 2] + 0.005 * np.random.RandomState(1).randn(2400)
    distribution = make_regressor().fit(X[:400], y[:400]).predict_dist(X[400:])
    assert 0.9 < compute_coverage(distribution, y[400:]) < 0.99
