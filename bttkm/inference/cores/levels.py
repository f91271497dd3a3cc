"""The core of a category: level l has the matrix ``shared + U_l``, where U_l is a random effect.

Each row has one level, so the Gram matrix is block-diagonal over the L levels and the system is an
arrowhead: one batched solve eliminates the levels and leaves the shared slice. The cost is linear
in L. There are two δ, one for the shared slice and one for all U_l. A level with no rows keeps its
prior, which gives the prediction for an unseen level.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bttkm.inference.column import Indicators
from bttkm.inference.cores.base import CorePrior, Deviations, Statistics, Transfer, multiply_axis
from bttkm.inference.cores.root import factorize_covariances
from bttkm.inference.cores.slices import FittedSlices, SliceCore
from bttkm.inference.gaussian import invert_blocks
from bttkm.inference.rows.packing import Index, get_packing, pack_blocks, unpack_blocks
from bttkm.typing import Array

CONSTANT_PRODUCTS = np.ones((1, 1, 1))  # the pair products of the single feature φ = 1


@dataclass(frozen=True)
class LevelCore:
    """A `Core` with ``U_l = loading @ u_l`` and ``u_l ~ N(effects[l], covariances[l])``.

    With F free entries per level, ``loading`` is (*ranks, F), ``effects`` is (L, F) and
    ``covariances`` is (L, F, F).
    """

    shared: SliceCore
    loading: Array
    effects: Array
    covariances: Array

    @classmethod
    def from_variance(cls, shared_mean: Array, variance: float, level_count: int) -> LevelCore:
        """Return the core with U = 0, whose shared slice is N(``shared_mean``, variance · I)."""
        shared = SliceCore(shared_mean[..., None], variance * np.eye(shared_mean.size)[None])
        loading = np.zeros(shared.mean.shape)
        return cls(shared, loading, np.zeros((level_count, 1)), np.zeros((level_count, 1, 1)))

    @cached_property
    def mean(self) -> Array:
        """The mean matrix of each level, (*ranks, L)."""
        return self.shared.mean + self.loading @ self.effects.T

    @cached_property
    def log_det(self) -> float:
        """ln det Σ of the shared slice and the U_l. Unlike that of the u_l, it has the gauge."""
        loading = self._flat_loading
        log_jacobian = np.linalg.slogdet(loading.T @ loading)[1]
        level_log_dets = np.linalg.slogdet(self.covariances)[1] + log_jacobian
        return self.shared.log_det + float(level_log_dets.sum())

    @property
    def _flat_loading(self) -> Array:
        return self.loading.reshape(-1, self.loading.shape[-1])

    @property
    def _effect_moments(self) -> Array:
        """``E[u_l u_lᵀ]``, (L, F, F)."""
        return self.covariances + self.effects[:, :, None] * self.effects[:, None, :]

    def compute_deviations(self, prior_mean: Array) -> Deviations:
        loading = self.loading

        def project_diagonal(matrix: Array) -> Array:
            return ((loading @ matrix) * loading).sum(axis=-1, keepdims=True)

        counts_per_level = loading.any(axis=-1, keepdims=True)
        if loading.shape[-1] == 1 and counts_per_level.any():
            # A rotation of the bond distributes the single weight over the rank entries.
            counts_per_level = loading**2 / np.square(loading).sum()
        levels = Deviations(
            squares=project_diagonal(self.effects.T @ self.effects),
            variance=project_diagonal(self.covariances.sum(axis=0)),
            counts=len(self.effects) * counts_per_level,
        )
        shared = self.shared.compute_deviations(prior_mean[..., :1])
        return Deviations(*(np.concatenate(pair, -1) for pair in zip(shared, levels, strict=True)))

    def compute_transfer(self, products: Array) -> Transfer:
        """Return the moments of each level's matrix. ``products`` is unused."""
        ranks, shared_mean, shared_moment = self.shared.compute_transfer(CONSTANT_PRODUCTS)
        loading = self._flat_loading.T
        cross_moment = self.effects @ pack_blocks(2.0 * loading[:, :, None] * shared_mean, ranks)
        second_moment = shared_moment + cross_moment + self._pack_moments(self._effect_moments)
        return Transfer(ranks, shared_mean + self.effects @ loading, second_moment)

    def compute_weighted_moment(self, feature_precision: Array) -> Array:
        shared_moment = self.shared.compute_weighted_moment(feature_precision[:1])
        level_moment = self._pack_moments(self._effect_moments.sum(axis=0, keepdims=True))
        return shared_moment + feature_precision[1] * level_moment

    def _pack_moments(self, effect_moments: Array) -> Array:
        """Map second moments of u, (B, F, F), to packed second moments of U, (B, positions)."""
        loading = self._flat_loading
        ranks = self.loading.shape[:-1]
        if loading.shape[1] == 1:
            return effect_moments[:, 0] * pack_blocks((loading * loading.T)[None], ranks)
        return pack_blocks(loading @ effect_moments @ loading.T, ranks)

    def transform_axis(self, axis: int, matrix: Array) -> LevelCore:
        shared = self.shared.transform_axis(axis, matrix)
        loading = multiply_axis(matrix, self.loading, axis)
        return LevelCore(shared, loading, self.effects, self.covariances)

    def select_features(self, feature_indices: Index) -> LevelCore | SliceCore:
        """Return the whole core, or its shared slice if only the first δ is selected."""
        return self if len(feature_indices) > 1 else self.shared

    def to_fitted(self) -> FittedLevels:
        return FittedLevels(
            shared=self.shared.to_fitted(),
            loading=self.loading.copy(),
            effects=self.effects.astype(np.float32),
            covariance_factors=factorize_covariances(self.covariances),
        )


