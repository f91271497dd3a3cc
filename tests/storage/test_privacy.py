"""A file that is saved with the defaults holds no training row, target or identifier."""

import json
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import ESTIMATOR_NAMES, collect_predictions, make_estimator
from sklearn.base import is_classifier

import bttkm
from bttkm.features.averaging import average_rows

TABLE_ESTIMATORS = [name for name in ESTIMATOR_NAMES if name != "BayesianALS"]
NUMERIC_COLUMNS = ["age", "income", "dose"]
MAX_CELLS_PER_COLUMN = 5  # its minimum, maximum, median, and 1st and 99th percentiles


class Case(NamedTuple):
    model: Any
    X: pd.DataFrame
    y: np.ndarray


def make_table(table_name):
    row_count = {"tiny": 12, "noise-free": 60, "noisy": 300, "amounts": 300}[table_name]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (row_count, 3)), columns=NUMERIC_COLUMNS)
    y = (np.sin(2 * X["age"]) * X["income"] + X["dose"]).to_numpy()
    if table_name == "amounts":
        return X, 0.01 * np.exp(2 * y) * rng.gamma(20, size=row_count)
    if table_name == "noisy":
        X["town"] = rng.choice(["Delft", "Gouda", "Leiden"], row_count)
        X["email"] = [f"person{index}@example.org" for index in range(row_count)]
        X.loc[::9, "dose"] = np.nan
    return X, y if table_name == "noise-free" else y + 0.3 * rng.normal(size=row_count)


@cache
def fit_case(estimator_name, table_name):
    X, y = make_table(table_name)
    model = make_estimator(estimator_name, R_max=4, M_max=10, max_iter=6)
    return Case(model.fit(X, y > np.median(y) if is_classifier(model) else y), X, y)


def read_contents(path):
    """Return every number in the file's arrays and header, and the header's text."""
    with np.load(path) as archive:
        arrays = dict(archive)
    text = arrays.pop("bttkm_model").tobytes().decode()
    header_numbers = []
    json.loads(text, parse_float=lambda number: header_numbers.append(float(number)))
    numbers = [array for array in arrays.values() if array.dtype.kind == "f"]
    return np.concatenate([header_numbers, *numbers]), text


def find_stored(values, numbers):
    """Return whether each of ``values`` is among ``numbers``, to within rounding."""
    numbers = np.sort(numbers[np.isfinite(numbers)])
    tolerances = 1e-12 * np.abs(values)
    first_indices = np.searchsorted(numbers, values - tolerances)
    return np.searchsorted(numbers, values + tolerances) > first_indices


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.mark.parametrize("table_name", ["tiny", "noise-free", "noisy", "amounts"])
@pytest.mark.parametrize("estimator_name", TABLE_ESTIMATORS)
def test_default_file_has_no_row_target_or_identifier(path, estimator_name, table_name):
    model, X, y = fit_case(estimator_name, table_name)
    model.save(path)
    numbers, text = read_contents(path)
    assert "@" not in text
    assert not find_stored(y, numbers).any()
    if not is_classifier(model):
        assert not find_stored(model.model_.link.scale_targets(y), numbers).any()
    is_stored = find_stored(X[NUMERIC_COLUMNS].to_numpy(), numbers)
    assert is_stored.sum(axis=0).max() <= MAX_CELLS_PER_COLUMN
    if table_name != "tiny":  # in 12 rows, one may have an extreme in every column
        assert not is_stored.all(axis=1).any()
    loaded = bttkm.load(path)
    assert_array_equal(collect_predictions(loaded, X), collect_predictions(model, X))


@pytest.mark.parametrize("table_name", ["noise-free", "noisy"])
def test_kernel_member_has_no_row(path, table_name):
    X, y = make_table(table_name)
    X = X[NUMERIC_COLUMNS].dropna()
    model = make_estimator("AutoBTTKMRegressor", member_types=["kernel"]).fit(X, y[X.index])
    model.save(path)
    numbers, _ = read_contents(path)
    assert not find_stored(y, numbers).any()
    assert find_stored(X.to_numpy(), numbers).sum(axis=0).max() <= MAX_CELLS_PER_COLUMN
    kernel_model = bttkm.load(path).model_.function.members[0].model
    standardized = kernel_model.covariance.embedding.standardize_table(X.to_numpy())
    differences = standardized[:, None] - kernel_model.inducing_points
    assert np.abs(differences).max(axis=2).min() > 1e-4


