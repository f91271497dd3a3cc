"""The predictive distributions against numerical integration, and against SciPy's interface."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bttkm.families.support import SUPPORTS, RowParameters
from bttkm.model.multi_output import MultiOutputDistribution

LOGITS = np.linspace(-6, 6, 25)
MEAN = np.array([1.5, 4.0, 30.0])
LEVELS = (np.arange(200_000)[:, None] + 0.5) / 200_000
SCIPY_DISTRIBUTION = stats.norm(MEAN)


def make_distribution(target_type, zero_probability=0.0):
    """Return three right-skewed distributions whose means are `MEAN`."""
    bias = 0.033 if target_type == "real" else 0.133
    residuals = np.outer([0.8, 1.0, 1.2], 0.25 * LOGITS + 0.01 * LOGITS**2 - bias)
    support_class = SUPPORTS[target_type]
    parameters = RowParameters(MEAN, np.ones(3), np.full(3, zero_probability))
    support = support_class(support_class.natural_low, np.inf)
    return support.make_distribution(parameters, residuals, LOGITS)


@pytest.fixture(params=list(SUPPORTS))
def distribution(request):
    return make_distribution(request.param)


@pytest.mark.parametrize(
    ("target_type", "zero_probability"),
    [("real", 0), ("positive", 0), ("positive", 0.6), ("count", 0.6)],
)
def test_moments_match_quantiles(target_type, zero_probability):
    distribution = make_distribution(target_type, zero_probability)
    values = distribution.ppf(LEVELS)
    assert_allclose(values.mean(axis=0), distribution.mean(), rtol=0.015)
    assert_allclose(values.std(axis=0), distribution.std(), rtol=0.015)
    assert_allclose(np.mean(values == 0, axis=0), zero_probability, atol=1e-4)


@pytest.mark.parametrize(("target_type", "zero_probability"), [("real", 0), ("positive", 0.3)])
def test_cdf_inverts_ppf_and_integrates_pdf(target_type, zero_probability):
    distribution = make_distribution(target_type, zero_probability)
    levels = np.array([[0.31], [0.47], [0.9], [1 - 1e-5]])
    x = distribution.ppf(levels)
    assert_allclose(distribution.cdf(x), np.tile(levels, 3), atol=1e-10)
    slope = (distribution.cdf(x + 1e-5) - distribution.cdf(x - 1e-5)) / 2e-5
    assert_allclose(slope, distribution.pdf(x), rtol=1e-3)


def test_count_probabilities_are_cdf_increments():
    distribution = make_distribution("count", 0.3)
    counts = np.arange(60)[:, None]
    increments = distribution.cdf(counts) - distribution.cdf(counts - 1)
    assert_allclose(distribution.pdf(counts), increments, atol=1e-12)
    assert (distribution.cdf(distribution.ppf(0.8)) >= 0.8).all()
    assert (distribution.cdf(distribution.ppf(0.8) - 1) < 0.8).all()
    assert_array_equal(distribution.logpdf(-1), -np.inf)


def test_count_has_no_mass_between_integers():
    assert_array_equal(make_distribution("count", 0.3).pdf(2.5), stats.poisson(MEAN).pmf(2.5))


@pytest.mark.parametrize("size", [None, 3, (3,), (5, 3), (1, 3), (4, 2, 3), (0, 3)], ids=str)
def test_rvs_has_scipy_shape(distribution, size):
    expected = SCIPY_DISTRIBUTION.rvs(size=size, random_state=0)
    assert distribution.rvs(size=size, random_state=0).shape == expected.shape


@pytest.mark.parametrize("size", [(2, 1), 1, 2, (3, 2), (3, 1), ()], ids=str)
def test_rvs_rejects_size_that_scipy_rejects(distribution, size):
    with pytest.raises(ValueError, match="size"):
        SCIPY_DISTRIBUTION.rvs(size=size)
    with pytest.raises(ValueError, match="size"):
        distribution.rvs(size=size)


@pytest.mark.parametrize("make_seed", [int, np.random.RandomState, np.random.default_rng])
def test_rvs_is_seeded_and_independent_across_rows(distribution, make_seed):
    draws = distribution.rvs((2000, 3), make_seed(1))
    assert_array_equal(draws, distribution.rvs((2000, 3), make_seed(1)))
    assert np.abs(np.corrcoef(draws.T) - np.eye(3)).max() < 0.1


@pytest.mark.parametrize("confidence", [95, -0.5, 1.0001, [[0.5], [2.0]]], ids=str)
def test_interval_rejects_confidence_outside_unit_interval(distribution, confidence):
    with pytest.raises(ValueError, match="between 0 and 1"):
        distribution.interval(confidence)


def test_extreme_arguments_follow_scipy(distribution):
    assert np.isnan(distribution.ppf([[1.5], [-0.1], [np.nan]])).all()
    assert np.isnan(distribution.cdf(np.nan)).all()
    assert_array_equal(distribution.ppf(1.0), np.inf)
    assert_array_equal(distribution.cdf([[-np.inf], [np.inf]]), [[0] * 3, [1] * 3])
    assert_array_equal(distribution.pdf([[-np.inf], [np.inf]]), np.zeros((2, 3)))
    assert_array_equal(distribution.interval(0.0), [distribution.median()] * 2)


def test_derived_methods_are_consistent(distribution):
    assert_allclose(distribution.var(), distribution.std() ** 2)
    assert_allclose(distribution.sf(MEAN), 1 - distribution.cdf(MEAN))
    assert_allclose(distribution.isf(0.1), distribution.ppf(0.9))


def test_multi_output_distribution_validates_arguments():
    distribution = MultiOutputDistribution([make_distribution("real"), make_distribution("count")])
    assert distribution.rvs((4, 3, 2), 0).shape == (4, 3, 2)
    with pytest.raises(ValueError, match="size"):
        distribution.rvs((4, 1, 2))
    with pytest.raises(ValueError, match="between 0 and 1"):
        distribution.interval(95)
