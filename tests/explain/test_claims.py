"""Effects on simulated Poisson claims, whose true effects are known."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from small_models import make_regressor

REGION_EFFECTS = {"A": 0.0, "B": 0.15, "C": -0.15, "D": 0.3, "E": -0.1}
EFFECTS = {
    "age": lambda age: 0.6 * np.exp(-(age - 18) / 12),
    "bonus": lambda bonus: -0.02 * bonus,
    "region": lambda region: region.map(REGION_EFFECTS).astype(float),
    "fuel": lambda fuel: np.where(fuel == "diesel", 0.1, 0.0),
}
SEEDS = range(6)


@cache
def fit_claims(seed, row_count=1000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 85, row_count),
            "bonus": rng.integers(0, 12, row_count),
            "region": rng.choice(list(REGION_EFFECTS), row_count),
            "fuel": rng.choice(["diesel", "petrol"], row_count),
            "years": rng.uniform(0.1, 1.0, row_count),
        }
    )
    y = rng.poisson(predict_true_mean(X))
    return X, make_regressor("additive", exposure_column="years").fit(X, y)


def predict_true_mean(X):
    return X["years"] * np.exp(-1.5 + sum(effect(X[name]) for name, effect in EFFECTS.items()))


def test_table_intervals_cover_weak_effects():
    coverages = []
    for X, model in map(fit_claims, SEEDS):
        tables = dict(list(model.get_effect_table().groupby("input")))
        for name, effect in EFFECTS.items():
            table = tables[name].infer_objects()
            expected = effect(table["value"]) - effect(X[name]).mean()
            coverages.append(np.mean((table["lower"] <= expected) & (expected <= table["upper"])))
            assert (table["upper"] - table["lower"]).median() < 0.8
    assert np.mean(coverages) >= 0.9


def test_curve_bands_cover_weak_effects():
    coverages = []
    for X, model in map(fit_claims, SEEDS):
        for name, effect in EFFECTS.items():
            curve = model.effect_curve(name)
            factors = np.exp(effect(X[name]))
            base = np.mean(predict_true_mean(X) / factors)
            expected = base * (np.exp(effect(curve["value"])) - factors.mean())
            coverages.append(np.mean((curve["lower"] <= expected) & (expected <= curve["upper"])))
    assert np.mean(coverages) >= 0.9


def test_exposure_effect_is_its_logarithm():
    X, model = fit_claims(0)
    table = model.get_effect_table().query("input == 'years'")
    for column in ("effect", "lower", "upper"):
        assert_allclose(table[column], np.log(table["value"].astype(float)))
    expected = np.log(X["years"][:3]) - np.log(X["years"][:20]).mean()
    assert_allclose(model.explain(X[:3], X[:20]).values[:, -1], expected)
