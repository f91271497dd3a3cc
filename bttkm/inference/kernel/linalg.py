"""Cholesky factorisation in single or double precision, with adaptive jitter."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from bttkm.typing import Array

JITTER_EPSILONS = 100  # rounding error of a kernel value, in machine epsilons
JITTER_GROWTH = 4.0
MAX_JITTER_ATTEMPTS = 40


def get_relative_jitter(dtype: np.dtype) -> float:
    """Return the rounding error of a kernel matrix of ``dtype``, relative to its diagonal."""
    return JITTER_EPSILONS * float(np.finfo(dtype).eps)


def compute_cholesky(matrix: Array, diagonal: float | Array) -> Array:
    """Return the lower Cholesky factor of ``matrix + diag(diagonal)``, in Fortran order.

    Only the upper triangle of ``matrix`` is read. If rounding errors make the sum indefinite,
    jitter is added to its diagonal, and increased until the factorisation succeeds.
    """
    factorize = get_lapack_funcs("potrf", (matrix,))
    jitter = 0.0
    for _ in range(MAX_JITTER_ATTEMPTS):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += diagonal + jitter * matrix.diagonal()
        factor, status = factorize(shifted.T, lower=True, overwrite_a=True)
        if status == 0:
            return factor
        jitter = max(JITTER_GROWTH * jitter, get_relative_jitter(matrix.dtype))
    raise np.linalg.LinAlgError(f"matrix is not positive definite with relative jitter={jitter:g}")


def invert_from_cholesky(factor: Array) -> Array:
    """Return the symmetric inverse of ``factor @ factor.T``. ``factor`` is overwritten."""
    triangle, _ = get_lapack_funcs("potri", (factor,))(factor, lower=True, overwrite_c=True)
    inverse = np.add(triangle, triangle.T, order="C")
    inverse.flat[:: len(inverse) + 1] *= 0.5
    return inverse
