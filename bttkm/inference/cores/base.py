"""The protocols of a core's posterior, and the records that the sweep exchanges with it.

A core's array has its rank axes first and its features last: (R, R', M) in a tensor train and
(R, M) in a CP network. Nothing in this package depends on which of the two it is.
"""

from functools import reduce
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from bttkm.inference.rows.packing import Index
from bttkm.typing import Array


class Transfer(NamedTuple):
    """The moments of a core that propagate the accumulators across it (2-25, 2-26).

    ``mean`` (M, n) is E[W] and propagates G. ``second_moment`` (K, positions) is the packed
    E[W ⊗ W] for each pair function, and propagates H.
    """

    ranks: tuple[int, ...]
    mean: Array
    second_moment: Array


class Statistics(NamedTuple):
    """The sufficient statistics of a core's update (2-20, 2-27), summed over the rows.

    ``shift`` (M, n) sums ``ω z φ GL GR``, and ``gram`` (K, positions) sums ``ω ψ HL HR``.
    """

    shift: Array
    gram: Array


class CorePrior(NamedTuple):
    """``W ~ N(mean, (Λ ⊗ Δ ⊗ Λ')⁻¹)`` (2-6), with λ of each rank axis and δ of each feature."""

    mean: Array
    rank_precisions: list[Array]
    feature_precision: Array

    @property
    def rank_precision(self) -> Array:
        """λ λ' of each rank entry, (n,)."""
        return compute_outer_product(self.rank_precisions).ravel()


class Deviations(NamedTuple):
    """Sums over the weights that share a rank entry and a δ, each (*ranks, number of δ).

    ``squares`` sums (E[W] − W₀)², ``variance`` sums Var[W], and ``counts`` counts the weights.
    """

    squares: Array
    variance: Array
    counts: Array


class FittedCore(Protocol):
    """The part of q(W) that prediction needs."""

    @property
    def mean(self) -> Array: ...

    def compute_transfer(self, products: Array) -> Transfer:
        """Return the core's moments for a basis with these pair ``products`` (K, M, M)."""

    def sample_weights(self, count: int, rng: np.random.RandomState) -> Array:
        """Draw weights (count, *mean.shape) from the posterior."""

    def compute_feature_covariance(self, environment: Array) -> Array:
        """Return Cov[environment @ W] for an ``environment`` (n,): (M, M), or its diagonal (M,)."""

    def compute_covariance(self) -> Array:
        """Return the dense covariance of ``mean.ravel()``."""


class Core(Protocol):
    """A Gaussian q(W) during training."""

    @property
    def mean(self) -> Array: ...

    @property
    def log_det(self) -> float:
        """ln det Σ, or NaN between a pruning step and the next update."""

    def compute_deviations(self, prior_mean: Array) -> Deviations:
        """Return the squared deviations from ``prior_mean`` and the variances of the weights."""

    def compute_transfer(self, products: Array) -> Transfer:
        """Return E[W] and ``E[W ⊗ W] = mean ⊗ mean + Σ`` for these pair ``products`` (K, M, M)."""

    def compute_weighted_moment(self, feature_precision: Array) -> Array:
        """Return the packed ``Σ_m δ_m E[W_m ⊗ W_m]``, (1, positions)."""

    def transform_axis(self, axis: int, matrix: Array) -> Core:
        """Return the posterior of the core with one rank ``axis`` multiplied by ``matrix``."""

    def select_features(self, feature_indices: Index) -> Core:
        """Return the marginal posterior of the features at ``feature_indices``."""

    def to_fitted(self) -> FittedCore:
        """Return the same posterior, with its covariance stored as a factor."""


def compute_outer_product(vectors: list[Array]) -> Array:
    """Return the tensor with one axis for each of ``vectors``, and their products as entries."""
    return reduce(np.multiply.outer, vectors)


def multiply_axis(matrix: Array, tensor: Array, axis: int) -> Array:
    """Return the mode product: ``matrix`` applied to every fibre of ``tensor`` along ``axis``."""
    shape = tensor.shape
    product = matrix @ tensor.reshape(prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :]))
    return product.reshape(*shape[:axis], len(matrix), *shape[axis + 1 :])
