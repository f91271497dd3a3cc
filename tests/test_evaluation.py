"""Scores beside the baseline: the significance test and the coverage."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import bttkm
from bttkm.evaluation import (
    ClassificationEvaluation,
    RegressionEvaluation,
    WeightedTargets,
    evaluate_out_of_fold,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_evaluation(y, predictions, weights=None, groups=None):
    targets = WeightedTargets.from_arrays(y, weights, groups)
    return RegressionEvaluation(None, predictions, targets, targets)


def test_marginal_improvement_is_not_significant(rng):
    y = np.repeat(rng.normal(size=200), 2)
    noise = np.resize([1, -1], 400)
    evaluation = make_evaluation(y, stats.norm(y.mean() + 0.01 * y + 0.1 * noise))
    errors = evaluation.compute_errors()
    assert errors.model < errors.baseline
    assert not evaluation.is_better_than_baseline()


def test_significance_counts_groups_and_resists_one_large_improvement(rng):
    y = rng.normal(size=400)
    assert make_evaluation(y, stats.norm(y)).is_better_than_baseline()
    grouped = make_evaluation(y, stats.norm(y), groups=np.arange(400) % 3)
    assert not grouped.is_better_than_baseline()
    y[0] = 1000
    assert make_evaluation(y, stats.norm(y)).is_better_than_baseline()


def test_duplicate_rows_form_one_group(rng):
    x, y = np.tile(rng.normal(size=(2, 50)), 3)
    model = bttkm.AutoBTTKMRegressor(R_max=2, M_max=4, max_iter=3, n_jobs=1).fit(x[:, None], y)
    assert len(set(evaluate_out_of_fold(model, x[:, None], y).targets.groups)) == 50


def test_coverage_of_counts_matches_level(rng):
    mean = np.full(5000, 0.3)
    levels = np.array([0.5, 0.8, 0.95])
    evaluation = make_evaluation(rng.poisson(mean).astype(float), stats.poisson(mean))
    np.testing.assert_allclose(evaluation.compute_coverage(levels), levels, atol=0.02)


def test_coverage_is_weighted():
    weights = np.array([3.0, 1.0])
    regression = make_evaluation([0.0, 9.0], stats.norm([0, 0]), weights)
    assert regression.compute_coverage(np.array([0.5])) == [0.75]
    targets = WeightedTargets.from_arrays(["a", "b"], weights)
    model = SimpleNamespace(classes_=np.array(["a", "b"]))
    evaluation = ClassificationEvaluation(model, np.array([[0.8, 0.2]] * 2), targets, targets)
    np.testing.assert_allclose(evaluation.compute_coverage(np.array([0.4, 0.9])), [0.375, 0.875])
