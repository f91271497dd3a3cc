import numpy as np
import pytest
from numpy.testing import assert_allclose

from bttkm.inference.gaussian import MIN_CHOLESKY_SIZE, invert_blocks


@pytest.mark.parametrize("size", [1, MIN_CHOLESKY_SIZE - 1, MIN_CHOLESKY_SIZE, 25])
@pytest.mark.parametrize("sign", [1.0, -1.0], ids=["positive", "with no Cholesky factor"])
def test_invert_blocks_matches_numpy(size, sign):
    rng = np.random.RandomState(0)
    factors = rng.randn(3, size, 3 * size)
    precision = rng.uniform(0.01, 0.02, (3, size))
    grams = factors @ factors.swapaxes(1, 2)
    grams[1] *= sign
    expected = np.linalg.inv(grams + precision[:, None] * np.eye(size))
    assert_allclose(invert_blocks(grams, precision)[0], expected, atol=1e-12)
