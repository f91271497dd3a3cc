"""A core with one full covariance, and its update (2-22, 2-23). This is the thesis's posterior."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from bttkm.inference.column import Features
from bttkm.inference.cores.base import (
    CorePrior,
    Deviations,
    Statistics,
    Transfer,
    compute_outer_product,
    multiply_axis,
)
from bttkm.inference.cores.root import factorize_covariance
from bttkm.inference.cores.subspace import build_system, find_subspace, project_products
from bttkm.inference.gaussian import solve_gaussian
from bttkm.inference.rows.packing import Index, pack_blocks, pack_gram
from bttkm.typing import Array


def _compute_kronecker_product(matrices: tuple[Array, ...]) -> Array:
    """Return the Kronecker product of square ``matrices``, without the overhead of `numpy.kron`."""

    def multiply_pair(left: Array, right: Array) -> Array:
        return (left[:, None, :, None] * right[:, None]).reshape(len(left) * len(right), -1)

    return reduce(multiply_pair, matrices)


class Projection(NamedTuple):
    """Pair ``products`` (K, M, M), and their projection (K, u, u) onto a core's ``loading``."""

    products: Array
    projected_products: Array


@dataclass(frozen=True)
class FullCore:
    """``q(W) = N(mean, Σ)``, with ``Σ = (I ⊗ L)(T + Tᵀ)(I ⊗ L)ᵀ + ⊗ prior_factors``.

    T is ``covariance_triangle`` (*ranks, u, *ranks, u), the covariance in the u feature directions
    that the data span. L is ``loading`` (M, u), which maps them to the features; None is the
    identity. ``prior_factors`` has one matrix per axis, whose Kronecker product is the prior
    covariance in the other directions; it is empty if there are none. The methods are those of
    `Core`.
    """

    mean: Array
    covariance_triangle: Array
    loading: Array | None
    prior_factors: tuple[Array, ...]
    log_det: float
    cached_projection: Projection | None = None

    @classmethod
    def from_variance(cls, mean: Array, variance: float) -> FullCore:
        """Return the core with ``Σ = variance · I``."""
        *ranks, feature_count = mean.shape
        triangle = np.zeros((*ranks, 0, *ranks, 0))
        loading = np.zeros((feature_count, 0))
        if not variance:
            return cls(mean, triangle, loading, (), np.nan)
        factors = (*(np.eye(rank) for rank in ranks), variance * np.eye(feature_count))
        return cls(mean, triangle, loading, factors, mean.size * np.log(variance))

    @property
    def ranks(self) -> tuple[int, ...]:
        return self.mean.shape[:-1]

    @property
    def _triangle_blocks(self) -> Array:
        """``covariance_triangle`` as (n, u, n, u)."""
        shape = prod(self.ranks), self.covariance_triangle.shape[-1]
        return self.covariance_triangle.reshape(shape * 2)

    @cached_property
    def variance(self) -> Array:
        """The diagonal of Σ (2-31), in the shape of ``mean``."""
        if self.loading is None:
            variance = 2.0 * self.covariance_triangle.reshape(self.mean.size, -1).diagonal()
        else:
            blocks = np.einsum("iuiv->iuv", self._triangle_blocks)
            pairs = self.loading[:, :, None] * (2.0 * self.loading[:, None, :])
            variance = blocks.reshape(len(blocks), -1) @ pairs.reshape(len(pairs), -1).T
        variance = variance.reshape(self.mean.shape)
        if not self.prior_factors:
            return variance
        diagonals = [factor.diagonal() for factor in self.prior_factors]
        return variance + compute_outer_product(diagonals)

    def compute_deviations(self, prior_mean: Array) -> Deviations:
        return Deviations((self.mean - prior_mean) ** 2, self.variance, np.ones(self.mean.shape))

    def compute_weighted_moment(self, feature_precision: Array) -> Array:
        return self.compute_transfer(np.diag(feature_precision)[None]).second_moment

    def compute_transfer(self, products: Array) -> Transfer:
        mean = np.ascontiguousarray(self.mean.reshape(-1, self.mean.shape[-1]).T)
        second_moment = pack_blocks(project_products(products, mean), self.ranks)
        if self.prior_factors:
            rank_covariance = _compute_kronecker_product(self.prior_factors[:-1])
            traces = products.reshape(len(products), -1) @ self.prior_factors[-1].reshape(-1, 1)
            second_moment += traces * pack_blocks(rank_covariance[None], self.ranks)
        if self.covariance_triangle.size:
            products = self._project_onto_loading(products)
            # Packing sums symmetric pairs of entries, so 2 T packs to the same values as T + Tᵀ.
            second_moment += 2.0 * pack_gram(self.covariance_triangle, products, self.ranks)
        return Transfer(self.ranks, mean, second_moment)

    def _project_onto_loading(self, products: Array) -> Array:
        """Return ``Lᵀ products L`` (K, u, u), reusing the result of the update if possible."""
        if self.loading is None:
            return products
        if self.cached_projection and self.cached_projection.products is products:
            return self.cached_projection.projected_products
        return project_products(products, self.loading)

    def transform_axis(self, axis: int, matrix: Array) -> FullCore:
        mean = multiply_axis(matrix, self.mean, axis)
        triangle = multiply_axis(matrix, self.covariance_triangle, axis)
        triangle = multiply_axis(matrix, triangle, axis + self.mean.ndim)
        prior_factors = tuple(
            matrix @ factor @ matrix.T if factor_axis == axis else factor
            for factor_axis, factor in enumerate(self.prior_factors)
        )
        log_det = np.nan
        if matrix.shape[0] == matrix.shape[1]:
            fibre_count = self.mean.size // len(matrix)
            log_det = self.log_det + 2.0 * fibre_count * np.linalg.slogdet(matrix)[1]
        return FullCore(mean, triangle, self.loading, prior_factors, log_det)

    def select_features(self, feature_indices: Index) -> FullCore:
        core = replace(
            self, mean=self.mean[..., feature_indices], log_det=np.nan, cached_projection=None
        )
        if self.prior_factors:
            feature_factor = self.prior_factors[-1][np.ix_(feature_indices, feature_indices)]
            core = replace(core, prior_factors=(*self.prior_factors[:-1], feature_factor))
        if self.loading is not None:
            return replace(core, loading=self.loading[feature_indices])
        triangle = self.covariance_triangle.take(feature_indices, self.mean.ndim - 1)
        return replace(core, covariance_triangle=triangle.take(feature_indices, -1))

    def compute_covariance(self) -> Array:
        """Return Σ as a dense (n M, n M) matrix."""
        blocks = self._triangle_blocks
        if self.loading is not None:
            blocks = multiply_axis(self.loading, blocks, 1) @ self.loading.T
        triangle = blocks.reshape(self.mean.size, self.mean.size)
        covariance = triangle + triangle.T
        if self.prior_factors:
            covariance += _compute_kronecker_product(self.prior_factors)
        return covariance

    def to_fitted(self) -> FittedFull:
        covariance_factor = factorize_covariance(self.compute_covariance())
        return FittedFull(np.ascontiguousarray(self.mean), covariance_factor)


