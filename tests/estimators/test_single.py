from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import check_estimator
from small_models import (
    evaluate_true_function,
    fit_estimator,
    has_learned,
    make_dataset,
    make_estimator,
    predict_moments,
)

from bttkm import BTTKMClassifier, BTTKMRegressor
from bttkm.data.benchmarks import load_benchmark
from bttkm.members.network.trainer import FULL_TABLE_SWEEPS

X, y = make_dataset(300)
X_TEST = 0.9 * make_dataset(100, seed=1)[0]
THESIS = {"basis": "power", "prior": "zero", "noise": "held", "ard": "plain"}


@pytest.mark.parametrize(
    "name", ["BTTKMRegressor", "BTNRegressor", "BTTKMClassifier", "BTNClassifier"]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks_pass(name):
    reason = (
        "the default sizes, pruning and an input's percentile range count rows, not their weights"
    )
    declared = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(make_estimator(name, M_max=4, max_iter=4), expected_failed_checks=declared)


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor", "BTTKMClassifier"])
def test_count_weights_equal_repeated_rows(name):
    counts = np.resize([0, 1, 3], len(X))
    weighted = fit_estimator(name, X, y, counts, prune=False, weights="counts")
    repeated = fit_estimator(
        name, X.repeat(counts, axis=0), y.repeat(counts), prune=False, weights="counts"
    )
    inside = 0.9 * X_TEST
    assert_allclose(predict_moments(weighted, inside), predict_moments(repeated, inside), atol=1e-6)


@pytest.mark.parametrize("settings", [{}, THESIS, {"prior": "zero"}, {"basis": "power"}])
@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor"])
def test_fits_single_input_rank_one_and_constant_column(name, settings):
    noise = y - evaluate_true_function(X)
    single_input = fit_estimator(name, X[:, :1], X[:, 0] + noise, **settings)
    assert has_learned(single_input, X_TEST[:, :1], X_TEST[:, 0])
    padded = np.column_stack([X[:, 0], np.ones(len(X))])
    model = fit_estimator(name, padded, X[:, 0] + noise, R_max=1, **settings)
    assert has_learned(model, padded, X[:, 0])


def test_thesis_model_predicts_constant_target():
    mean, std = predict_moments(
        fit_estimator("BTTKMRegressor", X, np.full(len(X), 4.2), **THESIS), X_TEST
    )
    assert_allclose(mean, 4.2)
    assert np.isfinite(std).all()


def test_collapsed_start_is_rescued():
    yacht = load_benchmark("yacht")
    model = BTTKMRegressor(R_max=2, M_max=20, a0=0.01, c0=1e-5, random_state=0, **THESIS)
    assert model.fit(yacht.X, yacht.y).score(yacht.X, yacht.y) > 0.95


def test_predictive_is_student_t_with_noise():
    model = fit_estimator("BTTKMRegressor", X, 10 * y)
    dist = model.predict_dist(X_TEST)
    mean, std = predict_moments(model, X_TEST)
    assert_allclose([dist.mean(), dist.std()], [mean, std])
    assert dist.args[0] == pytest.approx(len(X), abs=0.01)
    assert model.noise_precision_ == pytest.approx(1.0, rel=0.25)
    assert (std > model.noise_precision_**-0.5).all()


def test_wide_table_keeps_relevant_inputs_and_interaction():
    inputs, target = make_friedman1(1500, 100, noise=1.0, random_state=0)
    model = BTTKMRegressor(random_state=0).fit(inputs[:1000], target[:1000])
    assert np.sqrt(np.mean((model.predict(inputs[1000:]) - target[1000:]) ** 2)) < 1.25
    assert set(np.argsort(-model.feature_importances_)[:5]) == set(range(5))
    assert len(model.core_inputs_) < 40
    shapes = zip(model.ranks_, model.n_basis_, model.ranks_[1:], strict=False)
    assert [core.shape for core in model.cores_] == list(shapes)


def test_additive_function_is_pruned_to_low_rank():
    model = BTTKMRegressor(R_max=6, M_max=12, max_iter=80, random_state=0).fit(X[:, :2], y)
    assert model.ranks_[1] <= 3
    assert model.n_params_ == sum(core.size for core in model.cores_)


def test_no_pruning_and_zero_tol_run_every_sweep_at_full_size():
    model = fit_estimator("BTTKMRegressor", X, y, R_max=3, prune=False, tol=0, **THESIS)
    assert (model.n_iter_, model.converged_) == (12, False)
    assert (model.ranks_, model.n_basis_) == ([1, 3, 3, 1], [6, 6, 6])
    assert (np.diff(model.lower_bounds_) > 0).all()


def test_bins_are_refined_on_noise_free_data():
    class CoarseRegressor(BTTKMRegressor):
        def _build_basis_config(self, row_count, basis_count):
            return replace(super()._build_basis_config(row_count, basis_count), bins=16)

    def fit_noise_std(max_bins):
        model = CoarseRegressor(R_max=2, M_max=12, max_iter=12, max_bins=max_bins, random_state=0)
        return model.fit(X, evaluate_true_function(X)).noise_precision_ ** -0.5

    assert fit_noise_std("auto") < 0.2 * fit_noise_std(16)


def test_large_table_starts_on_sample_and_is_thread_independent():
    class SubsamplingRegressor(BTTKMRegressor):
        def _build_config(self, row_count, input_count):
            return replace(super()._build_config(row_count, input_count), sample_row_count=1000)

    inputs, target = make_dataset(13_000)
    parameters = {"R_max": 2, "M_max": 6, "max_iter": 12, "random_state": 0}
    serial = SubsamplingRegressor(n_jobs=1, **parameters).fit(inputs, target)
    threaded = SubsamplingRegressor(n_jobs=2, **parameters).fit(inputs, target)
    assert serial.n_iter_ <= FULL_TABLE_SWEEPS
    assert np.abs(serial.predict(X_TEST) - evaluate_true_function(X_TEST)).mean() < 0.02
    assert_array_equal(predict_moments(serial, inputs), predict_moments(threaded, inputs))


def test_custom_basis():
    def compute_waves(x, size):
        return np.column_stack([x, np.sin(2 * (x * X[:, 0].std() + X[:, 0].mean()))])

    model = fit_estimator("BTTKMRegressor", X[:, :2], y, basis=compute_waves)
    assert np.abs(model.predict(X_TEST[:, :2]) - evaluate_true_function(X_TEST)).mean() < 0.02
    with pytest.raises(ValueError, match="one row for each value"):
        fit_estimator("BTTKMRegressor", X, y, basis=lambda x, size: x)


def test_category_with_many_levels_and_date():
    rng = np.random.RandomState(0)
    level = rng.randint(60, size=900)
    day = rng.randint(365, size=900)
    effect = rng.randn(60)
    dates = np.datetime64("2024-01-01") + day.astype("m8[D]")
    frame = pd.DataFrame({"shop": [f"s{i}" for i in level], "day": dates})
    model = fit_estimator("BTTKMRegressor", frame, effect[level] + day / 365 + 0.1 * rng.randn(900))
    assert model.input_kinds_ == ["category", "date"]
    assert has_learned(model, frame, effect[level] + day / 365)


@pytest.mark.parametrize("likelihood", ["bernoulli", "gaussian"])
def test_three_classes(likelihood):
    names = np.array(["low", "mid", "top"])
    model = BTTKMClassifier(likelihood=likelihood, max_iter=15, random_state=0)
    model.fit(X, names[np.digitize(y, [-0.5, 0.5])])
    assert (
        model.score(X_TEST, names[np.digitize(evaluate_true_function(X_TEST), [-0.5, 0.5])]) > 0.88
    )
    assert_allclose(model.predict_proba(X_TEST).sum(axis=1), 1.0)
    assert len(model.ranks_) == 3


def test_probabilities_are_calibrated():
    inputs = make_dataset(4000)[0]
    probability = 1 / (1 + np.exp(-2 * evaluate_true_function(inputs)))
    model = make_estimator("BTTKMClassifier").fit(
        inputs, np.random.RandomState(1).rand(4000) < probability
    )
    assert np.abs(model.predict_proba(inputs)[:, 1] - probability).mean() < 0.025


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("R_max", 0),
        ("R_max", "abc"),
        ("a0", -1),
        ("tol", np.nan),
        ("prior", "flat"),
        ("n_jobs", 0),
        ("inference", "mcmc"),
        ("n_draws", 3),
        ("n_chains", 0),
        ("input_order", "best"),
        ("input_order", 3),
    ],
)
def test_invalid_parameter_is_named(key, value):
    with pytest.raises(ValueError, match=f"^{key} must be"):
        BTTKMRegressor(**{key: value}).fit(X, y)


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNClassifier"])
@pytest.mark.parametrize(("key", "value"), [("R_max", 2000), ("M_max", 10**6)])
def test_memory_error_names_parameter(name, key, value):
    with pytest.raises(ValueError, match=f"Lower {key}"):
        fit_estimator(name, X, y, **{key: value})