@pytest.mark.parametrize("has_missing", [False, True])
def test_tensor_model_has_no_entry(path, has_missing):
    tensor = np.random.default_rng(0).normal(size=(4, 5, 4))
    if has_missing:
        tensor.flat[::7] = np.nan
    bttkm.BayesianALS(2).fit(tensor).save(path)
    numbers, _ = read_contents(path)
    assert not find_stored(np.abs(tensor[~np.isnan(tensor)]), np.abs(numbers)).any()


def test_log_link_does_not_reveal_extreme_targets():
    model, _, y = fit_case("AutoBTTKMRegressor", "amounts")
    link = model.model_.link
    assert link.scale_name == "log"
    assert link.scale * np.exp(link.linear_threshold) / 1.5 != pytest.approx(y.max(), rel=1e-3)
    assert 10 * model.model_.noise.min_mean != pytest.approx(y.min(), rel=1e-3)


def test_option_stores_cells_and_noise_free_targets(path):
    model, X, y = fit_case("AutoBTTKMRegressor", "noise-free")
    model.save(path, include_training_data=True)
    numbers, _ = read_contents(path)
    assert find_stored(X.to_numpy(), numbers).all()
    assert find_stored(y, numbers).all()
    expected = model.suggest(2, "max", random_state=0)
    pd.testing.assert_frame_equal(bttkm.load(path).suggest(2, "max", random_state=0), expected)


@pytest.mark.parametrize(
    ("estimator_name", "attribute"),
    [
        ("AutoBTTKMRegressor", "oof_dist_"),
        ("AutoBTTKMRegressor", "oof_rows_"),
        ("AutoBTTKMRegressor", "wild_rows_"),
        ("AutoBTTKMClassifier", "oof_proba_"),
    ],
)
def test_row_attributes_need_the_option(path, estimator_name, attribute):
    model = fit_case(estimator_name, "noisy").model
    model.save(path)
    with pytest.raises(AttributeError, match="include_training_data=True"):
        getattr(bttkm.load(path), attribute)
    model.save(path, include_training_data=True)
    assert hasattr(bttkm.load(path), attribute)


@pytest.mark.parametrize("table_name", ["tiny", "noise-free", "noisy"])
def test_explanations_are_unchanged_by_loading(path, table_name):
    model, X, _ = fit_case("AutoBTTKMRegressor", table_name)
    model.save(path)
    loaded = bttkm.load(path)
    pd.testing.assert_frame_equal(loaded.sensitivity(), model.sensitivity())
    pd.testing.assert_frame_equal(loaded.effect_curve("age"), model.effect_curve("age"))
    assert_array_equal(loaded.explain(X[:2]).values, model.explain(X[:2]).values)


def test_loaded_interpolant_suggests_new_points(path):
    model, _, y = fit_case("AutoBTTKMRegressor", "noise-free")
    assert model.model_.function.members[0].interpolates
    model.save(path)
    loaded = bttkm.load(path)
    assert loaded.predict(loaded.suggest(1, "max", random_state=0))[0] > y.max()
    points = loaded.suggest(8, random_state=0).to_numpy()
    assert len(np.unique(points, axis=0)) == 8
    assert np.ptp(points, axis=0).min() > 1.0


def test_inducing_points_are_not_near_copies_of_training_rows():
    X = make_table("noise-free")[0].to_numpy()
    points = average_rows(X, np.full(len(X), 1 / len(X)), ["number"] * 3, len(X)).rows
    to_points = np.linalg.norm(X[:, None] - points, axis=2).min(axis=1)
    to_other_rows = np.sort(np.linalg.norm(X[:, None] - X, axis=2), axis=1)[:, 1]
    assert_allclose(np.median(to_points), np.median(to_other_rows), rtol=0.3)
