"""Square-root factors of covariance matrices, the form in which fitted models store them."""

import numpy as np
from scipy.linalg import lapack

from bttkm.typing import Array


def factorize_covariance(covariance: Array) -> Array:
    """Return L (size, rank) with ``L Lᵀ = covariance``, which may be singular and is overwritten.

    L is a pivoted Cholesky factor, so half of its entries are zero.
    """
    factor, pivots, rank, _ = lapack.dpstrf(covariance.T, lower=True, overwrite_a=True)
    return np.ascontiguousarray(np.tril(factor[:, :rank])[np.argsort(pivots)])


def compute_covariance_factors(covariances: Array) -> Array:
    """Return L (B, n, n) with ``L[b] L[b]ᵀ = covariances[b]``, each of which may be singular."""
    covariances = 0.5 * (covariances + covariances.swapaxes(1, 2))  # removes rounding asymmetry
    try:
        return np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:  # a core that absorbed a neighbour can be singular
        variances, directions = np.linalg.eigh(covariances)
        return directions * np.sqrt(np.maximum(variances, 0.0))[:, None]


def factorize_covariances(covariances: Array) -> Array:
    """Return `compute_covariance_factors` in single precision, for storage."""
    return to_single_precision(compute_covariance_factors(covariances))


def to_single_precision(factor: Array) -> Array:
    """Cast a covariance ``factor`` to float32, unless its magnitude is near that type's limits."""
    magnitude = np.abs(factor).max(initial=0.0)
    return factor.astype(np.float32) if 1e-20 < magnitude < 1e20 else factor
