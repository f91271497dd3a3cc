"""The usual surrogates of a simulator, on inputs ``X`` in the unit cube."""

import warnings
from itertools import combinations_with_replacement
from math import comb
from typing import Self

import numpy as np
from scipy import optimize, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import lars_path

from bttkm.typing import Array

MAX_TERM_COUNT = 4000
MAX_DEGREE = 16
MAX_DEGREES_WITHOUT_IMPROVEMENT = 3
CANDIDATE_COUNT = 2048
FINITE_DIFFERENCE_STEP = 1e-5


def fit_gp(X: Array, y: Array, seed: int) -> GaussianProcessRegressor:
    """Fit scikit-learn's GP, with a length scale for each input and a learned noise level."""
    signal_kernel = ConstantKernel(1.0, (1e-3, 1e6)) * RBF(np.ones(X.shape[1]), (1e-2, 1e3))
    kernel = signal_kernel + WhiteKernel(1e-4, (1e-10, 1.0))
    gp = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=3, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return gp.fit(X, y)


def suggest_by_expected_improvement(X: Array, y: Array, count: int, seed: int) -> Array:
    """Return the GP's next ``count`` points towards the minimum, with shape (count, inputs).

    Each is the best of `CANDIDATE_COUNT` random points, refined by L-BFGS. It is then added to the
    data with its predicted mean as target, at fixed kernel parameters.
    """
    rng = np.random.default_rng(seed)
    input_count = X.shape[1]
    gp = fit_gp(X, y, seed)
    # On noise-free data the tuned kernel matrix is singular but for rounding, and one more row can
    # make its Cholesky factorisation fail. This jitter is the size of the rounding error.
    jitter = (len(X) + count) * np.finfo(float).eps * gp.kernel_.diag(X).max()
    gp.set_params(kernel=gp.kernel_, optimizer=None, alpha=gp.alpha + jitter)

    def compute_loss(points: Array) -> Array:
        return -_compute_log_expected_improvement(gp, points, y.min())

    def compute_loss_and_gradient(point: Array) -> tuple[float, Array]:
        steps = FINITE_DIFFERENCE_STEP * np.eye(input_count + 1, input_count, -1)
        losses = compute_loss(point + steps)
        return losses[0], (losses[1:] - losses[0]) / FINITE_DIFFERENCE_STEP

    for _ in range(count):
        candidates = rng.random((CANDIDATE_COUNT, input_count))
        solution = optimize.minimize(
            compute_loss_and_gradient,
            candidates[compute_loss(candidates).argmin()],
            jac=True,
            bounds=[(0, 1)] * input_count,
            options={"maxfun": 40},
        )
        X = np.vstack([X, solution.x])
        y = np.append(y, gp.predict([solution.x]))
        gp.fit(X, y)
    return X[-count:]


def _compute_log_expected_improvement(
    gp: GaussianProcessRegressor, points: Array, best_value: float
) -> Array:
    """Return log E[max(best_value - f, 0)] at each of ``points``."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a variance just under 0
        mean, std = gp.predict(points, return_std=True)
    std = std + 1e-12
    z = (best_value - mean) / std
    improvement = std * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    return np.log(np.maximum(improvement, 1e-300))


class SparseChaos:
    """A sparse Legendre polynomial chaos expansion.

    Least-angle regression orders the terms, least squares fits them, and the corrected
    leave-one-out error chooses their number and the total degree.
    """

    def fit(self, X: Array, y: Array) -> Self:
        input_count = X.shape[1]
        best_error = np.inf
        best_degree = 0
        for degree in range(1, MAX_DEGREE + 1):
            has_stalled = degree - best_degree > MAX_DEGREES_WITHOUT_IMPROVEMENT
            if has_stalled or comb(input_count + degree, degree) > MAX_TERM_COUNT:
                break
            exponents = _list_exponents(input_count, degree)
            terms = _evaluate_terms(X, exponents)
            term_order = _order_terms(terms, y)
            errors = _compute_leave_one_out_errors(terms[:, term_order], y)
            if errors.min() < best_error:
                best_error = errors.min()
                best_degree = degree
                term_indices = term_order[: errors.argmin() + 1]
                self.exponents_ = exponents[term_indices]
                self.weights_ = np.linalg.lstsq(terms[:, term_indices], y)[0]
        return self

    def predict(self, X: Array) -> Array:
        return _evaluate_terms(X, self.exponents_) @ self.weights_


def _list_exponents(input_count: int, degree: int) -> np.ndarray:
    """Return each input's degree in every term up to a total ``degree``, the constant first."""
    factor_sets = combinations_with_replacement(range(input_count + 1), degree)  # 0 is the constant
    return np.array(
        [np.bincount(factors, minlength=input_count + 1)[1:] for factors in factor_sets]
    )


def _evaluate_terms(X: Array, exponents: np.ndarray) -> Array:
    """Return the products of orthonormal Legendre polynomials, with shape (rows, terms)."""
    degrees = np.arange(exponents.max() + 1)
    polynomials = np.polynomial.legendre.legvander(2 * X.T - 1, degrees[-1])
    polynomials *= np.sqrt(2 * degrees + 1)
    factors = [values[:, column] for values, column in zip(polynomials, exponents.T, strict=True)]
    return np.prod(factors, axis=0)


def _order_terms(terms: Array, y: Array) -> np.ndarray:
    """Return the index of the constant, then the others as least-angle regression selects them."""
    centred_terms = terms[:, 1:] - terms[:, 1:].mean(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, active_indices, _ = lars_path(centred_terms, stats.zscore(y), max_iter=len(y) - 3)
    return np.append(0, 1 + np.array(active_indices, int))


def _compute_leave_one_out_errors(terms: Array, y: Array) -> Array:
    """Return the corrected mean squared error with the first 1, 2, … terms, from one QR."""
    q, r = np.linalg.qr(terms)
    residuals = y[:, None] - np.cumsum(q * (y @ q), axis=1)
    leverages = np.cumsum(q**2, axis=1)
    inverse_gram_traces = np.cumsum(np.square(np.linalg.pinv(r)).sum(axis=0))
    corrections = (1 + inverse_gram_traces) * len(y) / (len(y) - np.arange(1, len(r) + 1))
    return np.mean((residuals / np.maximum(1 - leverages, 1e-12)) ** 2, axis=0) * corrections
