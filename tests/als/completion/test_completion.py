"""`BayesianALS` on tensors with missing entries."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from als.reference_als import contract_cores, contract_matrix_cores, draw_cores
from numpy.testing import assert_allclose, assert_array_equal

import bttkm
from bttkm import BayesianALS, InputError
from bttkm.als.completion.observations import Observations
from bttkm.als.uncertainty import compute_total_variance

SHAPE = (12, 10, 14)
RANKS = (1, 3, 2, 1)
NOISE_STD = 0.1


def make_tensor(shape=SHAPE, ranks=RANKS):
    tensor = contract_cores(draw_cores(np.random.default_rng(0), shape, ranks))
    return tensor / tensor.std()


def make_sample(tensor, noise_std=NOISE_STD, observed_fraction=0.5, seed=1):
    rng = np.random.default_rng(seed)
    sample = tensor + noise_std * rng.normal(size=tensor.shape)
    return np.where(rng.random(tensor.shape) < observed_fraction, sample, np.nan)


def fit_model(sample, **parameters):
    return BayesianALS(n_draws=20, **parameters).fit(sample)


def compute_rmse(model, tensor):
    return np.sqrt(np.mean((model.predict() - tensor) ** 2))


TENSOR = make_tensor()
SAMPLE = make_sample(TENSOR)


@pytest.fixture(scope="module")
def model():
    return fit_model(SAMPLE)


@pytest.mark.parametrize(
    ("shape", "ranks", "observed_fraction"),
    [(SHAPE, RANKS, 0.5), ((50, 40), (1, 3, 1), 0.5), ((7, 6, 1, 8, 7), (1, 2, 3, 3, 2, 1), 0.3)],
)
def test_defaults_learn_ranks_noise_and_calibrated_intervals(shape, ranks, observed_fraction):
    tensor = make_tensor(shape, ranks)
    model = BayesianALS().fit(make_sample(tensor, observed_fraction=observed_fraction))
    mean, std = model.predict(return_std=True)
    assert model.ranks_ == ranks and model.converged_
    assert model.noise_variance_ == pytest.approx(NOISE_STD**2, rel=0.2)
    assert compute_rmse(model, tensor) < 0.7 * NOISE_STD
    assert 0.9 < np.mean(np.abs(mean - tensor) < 1.96 * std) < 0.995


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0.0), (1e30, 0.0), (1.0, 1e4)])
def test_accuracy_is_independent_of_scale_and_offset(scale, offset):
    model = fit_model(scale * SAMPLE + offset)
    assert compute_rmse(model, scale * TENSOR + offset) < 0.8 * scale * NOISE_STD


@pytest.mark.parametrize(
    ("tensor", "ranks"), [(TENSOR, RANKS), (np.full((5, 7, 8), 0.3), (1, 1, 1, 1))]
)
def test_noise_free_tensor_is_recovered(tensor, ranks):
    model = fit_model(make_sample(tensor, noise_std=0.0))
    mean, std = model.predict(return_std=True)
    assert model.ranks_ == ranks
    assert_allclose(mean, tensor, atol=1e-5)
    assert std.max() < 1e-5


@pytest.mark.parametrize("offset", [1e4, -1e4])
def test_large_offset_does_not_inflate_ranks_of_a_small_tensor(offset):
    tensor = make_tensor((6, 7, 8), (1, 1, 1, 1)) + offset
    model = fit_model(make_sample(tensor, noise_std=0.01, observed_fraction=0.6))
    assert model.ranks_ == (1, 2, 2, 1)
    assert compute_rmse(model, tensor) < 0.01


def test_masked_entries_are_missing_whatever_they_hold(model):
    masked = np.ma.array(np.nan_to_num(SAMPLE, nan=np.inf), mask=np.isnan(SAMPLE))
    assert_array_equal(fit_model(masked).predict(), model.predict())
    assert_array_equal(fit_model(list(masked)).predict(), model.predict())
    assert np.isinf(masked.data).any()


def test_masked_array_with_no_masked_entry_is_complete():
    sample = make_sample(TENSOR, observed_fraction=1.0)
    assert_array_equal(fit_model(np.ma.array(sample)).predict(), fit_model(sample).predict())


def test_include_noise_follows_the_noise_of_each_slice():
    noise_stds = np.where(np.arange(SHAPE[-1]) < 7, 0.1, 0.3)
    model = fit_model(make_sample(TENSOR, noise_stds))
    _, std = model.predict(return_std=True)
    _, total_std = model.predict(return_std=True, include_noise=True)
    noise_variances = total_std**2 - std**2
    assert noise_variances.mean() == pytest.approx(model.noise_variance_)
    assert noise_variances[..., 7:].mean() > 2.5 * noise_variances[..., :7].mean()


def test_given_ranks_and_noise_variance_are_used():
    model = fit_model(SAMPLE, ranks=4, noise_variance=0.01)
    assert model.ranks_ == (1, 4, 4, 1)
    assert model.noise_variance_ == pytest.approx(0.01)
    assert compute_rmse(model, TENSOR) < 0.7 * NOISE_STD


def test_empty_slices_get_the_distribution_of_the_other_slices():
    sample = SAMPLE.copy()
    sample[0] = np.nan
    sample[:, 0] = np.nan
    mean, std = fit_model(sample).predict(return_std=True)
    assert_allclose(mean[0], mean[1:].mean(axis=0), atol=1e-2)
    assert np.mean(std[0, 1:] ** 2) == pytest.approx(mean[1:, 1:].var(axis=0).mean(), rel=0.4)
    assert std[0, 0].mean() > 10 * std[1:, 1:].mean()
    assert np.mean(np.abs(mean - TENSOR)[0] < 1.96 * std[0]) > 0.9


def test_pure_noise_has_a_standard_deviation_below_the_noise():
    sample = make_sample(np.zeros(SHAPE), noise_std=1.0)
    mean, std = fit_model(sample).predict(return_std=True)
    assert mean.std() < 0.3 and std.mean() < 0.5


def test_covariances_agree_with_draws_of_the_cores():
    sample = make_sample(make_tensor((4, 3, 5), (1, 2, 2, 1)), observed_fraction=0.7)
    sample[0] = np.nan
    model = fit_model(sample, ranks=2)
    rng = np.random.default_rng(0)
    core_draws = [
        rng.multivariate_normal(core.ravel(), covariance, 20_000).reshape(-1, *core.shape)
        for core, covariance in zip(model.cores_, model.core_covariances_, strict=True)
    ]
    draws = np.einsum("saib,sbjc,sckd->sijk", *core_draws, optimize=True).reshape(20_000, -1)
    covariance = contract_matrix_cores(model.covariance_train())
    std = model.predict(return_std=True)[1].ravel()
    assert_allclose(covariance.diagonal(), std**2)
    assert_allclose((np.cov(draws.T) - covariance) / np.outer(std, std), 0, atol=0.08)
    sums = [covariances.sum(axis=0) for covariances in model.model_.compute_slice_covariances()]
    assert compute_total_variance(model.cores_, sums) == pytest.approx(np.sum(std**2))


@pytest.mark.parametrize("observed_fraction", [0.5, 1.0])
def test_partial_fit_pools_samples(model, observed_fraction):
    pooled = fit_model(SAMPLE).partial_fit(make_sample(TENSOR, NOISE_STD, observed_fraction, 2))
    assert pooled.n_samples_seen_ == 2
    assert pooled.noise_variance_ == pytest.approx(NOISE_STD**2, rel=0.15)
    assert compute_rmse(pooled, TENSOR) < 0.85 * compute_rmse(model, TENSOR)


def test_pooled_measurements_are_weighted_by_their_noise():
    first = Observations.from_tensor(np.array([[1.0, 2.0, np.nan]]))
    pattern, measurements = first.add_sample(np.array([[5.0, np.nan, 7.0]]), noise_ratio=3.0)
    assert_allclose(pattern.weights, [4, 3, 1])
    assert_allclose(measurements.values, [2, 2, 7])
    assert_allclose(measurements.counts, [2, 1, 1])
    assert_allclose(measurements.scatter, [12, 0, 0])


def test_default_file_predicts_the_same_and_holds_no_observed_value(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    loaded = bttkm.load(path)
    options = {"return_std": True, "include_noise": True}
    assert_allclose(loaded.predict(**options), model.predict(**options), atol=1e-12)
    assert path.stat().st_size < SAMPLE.nbytes / 2
    assert loaded.model_.measurements is None
    with pytest.raises(InputError, match="include_training_data=True"):
        loaded.partial_fit(SAMPLE)


def test_partial_fit_continues_from_file_with_training_data(model, tmp_path):
    model.save(tmp_path / "model.npz", include_training_data=True)
    second_sample = make_sample(TENSOR, seed=2)
    loaded = bttkm.load(tmp_path / "model.npz").partial_fit(second_sample)
    assert_allclose(loaded.predict(), fit_model(SAMPLE).partial_fit(second_sample).predict())


def test_max_iter_limits_burn_in():
    model = fit_model(SAMPLE, max_iter=1)
    assert model.n_iter_ == 1 and not model.converged_


@pytest.mark.parametrize(
    ("tensor", "parameters", "message"),
    [
        (np.full(SHAPE, np.nan), {}, "no observed entry"),
        (np.ma.masked_all(SHAPE), {}, "no observed entry"),
        (0 * SAMPLE, {}, "all zeros"),
        (np.array([1.0, np.nan, 3.0]), {}, "two or more axes"),
        (np.array([[1.0, np.nan], [np.inf, 2.0]]), {}, "infinity"),
        (SAMPLE, {"rank_tol": 0.1}, "rank_tol must be None"),
        (SAMPLE, {"prior_covariance": 1.0}, "prior_covariance must be None"),
        (SAMPLE, {"prior_mean": [np.ones((1, size, 1)) for size in SHAPE]}, "prior_mean must be"),
    ],
)
def test_invalid_input_raises_with_its_cause(tensor, parameters, message):
    with pytest.raises(InputError, match=message):
        fit_model(tensor, **parameters)


def test_oversized_ranks_raise_before_allocation(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e9))
    with pytest.raises(InputError, match="give lower ranks"):
        fit_model(make_sample(np.ones((70, 70, 70)), observed_fraction=0.01), ranks=70)


def test_memory_is_independent_of_the_missing_entries():
    sample = np.full((150, 150, 150), np.nan)
    sample[: SHAPE[0], : SHAPE[1], : SHAPE[2]] = SAMPLE
    tracemalloc.start()
    try:
        fit_model(sample, max_iter=2)
        assert tracemalloc.get_traced_memory()[1] < sample.nbytes / 2
    finally:
        tracemalloc.stop()
