import numpy as np
import pytest
from numpy.testing import assert_allclose

from bttkm.inference.gibbs.polya_gamma import sample_polya_gamma


@pytest.mark.parametrize("shape", [0.3, 1.0, 7.0])
@pytest.mark.parametrize("tilt", [0.0, -2.0, 60.0])
def test_draws_have_exact_laplace_transform(shape, tilt):
    rng = np.random.default_rng(0)
    draws = sample_polya_gamma(np.full(20_000, shape), np.full(20_000, tilt), rng)
    rates = np.array([0.3, 1.0, 2.0]) / draws.mean()
    expected = (np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + rates / 2))) ** shape
    assert_allclose(np.exp(-np.outer(rates, draws)).mean(axis=1), expected, atol=0.008)


def test_zero_shape_gives_zero():
    assert not sample_polya_gamma(np.zeros(3), np.arange(3.0), np.random.default_rng(0)).any()
