"""Pólya-Gamma variables, given which a logistic likelihood is Gaussian in f.

See Polson, Scott and Windle (2013).
"""

import numpy as np

from bttkm.typing import Array

TERM_COUNT = 12
MIN_TILT = 1e-2  # below this, the closed-form moments lose digits and are constant to 1e-5


def sample_polya_gamma(shape: Array, tilt: Array, rng: np.random.Generator) -> Array:
    """Draw ω ~ PG(b, c) for each b in ``shape`` ≥ 0 and c in ``tilt``, both (N,).

    ``ω = Σ_k g_k / (2π² (k − 1/2)² + c²/2)``, with independent g_k ~ Gamma(b, 1). The terms after
    the first `TERM_COUNT` are replaced by one Gamma variable with their mean and variance, so the
    first two moments of ω are exact.
    """
    tilt = np.maximum(np.abs(tilt), MIN_TILT)
    frequencies = np.pi * (np.arange(TERM_COUNT)[:, None] + 0.5)
    coefficients = 1.0 / (2.0 * frequencies**2 + 0.5 * tilt**2)
    leading_terms = coefficients * rng.standard_gamma(shape, coefficients.shape)

    tanh = np.tanh(0.5 * tilt)
    unit_mean = tanh / (2.0 * tilt)
    unit_variance = (2.0 * tanh - tilt * (1.0 - tanh**2)) / (4.0 * tilt**3)
    tail_mean = unit_mean - coefficients.sum(axis=0)
    tail_scale = (unit_variance - np.square(coefficients).sum(axis=0)) / tail_mean
    return leading_terms.sum(axis=0) + rng.gamma(shape * tail_mean / tail_scale, tail_scale)