@dataclass(frozen=True)
class FittedFull:
    """A `FittedCore` with ``Σ = L Lᵀ``, where L is ``covariance_factor`` (n M, any)."""

    mean: Array
    covariance_factor: Array

    def compute_transfer(self, products: Array) -> Transfer:
        covariance = self.covariance_factor @ self.covariance_factor.T
        half_covariance = (0.5 * covariance).reshape(self.mean.shape * 2)
        return FullCore(self.mean, half_covariance, None, (), np.nan).compute_transfer(products)

    def sample_weights(self, count: int, rng: np.random.RandomState) -> Array:
        noise = rng.standard_normal((count, self.covariance_factor.shape[1]))
        deviations = noise @ self.covariance_factor.T
        return self.mean + deviations.reshape(count, *self.mean.shape)

    def compute_feature_covariance(self, environment: Array) -> Array:
        shape = len(environment), self.mean.shape[-1], self.covariance_factor.shape[1]
        factor = np.tensordot(environment, self.covariance_factor.reshape(shape), 1)
        return factor @ factor.T

    def compute_covariance(self) -> Array:
        factor = self.covariance_factor.astype(float)
        return factor @ factor.T


def update_full_core(
    statistics: Statistics,
    features: Features,
    prior: CorePrior,
    jitter: float = 0.0,
    subspace_tol: float = 0.0,
) -> FullCore:
    """Return the core with ``Σ = (A + P)⁻¹`` and ``mean = Σ (b + P W₀)`` (2-23).

    A and b come from ``statistics``, and ``P = Λ ⊗ Δ ⊗ Λ'`` and W₀ from ``prior``. The solve is
    restricted to the result of `find_subspace` for ``subspace_tol``. `CoreSystem.solve_with`
    describes ``jitter``.
    """
    subspace = find_subspace(statistics, features, prior, subspace_tol)
    system = build_system(statistics, features, prior, subspace)
    mean, triangle, log_det = system.solve_with(solve_gaussian, jitter)
    triangle = triangle.reshape((*system.ranks, system.shift.shape[1]) * 2)
    if subspace is None:
        return FullCore(mean.reshape(prior.mean.shape), triangle, None, (), log_det)

    loading, complement = subspace
    deviation = (mean.reshape(system.shift.shape) - system.prior_mean) @ loading.T
    mean = prior.mean + deviation.reshape(prior.mean.shape)
    rank_covariances = [np.diag(1.0 / precision) for precision in prior.rank_precisions]
    prior_factors = (*rank_covariances, complement @ complement.T)
    rank_precision = prior.rank_precision
    log_det -= complement.shape[1] * np.log(rank_precision).sum()
    log_det -= len(rank_precision) * np.log(prior.feature_precision).sum()
    projection = Projection(features.products, system.products)
    return FullCore(mean, triangle, loading, prior_factors, log_det, projection)
