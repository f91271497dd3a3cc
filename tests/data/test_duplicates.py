"""Copied rows are merged. Repeated trials and the equal rows of a coarse table are not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import make_classifier, make_regressor

from bttkm.data.dataset import Dataset
from bttkm.data.duplicates import find_duplicate_rows, prepare_rows

X = np.random.RandomState(0).uniform(-1, 1, (200, 3))
PROBABILITIES = np.linspace(0.07, 0.93, 10)


def count_distinct_rows(inputs, targets):
    return len(np.unique(find_duplicate_rows(inputs, targets)))


def make_trials(probabilities, trial_counts, seed=0):
    """Return random settings of six inputs, and the rows and outcomes of their binary trials."""
    rng = np.random.RandomState(seed)
    settings = rng.rand(len(probabilities), 6)
    setting_indices = rng.permutation(np.arange(len(settings)).repeat(trial_counts))
    outcomes = rng.rand(len(setting_indices)) < probabilities[setting_indices]
    return settings, setting_indices, outcomes


def test_finds_single_copied_row():
    inputs = np.vstack([X, X[:1]])
    assert find_duplicate_rows(inputs, inputs[:, 0]).tolist() == [*range(200), 0]


def test_finds_copies_with_missing_values_and_labels():
    inputs = np.tile(np.where(X > 0.8, np.nan, X), (2, 1))
    assert count_distinct_rows(inputs, np.resize(["a", "b"], 400)) == 200


def test_keeps_equal_rows_of_coarse_table():
    assert count_distinct_rows(np.round(2 * X), np.zeros(200)) == 200


@pytest.mark.parametrize("has_noise", [False, True])
def test_merges_replicated_coarse_table(has_noise):
    targets = np.random.RandomState(1).randint(2, size=200) if has_noise else np.zeros(200)
    assert count_distinct_rows(np.tile(np.round(2 * X), (3, 1)), np.tile(targets, 3)) == 200


def test_merges_replicated_table_of_repeated_trials():
    settings, setting_indices, outcomes = make_trials(np.linspace(0.2, 0.8, 40), 15)
    inputs = np.tile(settings[setting_indices], (3, 1))
    assert count_distinct_rows(inputs, np.tile(outcomes, 3)) == len(outcomes)


@pytest.mark.parametrize(
    ("probabilities", "trial_counts"),
    [
        (PROBABILITIES, 200),
        (PROBABILITIES, np.arange(5, 55, 5)),
        (np.r_[np.zeros(9), 0.5], 50),
        (np.linspace(0.1, 0.9, 100), 2),
        (np.linspace(0.1, 0.9, 100), 3),
    ],
    ids=["many trials", "unequal trials", "one uncertain setting", "pairs", "triples"],
)
def test_keeps_repeated_trials(probabilities, trial_counts):
    settings, setting_indices, outcomes = make_trials(probabilities, trial_counts)
    assert count_distinct_rows(settings[setting_indices], outcomes) == len(outcomes)


@pytest.mark.parametrize("estimator_type", ["classifier", "regressor"])
def test_repeated_trials_give_observed_frequencies(estimator_type):
    settings, setting_indices, outcomes = make_trials(PROBABILITIES, 200)
    if estimator_type == "classifier":
        model = make_classifier().fit(settings[setting_indices], outcomes)
        predicted = model.predict_proba(settings)[:, 1]
    else:
        predicted = make_regressor().fit(settings[setting_indices], outcomes).predict(settings)
    frequencies = np.bincount(setting_indices, outcomes) / 200
    standard_errors = np.sqrt(PROBABILITIES * (1 - PROBABILITIES) / 200)
    assert np.abs((predicted - frequencies) / standard_errors).max() < 2


def test_mapping_links_copies_and_omits_zero_weight_rows():
    inputs = np.vstack([X, X[5:6]])
    weights = np.r_[0.0, np.ones(200)]
    dataset = Dataset(inputs, ["number"] * 3, inputs[:, 0], weights)
    merged, mapping = prepare_rows(dataset, relative_weights=True, merge_duplicates=True)
    assert_array_equal(merged.inputs, X[1:])
    assert_allclose(merged.weights.sum(), 199)
    assert_allclose(merged.weights[4], 2 * merged.weights[0])
    input_indices, subset_indices = mapping.map_to_input_indices(np.array([4, 0]))
    assert input_indices.tolist() == [1, 5, 200]
    assert subset_indices.tolist() == [1, 0, 0]


def test_frequency_weights_are_not_merged_or_rescaled():
    inputs = np.tile(X, (2, 1))
    dataset = Dataset(inputs, ["number"] * 3, inputs[:, 0], np.full(400, 3.0))
    prepared, _ = prepare_rows(dataset, relative_weights=False, merge_duplicates=True)
    assert_array_equal(prepared.weights, dataset.weights)
