import re
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from als.reference_als import contract_cores, draw_cores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import bttkm
from bttkm import BayesianALS, InputError
from bttkm.inference.gaussian import NumericalError

SHAPE = (12, 10, 14)
RANKS = (1, 3, 2, 1)
NOISE_VARIANCE = 0.25
RNG = np.random.default_rng(0)
CORES = draw_cores(RNG, SHAPE, RANKS)
TENSOR = contract_cores(CORES)
SAMPLES = TENSOR + NOISE_VARIANCE**0.5 * RNG.normal(size=(8, *SHAPE))


def compute_error(model, expected=TENSOR):
    return np.linalg.norm(model.predict() - expected) / np.linalg.norm(expected)


@pytest.fixture
def set_available_memory(monkeypatch):
    def set_byte_count(byte_count):
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=byte_count))

    return set_byte_count


def replace_entry(value):
    tensor = SAMPLES[0].copy()
    tensor[1, 2, 3] = value
    return tensor


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_defaults_estimate_ranks_and_noise_at_any_scale(scale):
    model = BayesianALS().fit(scale * SAMPLES[0])
    assert model.ranks_ == RANKS and model.converged_
    assert model.noise_variance_ / scale**2 == pytest.approx(NOISE_VARIANCE, rel=0.1)
    unscaled = BayesianALS().fit(SAMPLES[0]).predict(return_std=True)
    assert_allclose(np.divide(model.predict(return_std=True), scale), unscaled, atol=1e-8)


def test_error_and_std_decrease_with_sample_count():
    model = BayesianALS(RANKS, noise_variance=NOISE_VARIANCE).fit(SAMPLES[0])
    first_error = compute_error(model)
    _, first_std = model.predict(return_std=True)
    for sample in SAMPLES[1:]:
        model.partial_fit(sample)
    mean, std = model.predict(return_std=True)
    assert model.n_samples_seen_ == 8
    assert compute_error(model) / first_error == pytest.approx(8**-0.5, rel=0.25)
    assert std.mean() / first_std.mean() == pytest.approx(8**-0.5, rel=0.05)
    assert 0.9 < np.mean(np.abs(mean - TENSOR) < 1.96 * std) < 0.995


def test_sample_is_weighted_by_its_noise_variance():
    model = BayesianALS(RANKS, noise_variance=NOISE_VARIANCE).fit(SAMPLES[0])
    expected = model.predict()
    model.set_params(noise_variance=1e12).partial_fit(SAMPLES[1])
    assert_allclose(model.predict(), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("parameters", "ranks"),
    [
        ({"ranks": [3, 2]}, RANKS),
        ({"ranks": np.array(RANKS)}, RANKS),
        ({"ranks": 13}, (1, 12, 13, 1)),
        ({"rank_tol": 0.35}, RANKS),
        ({"prior_mean": CORES}, RANKS),
        ({}, RANKS),
    ],
)
def test_parameters_determine_ranks(parameters, ranks):
    assert BayesianALS(noise_variance=NOISE_VARIANCE, **parameters).fit(SAMPLES[0]).ranks_ == ranks


@pytest.mark.parametrize(("tensor", "ranks"), [(TENSOR, RANKS), (np.ones(SHAPE), (1, 1, 1, 1))])
def test_noise_free_tensor_keeps_its_lower_ranks(tensor, ranks):
    model = BayesianALS(5).fit(tensor).partial_fit(tensor)
    mean, std = model.predict(return_std=True)
    assert model.ranks_ == ranks and std.max() < 1e-6
    assert_allclose(mean, tensor, atol=1e-10)


@pytest.mark.parametrize("make_core", [np.zeros_like, np.ones_like])
def test_rank_deficient_prior_mean_does_not_limit_ranks(make_core):
    model = BayesianALS(prior_mean=[make_core(core) for core in CORES], prior_covariance=100.0)
    assert compute_error(model.fit(SAMPLES[0])) < 1.05 * compute_error(
        BayesianALS(RANKS).fit(SAMPLES[0])
    )


def test_fit_resets_state_and_does_not_modify_inputs():
    sample = SAMPLES[0].copy()
    means = [core.copy() for core in CORES]
    covariances = [np.eye(core.size) for core in CORES]
    model = BayesianALS(prior_mean=means, prior_covariance=covariances)
    assert_array_equal(
        model.fit(SAMPLES[1]).fit(sample).predict(), clone(model).fit(sample).predict()
    )
    assert_array_equal(sample, SAMPLES[0])
    for mean, core, covariance in zip(means, CORES, covariances, strict=True):
        assert_array_equal(mean, core)
        assert_array_equal(covariance, np.eye(core.size))