@pytest.mark.parametrize("seed", range(2))
def test_automatic_input_order_puts_interacting_pairs_together(seed):
    rng = np.random.RandomState(seed)
    inputs = rng.uniform(-1, 1, (1500, 8))
    pairs = rng.permutation(8).reshape(4, 2)
    target = inputs[:, pairs].prod(axis=2).sum(axis=1) + 0.05 * rng.standard_normal(1500)
    model = BTTKMRegressor(R_max=3, M_max=5, input_order="auto", n_jobs=1, random_state=0)
    model.fit(inputs[:1000], target[:1000])
    positions = np.argsort(model.core_inputs_)
    assert np.abs(np.diff(positions[pairs])).max() == 1
    assert np.std(model.predict(inputs[1000:]) - target[1000:]) < 0.08


def test_explicit_input_order_equals_reordered_table():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    ordered = fit_estimator("BTTKMRegressor", frame, y, input_order=["c", 0, "b"], prune=False)
    reordered = fit_estimator("BTTKMRegressor", frame[["c", "a", "b"]], y, prune=False)
    assert ordered.core_inputs_ == [2, 0, 1]
    assert_allclose(ordered.predict(frame), reordered.predict(frame[["c", "a", "b"]]), atol=1e-8)


@pytest.mark.parametrize("input_order", [[0, 1], [0, 1, 1], [0, 1, 3], []])
def test_input_order_must_list_every_input_once(input_order):
    with pytest.raises(ValueError, match="input"):
        fit_estimator("BTTKMRegressor", X, y, input_order=input_order)
