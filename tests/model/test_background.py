"""The background follows the training distribution, and contains no training row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bttkm.data.dataset import Dataset
from bttkm.features.calendar import DAY
from bttkm.model.background import fit_background

RNG = np.random.RandomState(0)
X = RNG.randn(400, 1) + 0.7 * RNG.randn(400, 6)


def make_background(inputs, column_types=None, weights=None, is_noise_free=False):
    weights = np.ones(len(inputs)) if weights is None else weights
    column_types = column_types or ["number"] * inputs.shape[1]
    dataset = Dataset(inputs, column_types, np.arange(float(len(inputs))), weights)
    return fit_background(dataset, [], is_noise_free)


def count_common_rows(first, second):
    return len(set(map(tuple, np.nan_to_num(first))) & set(map(tuple, np.nan_to_num(second))))


def test_keeps_quantiles_correlations_and_missing_fraction():
    inputs = X.copy()
    inputs[::10, 5] = np.nan
    background = make_background(inputs)
    levels = [0.1, 0.5, 0.9]
    expected = np.nanquantile(inputs, levels, axis=0)
    assert_allclose(np.nanquantile(background.rows, levels, axis=0), expected, atol=0.12)
    assert_allclose(np.corrcoef(background.rows[:, :5].T), np.corrcoef(X[:, :5].T), atol=0.12)
    assert background.weights @ np.isnan(background.rows[:, 5]) == pytest.approx(0.1, abs=0.01)
    marginal = background.get_marginal(5)
    assert marginal.weights[np.isnan(marginal.values)] == pytest.approx([0.1])


def test_keeps_nonlinear_dependence():
    angles = RNG.uniform(0, 2 * np.pi, 1000)
    background = make_background(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert np.abs(np.hypot(*background.rows.T) - 1).mean() < 0.03


def test_respects_weights():
    weights = np.where(X[:, 0] > 0, 9.0, 1.0)
    background = make_background(X, weights=weights)
    expected = np.average(X, axis=0, weights=weights)
    assert_allclose(background.weights @ background.rows, expected, atol=0.05)


@pytest.mark.parametrize("row_count", [3, 5, 9, 20, 400])
def test_contains_no_cell_of_a_continuous_input(row_count):
    background = make_background(X[:row_count])
    assert not np.isin(background.rows, X).any()
    for marginal in background.marginals:
        assert not np.isin(marginal.values, X).any()
        assert np.ptp(marginal.values) > 0


def test_contains_no_cell_of_repeated_measurements():
    background = make_background(X[:50].repeat(6, axis=0))
    assert not np.isin(background.rows, X).any()


def test_keeps_levels_whole_numbers_and_whole_days():
    levels = RNG.choice(50, 400)
    indicator = np.arange(400) < 3
    days = DAY * RNG.randint(19_000, 21_000, 400)
    inputs = np.column_stack([levels, indicator, RNG.randint(10**6, size=400), days])
    background = make_background(inputs, ["category", "number", "number", "date"])
    assert_array_equal(background.get_marginal(0).values, np.unique(levels))
    assert_allclose(background.get_marginal(1).weights, [397 / 400, 3 / 400])
    assert not (background.rows % [1, 1, 1, DAY]).any()


@pytest.mark.parametrize("column_type", ["category", "number"])
def test_discrete_rows_are_no_training_rows(column_type):
    inputs = RNG.randint(3, size=(200, 7)).astype(float)
    assert count_common_rows(make_background(inputs, [column_type] * 7).rows, inputs) == 0


def test_training_sample_has_rows_and_targets_only_if_noise_free():
    design = make_background(X, is_noise_free=True).design
    assert_array_equal(design.rows, X)
    assert_array_equal(design.targets, np.arange(400))
    background = make_background(X)
    assert background.design is None
    assert_array_equal(np.sort(background.training_sample.rows, axis=0), np.sort(X, axis=0))
    assert count_common_rows(background.training_sample.rows, X) <= 1
