"""Linear solvers for Gaussians that are given by a precision matrix and a shift vector."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from bttkm.typing import Array

MIN_CHOLESKY_SIZE = 10  # from this size, LAPACK on each block is faster than NumPy on the stack
MAX_DIRECT_INVERSE_SIZE = 80  # a larger triangle is inverted recursively


class NumericalError(ArithmeticError):
    """A value was not finite, or a precision matrix was not positive definite."""


class Tolerance(NamedTuple):
    """When conjugate gradients stop, in terms of the squared preconditioned residual.

    It must fall to ``relative`` times its initial value, or else halve and fall to ``absolute``.
    The residual estimates twice the remaining increase of the ELBO, in nats.
    """

    relative: float
    absolute: float


DEFAULT_TOLERANCE = Tolerance(relative=5e-2, absolute=1e-2)


class GaussianSolution(NamedTuple):
    """N(mean, Σ), with ``Σ = T + Tᵀ`` for ``T = covariance_triangle``, and ``log_det = ln det Σ``.

    LAPACK returns one triangle of Σ. The sweep is linear in Σ, so it never needs the other.
    """

    mean: Array
    covariance_triangle: Array
    log_det: float

    @property
    def covariance(self) -> Array:
        return self.covariance_triangle + self.covariance_triangle.T


def solve_mean(precision: Array, shift: Array) -> tuple[Array, Array]:
    """Return ``precision⁻¹ shift`` and the lower Cholesky factor. Overwrites ``precision``.

    ``shift`` is a vector, or has one column for each right-hand side.
    """
    cholesky, status = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
    if status or not (np.isfinite(cholesky.diagonal()).all() and np.isfinite(shift).all()):
        raise NumericalError("a precision matrix is not finite and positive definite")
    return lapack.dpotrs(cholesky, shift, lower=True)[0], cholesky


def solve_gaussian(precision: Array, shift: Array) -> GaussianSolution:
    """Return ``Σ = precision⁻¹`` and ``mean = Σ shift``. Overwrites ``precision``."""
    mean, cholesky = solve_mean(precision, shift)
    log_det = -2.0 * float(np.log(cholesky.diagonal()).sum())
    triangle = lapack.dlauum(_invert_triangle(cholesky), lower=True, overwrite_c=True)[0].T
    triangle.flat[:: len(triangle) + 1] *= 0.5
    return GaussianSolution(mean, triangle, log_det)


def _invert_triangle(triangle: Array) -> Array:
    """Invert a lower triangle by 2 × 2 blocks, up to 40 % faster than OpenBLAS's ``trtri``."""
    if len(triangle) <= MAX_DIRECT_INVERSE_SIZE:
        return lapack.dtrtri(triangle, lower=True, overwrite_c=True)[0]
    split = len(triangle) // 16 * 8
    top = _invert_triangle(triangle[:split, :split])
    bottom = _invert_triangle(triangle[split:, split:])
    corner = blas.dtrmm(1.0, top, triangle[split:, :split], side=1, lower=True)
    triangle[split:, :split] = blas.dtrmm(-1.0, bottom, corner, lower=True, overwrite_b=True)
    triangle[:split, :split] = top
    triangle[split:, split:] = bottom
    return triangle


def invert_blocks(grams: Array, precision: Array, jitter: float = 0.0) -> tuple[Array, Array]:
    """Return ``(gram + diag(precision))⁻¹`` for ``grams`` (B, n, n), and the precision used (B, n).

    On noise-free data the rounding error of a Gram matrix exceeds the prior precision, so
    ``jitter`` times its largest diagonal entry is added to ``precision``. Overwrites ``grams``.
    """
    grams = np.ascontiguousarray(grams)
    size = grams.shape[-1]
    diagonals = grams.reshape(len(grams), -1)[:, :: size + 1]
    precision = precision + jitter * diagonals.max(axis=1, keepdims=True)
    diagonals += precision
    if size == 1:
        return 1.0 / grams, precision
    if size >= MIN_CHOLESKY_SIZE:
        factors = grams.copy()
        if all(_invert_cholesky_factor(factor.T) for factor in factors):
            return factors @ factors.swapaxes(1, 2), precision
    try:
        return np.linalg.inv(grams), precision
    except np.linalg.LinAlgError:
        raise NumericalError("a precision matrix is singular") from None


def _invert_cholesky_factor(matrix: Array) -> bool:
    """Overwrite ``matrix`` with the inverse of its Cholesky factor. Return whether one exists."""
    status = lapack.dpotrf(matrix, lower=True, overwrite_a=True)[1]
    return not (status or lapack.dtrtri(matrix, lower=True, overwrite_c=True)[1])


def conjugate_gradients(
    multiply: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    shift: Array,
    initial_solution: Array,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
) -> Array:
    """Solve ``multiply(x) = shift`` for a positive definite operator, to within ``tolerance``."""
    solution = initial_solution.copy()
    residual = shift - multiply(initial_solution)
    direction = precondition(residual)
    error = np.vdot(residual, direction)
    max_error = max(tolerance.relative * error, min(tolerance.absolute, 0.5 * error))
    for _ in range(2 * solution.size):
        product = multiply(direction)
        curvature = np.vdot(direction, product)
        if not curvature > 0.0:
            break
        step_size = error / curvature
        solution += step_size * direction
        residual -= step_size * product
        preconditioned = precondition(residual)
        previous_error = error
        error = np.vdot(residual, preconditioned)
        if error <= max_error:
            break
        direction = preconditioned + error / previous_error * direction
    return solution
