"""The linear system of a core's update, restricted to the feature directions that the data span.

Along the other directions the posterior equals the prior, so the dense solve, which is cubic in
the number of features, can leave them out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bttkm.inference.column import Features
from bttkm.inference.cores.base import CorePrior, Statistics
from bttkm.inference.gaussian import NumericalError
from bttkm.inference.rows.packing import get_packing, unpack_gram
from bttkm.typing import Array

MAX_JITTER = 0.1
MAX_OMITTED_RATIO = 1e-6
MAX_EXACT_VALUE_COUNT = 4  # for so few distinct values, a smaller subspace saves no time


class Subspace(NamedTuple):
    """A basis of feature space in which the prior has δ = 1, split in two.

    The data span the columns of ``loading`` (M, u), but not those of ``complement`` (M, M − u).
    """

    loading: Array
    complement: Array


def find_subspace(
    statistics: Statistics, features: Features, prior: CorePrior, tolerance: float = 0.0
) -> Subspace | None:
    """Return the directions that the data span, or None if they span all M.

    With ``tolerance`` = 0 the result is exact. Otherwise it also leaves out the directions in which
    the data add less than ``tolerance`` times the prior's precision.
    """
    value_count, feature_count = features.values.shape
    if tolerance and value_count > MAX_EXACT_VALUE_COUNT:
        return _find_numerical_subspace(statistics, features, prior, tolerance)
    if value_count < feature_count:
        return _find_value_subspace(features, prior)
    return None


def _find_value_subspace(features: Features, prior: CorePrior) -> Subspace:
    """Return the span of U < M distinct values with the features F (U, M).

    It is the first U columns of ``Δ^(−1/2) Q``, for the QR decomposition ``(F Δ^(−1/2))ᵀ = Q T``.
    """
    value_count, feature_count = features.values.shape
    scales = np.sqrt(prior.feature_precision)[:, None]
    reflectors = np.zeros((feature_count, feature_count), order="F")
    reflectors[:, :value_count], coefficients, *_ = lapack.dgeqrf(features.values.T / scales)
    directions = lapack.dorgqr(reflectors, coefficients, overwrite_a=True)[0] / scales
    return Subspace(directions[:, :value_count], directions[:, value_count:])


def _find_numerical_subspace(
    statistics: Statistics, features: Features, prior: CorePrior, tolerance: float
) -> Subspace | None:
    """Return the eigenvectors of ``S = Δ^(−1/2) (Σ_i A_ii / λ_i) Δ^(−1/2)`` above ``tolerance``.

    A_ii (M, M) is the Gram matrix's diagonal block for rank entry i. So an eigenvalue of S bounds
    the ratio of the data's precision to the prior's, for every weight along its eigenvector.
    An eigenvalue above `MAX_OMITTED_RATIO` times the largest is always kept: near f = 0 all are
    small, and the fit can recover only through those directions.
    """
    packing = get_packing(prior.mean.shape[:-1])
    diagonal = packing.positions.diagonal()
    pair_sums = statistics.gram[:, diagonal] @ (packing.scales[diagonal] / prior.rank_precision)
    scales = np.sqrt(prior.feature_precision)[:, None]
    ratio = (pair_sums @ features.products.reshape(len(pair_sums), -1)).reshape(len(scales), -1)
    ratio /= scales * scales.T
    if not np.isfinite(ratio).all():
        raise NumericalError("a precision matrix is not finite and positive definite")
    eigenvalues, eigenvectors, _ = lapack.dsyev(ratio, overwrite_a=True)
    threshold = min(tolerance, MAX_OMITTED_RATIO * eigenvalues[-1])
    omitted_count = min(int(np.searchsorted(eigenvalues, threshold)), features.size - 1)
    omitted_count = max(omitted_count, features.size - len(features))
    if not omitted_count:
        return None
    directions = eigenvectors / scales
    return Subspace(directions[:, omitted_count:], directions[:, :omitted_count])


def project_products(products: Array, matrix: Array) -> Array:
    """Return ``matrixᵀ products[k] matrix`` (K, u, u), for a ``matrix`` (M, u)."""
    pair_count, feature_count, _ = products.shape
    half_projected = products.reshape(-1, feature_count) @ matrix
    return np.ascontiguousarray(matrix.T) @ half_projected.reshape(pair_count, feature_count, -1)


class CoreSystem(NamedTuple):
    """``(A + P) w = b + P w₀`` (2-23) for a core's weights w (n, u) in some basis of u features.

    ``gram`` (K, positions) and ``products`` (K, u, u) define A. ``prior_precision`` is the diagonal
    of P, ``prior_mean`` is w₀ and ``shift`` is b, each (n, u).
    """

    ranks: tuple[int, ...]
    gram: Array
    products: Array
    shift: Array
    prior_precision: Array
    prior_mean: Array

    def solve_with[T](self, solver: Callable[[Array, Array], T], jitter: float) -> T:
        """Return ``solver(A + P, b + P w₀)``, with ``jitter`` times A's mean diagonal added to P.

        On noise-free data τ grows until the rounding error of A exceeds P. So a nonzero ``jitter``
        is multiplied by 100 whenever the solver raises `NumericalError`.
        """
        shift = (self.shift + self.prior_precision * self.prior_mean).ravel()
        while True:
            precision = unpack_gram(self.gram, self.products, self.ranks)
            diagonal = precision.reshape(-1)[:: len(precision) + 1]
            ridge = jitter * abs(diagonal.mean()) if jitter else 0.0
            diagonal += self.prior_precision.ravel() + ridge
            try:
                return solver(precision, shift)
            except NumericalError:
                if not 0.0 < jitter < MAX_JITTER:
                    raise
                jitter *= 100.0


def build_system(
    statistics: Statistics, features: Features, prior: CorePrior, subspace: Subspace | None
) -> CoreSystem:
    """Return a core's system on ``subspace.loading``, or on all features if that is None."""
    ranks = prior.mean.shape[:-1]
    rank_precision = prior.rank_precision[:, None]
    prior_mean = prior.mean.reshape(-1, features.size)
    if subspace is None:
        precision = rank_precision * prior.feature_precision
        return CoreSystem(
            ranks, statistics.gram, features.products, statistics.shift.T, precision, prior_mean
        )
    loading = subspace.loading
    return CoreSystem(
        ranks=ranks,
        gram=statistics.gram,
        products=project_products(features.products, loading),
        shift=statistics.shift.T @ loading,
        prior_precision=np.repeat(rank_precision, loading.shape[1], axis=1),
        prior_mean=(prior_mean * prior.feature_precision) @ loading,
    )
