"""A core with one covariance for each feature's slice: ``q(W) = Π_m q(W[..., m])``.

This is a finer mean-field factorisation, so the ELBO is still a lower bound. The optimum has the
mean of the full posterior, and ``Σ_m = (A_mm + P_m)⁻¹`` from the diagonal blocks of the Gram matrix
A. Features that are principal components are nearly uncorrelated under A, so little is lost, and an
update costs M R⁶ instead of M³ R⁶.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bttkm.inference.column import Features
from bttkm.inference.cores.base import CorePrior, Deviations, Statistics, Transfer, multiply_axis
from bttkm.inference.cores.root import factorize_covariances
from bttkm.inference.gaussian import (
    DEFAULT_TOLERANCE,
    Tolerance,
    conjugate_gradients,
    invert_blocks,
)
from bttkm.inference.rows.packing import Index, pack_blocks, unpack_blocks
from bttkm.typing import Array


@dataclass(frozen=True)
class SliceCore:
    """A `Core` with ``mean`` (*ranks, M) and one of ``covariances`` (M, n, n) for each slice."""

    mean: Array
    covariances: Array

    @cached_property
    def log_det(self) -> float:
        return float(np.linalg.slogdet(self.covariances)[1].sum())

    def compute_deviations(self, prior_mean: Array) -> Deviations:
        variance = self.covariances.diagonal(axis1=1, axis2=2).T.reshape(self.mean.shape)
        return Deviations((self.mean - prior_mean) ** 2, variance, np.ones(self.mean.shape))

    def compute_transfer(self, products: Array) -> Transfer:
        pair_count, feature_count, _ = products.shape
        ranks = self.mean.shape[:-1]
        mean = np.ascontiguousarray(self.mean.reshape(-1, feature_count).T)
        blocks = (mean.T @ (products @ mean)).reshape(pair_count, -1)
        diagonals = products.diagonal(axis1=1, axis2=2).copy()
        blocks += diagonals @ self.covariances.reshape(feature_count, -1)
        return Transfer(ranks, mean, pack_blocks(blocks, ranks))

    def compute_weighted_moment(self, feature_precision: Array) -> Array:
        return self.compute_transfer(np.diag(feature_precision)[None]).second_moment

    def transform_axis(self, axis: int, matrix: Array) -> SliceCore:
        ranks = self.mean.shape[:-1]
        mean = multiply_axis(matrix, self.mean, axis)
        covariances = self.covariances.reshape(-1, *ranks, *ranks)
        covariances = multiply_axis(matrix, covariances, 1 + axis)
        covariances = multiply_axis(matrix, covariances, 1 + len(ranks) + axis)
        return SliceCore(mean, covariances.reshape(len(covariances), mean[..., 0].size, -1))

    def select_features(self, feature_indices: Index) -> SliceCore:
        return SliceCore(self.mean[..., feature_indices], self.covariances[feature_indices])

    def to_fitted(self) -> FittedSlices:
        covariance_factors = factorize_covariances(self.covariances)
        return FittedSlices(np.ascontiguousarray(self.mean), covariance_factors)


@dataclass(frozen=True)
class FittedSlices:
    """A `FittedCore` with ``Σ_m = L[m] L[m]ᵀ``, where L is ``covariance_factors`` (M, n, n)."""

    mean: Array
    covariance_factors: Array

    def to_core(self) -> SliceCore:
        """Return the same posterior with explicit covariances, in double precision."""
        factors = self.covariance_factors.astype(float)
        return SliceCore(self.mean, factors @ factors.swapaxes(1, 2))

    def compute_transfer(self, products: Array) -> Transfer:
        return self.to_core().compute_transfer(products)

    def sample_weights(self, count: int, rng: np.random.RandomState) -> Array:
        noise = rng.standard_normal((*self.covariance_factors.shape[:2], count))
        deviations = self.covariance_factors @ noise
        return self.mean + deviations.T.reshape(count, *self.mean.shape)

    def compute_feature_covariance(self, environment: Array) -> Array:
        return np.square(environment @ self.covariance_factors).sum(axis=1)

    def compute_covariance(self) -> Array:
        covariances = self.to_core().covariances
        covariance = np.einsum("mij,mk->imjk", covariances, np.eye(len(covariances)))
        return covariance.reshape(self.mean.size, -1)


def update_slice_core(
    statistics: Statistics,
    features: Features,
    prior: CorePrior,
    previous_mean: Array,
    jitter: float = 0.0,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
) -> SliceCore:
    """Return the core with ``Σ_m = (A_mm + P_m)⁻¹`` and ``(A + P) mean ≈ b + P W₀``.

    Conjugate gradients start at ``previous_mean``, use the Σ_m as the preconditioner and stop at
    ``tolerance``. Each step raises the ELBO. A is implicit: ``A X = Σ_k products[k] X gram[k]``.
    The terms of that sum largely cancel, so in single precision A would not be positive definite.
    """
    grams = unpack_blocks(statistics.gram, prior.mean.shape[:-1])
    pair_count, entry_count, _ = grams.shape
    feature_count = features.size
    diagonal_blocks = features.square_coefficients @ grams.reshape(pair_count, -1)
    covariances, prior_precision = invert_blocks(
        diagonal_blocks.reshape(feature_count, entry_count, entry_count),
        prior.feature_precision[:, None] * prior.rank_precision,
        jitter,
    )
    stacked_products = features.stacked_products
    stacked_grams = grams.reshape(-1, entry_count)

    def multiply_precision(weights: Array) -> Array:
        gram_product = (stacked_products @ weights).reshape(feature_count, -1) @ stacked_grams
        return gram_product + prior_precision * weights

    def precondition_residual(residual: Array) -> Array:
        return (covariances @ residual[:, :, None])[:, :, 0]

    shift = statistics.shift + prior_precision * prior.mean.reshape(entry_count, -1).T
    initial_mean = previous_mean.reshape(entry_count, -1).T
    mean = conjugate_gradients(
        multiply_precision, precondition_residual, shift, initial_mean, tolerance
    )
    return SliceCore(mean.T.copy().reshape(prior.mean.shape), covariances)
