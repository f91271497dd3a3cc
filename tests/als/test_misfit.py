import numpy as np
import pytest
from als.reference_als import contract_cores, draw_cores
from numpy.testing import assert_allclose

from bttkm import BayesianALS
from bttkm.als.misfit import SampleSketch, compute_sketch

SHAPE = (20, 20, 20)
TENSOR = contract_cores(draw_cores(np.random.default_rng(0), SHAPE, (1, 3, 3, 1)))
SAMPLES = TENSOR + np.random.default_rng(1).normal(size=(10, *SHAPE))


def fit_samples(**parameters):
    model = BayesianALS(**parameters)
    for sample in SAMPLES:
        model.partial_fit(sample)
    return model


@pytest.mark.parametrize("tensor", [SAMPLES[0], np.ones((300, 300))])
def test_sketch_compresses_and_preserves_squared_norm(tensor):
    sketch = compute_sketch(tensor)
    assert len(sketch) <= tensor.size / 4
    assert np.sum(sketch**2) == pytest.approx(np.sum(tensor**2), rel=0.1)


def test_running_statistics_match_batch_statistics():
    variances = np.array([0.5, 2.0, 1.0])
    statistics = SampleSketch.from_sample(SAMPLES[0], variances[0])
    for sample, variance in zip(SAMPLES[1:3], variances[1:], strict=True):
        statistics = statistics.add_sample(sample, variance)
    sketches = np.array([compute_sketch(sample) for sample in SAMPLES[:3]])
    mean = np.average(sketches, axis=0, weights=1 / variances)
    assert_allclose(statistics.mean, mean)
    assert statistics.scatter == pytest.approx(np.sum((sketches - mean).T ** 2 / variances))


def test_variance_includes_what_low_ranks_cannot_represent():
    mean, std = fit_samples(ranks=2, noise_variance=1.0).predict(return_std=True)
    assert np.mean(std**2) == pytest.approx(np.mean((mean - TENSOR) ** 2), rel=0.15)
    assert np.mean(np.abs(mean - TENSOR) < 1.96 * std) > 0.92


@pytest.mark.parametrize("noise_variance", [None, 1.0, 0.8])
def test_correct_ranks_are_not_inflated_even_if_noise_is_underestimated(noise_variance):
    mean, std = fit_samples(ranks=3, noise_variance=noise_variance).predict(return_std=True)
    assert np.mean(std**2) == pytest.approx(np.mean((mean - TENSOR) ** 2), rel=0.4)


def test_accurate_prior_keeps_its_narrow_intervals():
    cores = draw_cores(np.random.default_rng(0), SHAPE, (1, 3, 3, 1))
    informed = fit_samples(prior_mean=cores, prior_covariance=1e-7, noise_variance=1.0)
    diffuse = fit_samples(ranks=3, noise_variance=1.0)
    _, informed_std = informed.predict(return_std=True)
    _, diffuse_std = diffuse.predict(return_std=True)
    assert informed_std.mean() < 0.2 * diffuse_std.mean()