@pytest.mark.parametrize(
    "parameters", [{}, {"ranks": 2, "prior_covariance": np.inf}, {"prior_mean": CORES}]
)
def test_partial_fit_continues_after_load(parameters, tmp_path):
    model = BayesianALS(**parameters).fit(SAMPLES[0])
    model.save(tmp_path / "model.npz")
    loaded = bttkm.load(tmp_path / "model.npz").partial_fit(SAMPLES[1])
    model.partial_fit(SAMPLES[1])
    assert loaded.n_samples_seen_ == 2
    assert_allclose(loaded.predict(return_std=True), model.predict(return_std=True), atol=1e-12)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (replace_entry(np.nan), "tensor contains NaN"),
        (replace_entry(np.inf), "tensor contains infinity"),
        (np.ma.masked_invalid(replace_entry(np.nan)), "masked entries"),
        (SAMPLES[0] + 1j, "tensor is complex"),
        (SAMPLES[0] * 1e200, "rescale"),
        (np.ones(5), "two or more axes"),
        (np.ones((3, 0, 2)), "none empty"),
        (SAMPLES[0].T, r"shape \(14, 10, 12\), but the earlier ones had shape \(12, 10, 14\)"),
    ],
)
def test_invalid_tensor_raises_and_leaves_model_unchanged(tensor, message):
    model = BayesianALS().fit(SAMPLES[0])
    expected = model.predict(return_std=True)
    with pytest.raises(InputError, match=message):
        model.partial_fit(tensor)
    assert model.n_samples_seen_ == 1
    assert_array_equal(model.predict(return_std=True), expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ranks": 0}, "ranks must be"),
        ({"ranks": 2.5}, "ranks must be"),
        ({"ranks": [3]}, "ranks must be 2 positive integers"),
        ({"ranks": [3, 1.5]}, "ranks must be 2 positive integers"),
        ({"ranks": [2, 3, 2, 1]}, "ranks must be 2 positive integers"),
        ({"ranks": [13, 2]}, r"impossible .* nearest are \(1, 12, 2, 1\)"),
        ({"ranks": [1, 11]}, "impossible"),
        ({"ranks": 2, "rank_tol": 0.1}, "leave out ranks"),
        ({"ranks": 2, "prior_mean": CORES}, "prior_mean has ranks"),
        ({"ranks": 14}, "give noise_variance"),
        ({"noise_variance": 0}, "noise_variance must be"),
        ({"noise_variance": np.nan}, "noise_variance must be"),
        ({"n_draws": 0}, "n_draws must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"ranks": np.array(2)}, "ranks must be"),
        ({"prior_mean": [CORES[0], CORES[1][:1], CORES[2]]}, "agree on their rank"),
        ({"prior_mean": CORES[::-1]}, "prior_mean must hold one"),
        ({"prior_mean": [CORES[0], np.nan * CORES[1], CORES[2]]}, r"prior_mean\[1\] contains NaN"),
        ({"prior_covariance": -1.0}, "prior_covariance must be"),
        ({"prior_covariance": [1, 1]}, "each of the 3 cores"),
        ({"prior_covariance": [1, "x", 1]}, "core 1 must be positive"),
        ({"orthogonalize": "yes"}, "orthogonalize must be"),
        ({"prior_covariance": [1, np.nan, 1]}, "core 1 must be positive"),
        ({"prior_covariance": [1, np.eye(6), 1]}, r"core 1 .* shape \(60, 60\)"),
        ({"prior_covariance": [1, np.tri(60), 1]}, "core 1 is not symmetric"),
        ({"prior_covariance": [1, -np.eye(60), 1]}, "core 1 is not positive definite"),
        ({"prior_covariance": [1, np.ones((60, 60)), 1]}, "core 1 is not positive definite"),
    ],
)
def test_invalid_parameter_raises_with_its_name(parameters, message):
    with pytest.raises(InputError, match=message):
        BayesianALS(**parameters).fit(SAMPLES[0])


def test_first_tensor_of_zeros_raises():
    with pytest.raises(InputError, match="all zeros"):
        BayesianALS().fit(np.zeros(SHAPE))


def test_undetermined_cores_raise_numerical_error():
    spike = np.zeros(SHAPE)
    spike[0, 0, 0] = 1
    with pytest.raises(NumericalError, match="lower ranks or prior_covariance"):
        BayesianALS(prior_mean=CORES, prior_covariance=np.inf).fit(spike)


def test_unfitted_model_raises():
    with pytest.raises(NotFittedError):
        BayesianALS().predict()


@pytest.mark.parametrize(
    ("parameters", "remedy"),
    [({"ranks": 256}, "lower ranks"), ({"rank_tol": 0.1}, "raise rank_tol")],
)
def test_oversized_fit_raises_before_allocation(parameters, remedy, set_available_memory):
    set_available_memory(8e9)
    tensor = np.random.default_rng(0).normal(size=(4,) * 8)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"8.0 GB is free: {remedy}"):
            BayesianALS(**parameters).fit(tensor)
        assert tracemalloc.get_traced_memory()[1] < 20 * tensor.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("shape", "rank"), [((4,) * 6, 20), ((2,) * 16, 3), ((3000, 20), 10)])
def test_memory_estimate_bounds_fit_and_predict(shape, rank, set_available_memory):
    tensor = np.random.default_rng(0).normal(size=shape)
    model = BayesianALS(rank, noise_variance=1.0, max_iter=2)
    tracemalloc.start()
    try:
        model.fit(tensor).partial_fit(tensor).predict(return_std=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    set_available_memory(2 * peak)
    assert model.fit(tensor).n_samples_seen_ == 1
    set_available_memory(peak)
    with pytest.raises(InputError, match="GB is free"):
        model.fit(tensor)


def test_oversized_covariance_train_raises(set_available_memory):
    model = BayesianALS(RANKS).fit(SAMPLES[0])
    set_available_memory(1e5)
    with pytest.raises(InputError, match=r"use predict\(return_std=True\)"):
        model.covariance_train()


def test_manual_examples_recover_their_tensor():
    page = (Path(__file__).parents[2] / "docs/guides/tensors.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    namespace = {}
    for example in examples:
        exec(example, namespace)
        assert namespace["model"].ranks_ == (1, 2, 2, 1)
        assert compute_error(namespace["model"], namespace["tensor"]) < 0.05
        errors = np.abs(namespace["mean"] - namespace["tensor"])
        assert np.mean(errors < 1.96 * namespace["std"]) > 0.9