@dataclass(frozen=True)
class FittedLevels:
    """The `FittedCore` of a `LevelCore`, with a factor (L, F, F) of each level's covariance."""

    shared: FittedSlices
    loading: Array
    effects: Array
    covariance_factors: Array

    @cached_property
    def mean(self) -> Array:
        """The mean matrix of each level, (*ranks, L)."""
        return self.shared.mean + self.loading @ self.effects.T

    def compute_transfer(self, products: Array) -> Transfer:
        levels = FittedSlices(self.effects.T.astype(float), self.covariance_factors).to_core()
        core = LevelCore(self.shared.to_core(), self.loading, levels.mean.T, levels.covariances)
        return core.compute_transfer(products)

    def sample_weights(self, count: int, rng: np.random.RandomState) -> Array:
        effects = FittedSlices(self.effects.T, self.covariance_factors).sample_weights(count, rng)
        shared = self.shared.sample_weights(count, rng)
        return shared + np.einsum("...f,sfl->s...l", self.loading, effects)

    def compute_feature_covariance(self, environment: Array) -> Array:
        """Return each level's variance (L,) without the shared slice, which contrasts cancel."""
        projection = environment @ self.loading.reshape(len(environment), -1)
        return np.square(projection @ self.covariance_factors).sum(axis=1)

    def compute_covariance(self) -> Array:
        loading = self.loading.reshape(-1, self.loading.shape[-1])
        covariance = FittedSlices(self.mean, loading @ self.covariance_factors).compute_covariance()
        level_count = len(self.effects)
        covariance += np.kron(self.shared.compute_covariance(), np.ones((level_count, level_count)))
        return covariance


class LevelSolution(NamedTuple):
    """The joint Gaussian of the shared slice s (n,) and the effects u (L, F), given other cores.

    s has the mean ``shared_mean`` and the covariance ``marginal_covariance``, or
    ``conditional_covariance`` given u. Given s, u_l has the mean
    ``effect_offsets[l] − effect_slopes[l] @ s`` and the covariance ``effect_covariances[l]``.
    ``loading`` (n, F) maps u_l to U_l.
    """

    loading: Array
    shared_mean: Array
    marginal_covariance: Array
    conditional_covariance: Array
    effect_offsets: Array
    effect_slopes: Array
    effect_covariances: Array

    def compute_effect_means(self, shared: Array) -> Array:
        """Return E[u | s] (L, F) for the shared slice s = ``shared`` (n,)."""
        slopes = self.effect_slopes.reshape(-1, len(shared))
        return self.effect_offsets - (slopes @ shared).reshape(self.effect_offsets.shape)


