"""Inferring a target's type and limits, on data that has limits and on data that only seems to."""

import numpy as np
import pytest
from small_models import make_regressor

from bttkm.data.dataset import Dataset
from bttkm.families.target_types import fit_support, infer_target_type


def infer_limits(targets, inputs=None):
    if inputs is None:
        inputs = np.random.RandomState(99).rand(len(targets), 1)
    dataset = Dataset(inputs, ["number"], targets.astype(float), np.ones(len(targets)))
    support = fit_support(dataset, infer_target_type(dataset.targets))
    return support.low, support.high


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (np.linspace(-1, 1, 50), "real"),
        (np.arange(50) % 5 - 2, "real"),
        (np.linspace(0, 1, 50), "positive"),
        (np.arange(50) * 1000, "positive"),
        (np.arange(50) % 5, "count"),
    ],
)
def test_infers_target_type(targets, expected):
    assert infer_target_type(targets.astype(float)) == expected


@pytest.mark.parametrize(("mean", "row_count"), [(0.1, 120), (0.3, 60), (1.2, 120), (0.1, 3000)])
def test_largest_count_is_not_a_limit(mean, row_count):
    for seed in range(30):
        counts = np.random.RandomState(seed).poisson(mean, row_count)
        assert infer_limits(counts)[1] == np.inf or counts.max() <= 1


@pytest.mark.parametrize(("mean", "largest"), [(1.4, 4), (0.7, 3), (2.8, 6)])
def test_count_has_probability_beyond_training_maximum(mean, largest):
    """The Poisson probability of exceeding ``largest`` is between 0.006 and 0.025."""
    rng = np.random.RandomState(0)
    samples = rng.poisson(mean, (200, 120))
    y = samples[samples.max(axis=1) == largest][0]
    X = rng.rand(120, 2)
    assert 0.002 < make_regressor().fit(X, y).predict_dist(X).sf(largest).mean() < 0.05


@pytest.mark.parametrize(
    "probabilities", [[0.2] * 5, [0.1, 0.05, 0.1, 0.25, 0.5], [0.1, 0.2, 0.3, 0.25, 0.15]], ids=str
)
def test_rating_scale_ends_are_limits(probabilities):
    ratings = np.random.RandomState(0).choice([1, 2, 3, 4, 5], 600, p=probabilities)
    assert infer_limits(ratings) == (1, 5)


def test_censored_values_are_limits():
    values = np.random.RandomState(0).randn(400)
    assert infer_limits(np.clip(values, -1.5, 1.0)) == (-1.5, 1.0)
    assert infer_limits(np.minimum(np.exp(values), 4.0)) == (0.0, 4.0)
    assert infer_limits(values) == (-np.inf, np.inf)


def test_end_of_input_grid_is_not_a_limit():
    x = np.tile(np.arange(-5.0, 6.0), 40)
    assert infer_limits(3 * x, x[:, None]) == (-np.inf, np.inf)


def test_predictions_respect_censoring_limit():
    rng = np.random.RandomState(0)
    X = rng.rand(500, 2)
    y = np.minimum(30 + 30 * X[:, 0] + 3 * rng.randn(500), 50)
    distribution = make_regressor().fit(X, y).predict_dist([[0.2, 0.5], [0.95, 0.5], [2.0, 0.5]])
    assert distribution.ppf(1 - 1e-6).max() == 50
    assert distribution.mean() == pytest.approx([36, 50, 50], abs=1)
