"""A typo in the target is dropped. Valid extreme values are kept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from small_models import make_regressor

from bttkm.data.dataset import Dataset
from bttkm.ensemble.outliers import OutlierWarning, find_outliers
from bttkm.scores import compute_rmse

pytestmark = pytest.mark.filterwarnings("error::bttkm.ensemble.outliers.OutlierWarning")

VALID_TARGETS = {
    "lognormal": lambda rng, count: rng.lognormal(0, 2, count),
    "pareto": lambda rng, count: 1 + rng.pareto(1.2, count),
    "student": lambda rng, count: rng.standard_t(2, count),
    "zero-inflated": lambda rng, count: rng.lognormal(7, 1.5, count) * (rng.rand(count) < 0.1),
    "overdispersed counts": lambda rng, count: rng.poisson(rng.lognormal(0, 2, count)),
    "rare counts": lambda rng, count: rng.poisson(0.02, count),
    "ratings": lambda rng, count: rng.choice([1, 4, 5], count, p=[0.005, 0.095, 0.9]),
    "censored": lambda rng, count: np.minimum(rng.lognormal(0, 2, count), 500),
}


@pytest.fixture
def rng():
    return np.random.RandomState(0)


def find_outlier_indices(targets, inputs=None):
    if inputs is None:
        inputs = np.random.RandomState(99).rand(len(targets), 2)
    column_types = ["number"] * inputs.shape[1]
    dataset = Dataset(inputs, column_types, targets.astype(float), np.ones(len(targets)))
    return np.flatnonzero(find_outliers(dataset)).tolist()


def make_prices(rng, row_count):
    X = rng.uniform([40, 0], [200, 50], (row_count, 2))
    return X, np.round(50_000 + X @ [2500, -800] + 20_000 * rng.randn(row_count))


@pytest.mark.parametrize("factor", [100, 1000, -100])
def test_mistyped_price_is_dropped_with_warning(rng, factor):
    X, y = make_prices(rng, 1300)
    y[7] *= factor
    with pytest.warns(OutlierWarning, match=r'\[7\].*outliers="keep"'):
        model = make_regressor().fit(X[:300], y[:300])
    assert model.wild_rows_.tolist() == [7]
    assert 7 not in model.oof_rows_
    assert compute_rmse(y[300:], model.predict(X[300:])) < 21_000


def test_outlier_indices_refer_to_training_table(rng):
    X, y = make_prices(rng, 300)
    y[100] *= 100
    with pytest.warns(OutlierWarning):
        model = make_regressor("additive").fit(X, y, sample_weight=np.arange(300) >= 50)
    assert model.wild_rows_.tolist() == [100]


def test_keep_option_drops_no_row(rng):
    X, y = make_prices(rng, 300)
    y[7] *= 100
    model = make_regressor(outliers="keep").fit(X, y)
    assert not len(model.wild_rows_)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)


@pytest.mark.parametrize("typos", [[-999, 9999], [1e3, 1e6, 1e9], [500, 500, 500]], ids=str)
def test_finds_up_to_three_typos(rng, typos):
    y = rng.randn(300)
    y[: len(typos)] = typos
    assert find_outlier_indices(y) == list(range(len(typos)))


@pytest.mark.parametrize("extremes", [[500] * 4, [500, 510, 520, 530, 540], [25]], ids=str)
def test_keeps_extremes_that_are_many_or_near(rng, extremes):
    y = rng.randn(300)
    y[: len(extremes)] = extremes
    assert find_outlier_indices(y) == []


@pytest.mark.parametrize("name", list(VALID_TARGETS))
@pytest.mark.parametrize("row_count", [100, 2000])
def test_keeps_heavy_tails_and_discrete_targets(rng, name, row_count):
    """A heavy tail can imitate a typo, so about 1 % of the Pareto tables lose a row."""
    tables = [VALID_TARGETS[name](rng, row_count) for _ in range(400)]
    assert np.mean([bool(find_outlier_indices(targets)) for targets in tables]) <= 0.02


def test_keeps_isolated_large_count(rng):
    y = rng.poisson(2, 500)
    y[0] = 400
    assert find_outlier_indices(y) == []


def test_keeps_extreme_target_of_extreme_input(rng):
    population = np.r_[4e6, rng.uniform(1e3, 5e4, 199)]
    y = population * rng.lognormal(0, 0.1, 200)
    assert find_outlier_indices(y, population[:, None]) == []


@pytest.mark.parametrize("level_row_count", [2, 6])
def test_keeps_extreme_targets_of_rare_level(rng, level_row_count):
    building_types = np.resize(["flat", "house", "villa"], 300).astype(object)
    building_types[:level_row_count] = "palace"
    X = pd.DataFrame({"x": rng.rand(300), "building_type": building_types})
    y = (100 + 50 * X["x"] + 5 * rng.randn(300)) * np.where(building_types == "palace", 50, 1)
    model = make_regressor().fit(X, y)
    assert not len(model.wild_rows_)
    assert_allclose(model.predict(X[:level_row_count]), y[:level_row_count], rtol=0.2)


def test_rare_counts_keep_their_total(rng):
    X = rng.randn(5000, 3)
    y = rng.poisson(0.1, 5000)
    model = make_regressor().fit(X, y)
    assert not len(model.wild_rows_)
    assert model.predict(rng.randn(5000, 3)).sum() == pytest.approx(y.sum(), rel=0.03)


def test_rare_large_claims_keep_their_total(rng):
    X = rng.randn(3000, 3)
    y = np.where(rng.rand(3000) < 0.01, 200_000, 1000) * rng.lognormal(0, 0.2, 3000)
    model = make_regressor().fit(X, y)
    assert not len(model.wild_rows_)
    assert model.predict(rng.randn(10_000, 3)).mean() == pytest.approx(y.mean(), rel=0.03)


def test_learns_large_effect_in_small_region(rng):
    X = rng.rand(3000, 3)
    y = X[:, 2] + 50 * (X[:, :2] > 0.9).all(axis=1) + 0.3 * rng.randn(3000)
    model = make_regressor().fit(X, y)
    assert not len(model.wild_rows_)
    inside, outside = model.predict([[0.96, 0.96, 0.5], [0.5, 0.5, 0.5]])
    assert inside == pytest.approx(50.5, abs=10)
    assert outside == pytest.approx(0.5, abs=0.5)


def test_keeps_rare_negative_targets(rng):
    night_temperatures = np.r_[-6.0, -5.0, rng.uniform(0, 20, 298)]
    y = np.round(night_temperatures + 4 + 0.5 * rng.randn(300), 1)
    model = make_regressor().fit(night_temperatures[:, None], y)
    assert not len(model.wild_rows_)
    assert model.predict([[-6.0]])[0] < 0