def solve_levels(
    statistics: Statistics,
    features: Indicators,
    prior: CorePrior,
    previous_loading: Array,
    jitter: float = 0.0,
) -> LevelSolution:
    """Solve a category's arrowhead system through the Schur complement of the levels.

    Each level's Gram matrix has a block (F, F) on u_l and a coupling (F, n) with the shared slice.
    ``previous_loading`` gives the free direction of additive levels.
    """
    ranks = prior.mean.shape[:-1]
    shift, gram = statistics
    positions, scales, _ = get_packing(ranks)
    entry_count = len(positions)
    if features.additive and len(ranks) == 2:
        loading = _find_additive_direction(previous_loading)
        free_entries = np.flatnonzero(loading)
        free_positions = positions[free_entries]
        coefficients = loading[free_entries] * scales[free_positions]
        coupling = (gram.take(free_positions, axis=1) * coefficients).sum(axis=1, keepdims=True)
        level_grams = np.tensordot(coupling, loading, 1)
    else:
        loading = np.eye(entry_count)
        coupling = unpack_blocks(gram, ranks)
        level_grams = coupling.copy()
    shared_precision, level_precision = prior.feature_precision[:, None] * prior.rank_precision
    covariances, _ = invert_blocks(level_grams, level_precision @ loading**2, jitter)
    level_shifts = shift @ loading
    slopes = covariances @ coupling if loading.shape[1] > 1 else covariances * coupling
    flat_slopes = slopes.reshape(-1, entry_count)

    shared_gram = (gram.sum(axis=0) * scales)[positions]
    schur_complement = shared_gram - coupling.reshape(-1, entry_count).T @ flat_slopes
    (conditional_covariance, marginal_covariance), _ = invert_blocks(
        np.array([shared_gram, schur_complement]), shared_precision, jitter
    )
    prior_shift = shared_precision * prior.mean[..., 0].ravel()
    shared_shift = shift.sum(axis=0) + prior_shift - level_shifts.ravel() @ flat_slopes
    return LevelSolution(
        loading=loading,
        shared_mean=marginal_covariance @ shared_shift,
        marginal_covariance=marginal_covariance,
        conditional_covariance=conditional_covariance,
        effect_offsets=np.einsum("lfg,lg->lf", covariances, level_shifts),
        effect_slopes=slopes,
        effect_covariances=covariances,
    )


def update_level_core(
    statistics: Statistics,
    features: Indicators,
    prior: CorePrior,
    previous: LevelCore,
    jitter: float = 0.0,
) -> LevelCore:
    """Return the mean-field optimum: the exact joint mean, and ``(A + P)⁻¹`` block by block."""
    ranks = prior.mean.shape[:-1]
    solution = solve_levels(statistics, features, prior, previous.loading, jitter)
    shared_mean = solution.shared_mean.reshape(*ranks, 1)
    return LevelCore(
        shared=SliceCore(shared_mean, solution.conditional_covariance[None]),
        loading=solution.loading.reshape(*ranks, -1),
        effects=solution.compute_effect_means(solution.shared_mean),
        covariances=solution.effect_covariances,
    )


def _find_additive_direction(previous_loading: Array) -> Array:
    """Return the unit vector (n, 1) of the rank entry [0, 1], after any rotation of the bonds."""
    if previous_loading.any():
        return previous_loading.reshape(-1, 1) / np.linalg.norm(previous_loading)
    entry_index = min(1, previous_loading.shape[1] - 1)
    return np.eye(previous_loading.size, 1, -entry_index)
