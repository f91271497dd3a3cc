"""Draws from the Gaussian conditional of one core, given all other variables.

A draw is a `Core` with zero covariance, so the engine's passes treat it like any posterior.
"""

import numpy as np
from scipy.linalg import blas

from bttkm.inference.column import Features, Indicators
from bttkm.inference.cores.base import CorePrior, Statistics
from bttkm.inference.cores.full import FullCore
from bttkm.inference.cores.levels import LevelCore, solve_levels
from bttkm.inference.cores.root import compute_covariance_factors
from bttkm.inference.cores.slices import SliceCore
from bttkm.inference.cores.subspace import build_system, find_subspace
from bttkm.inference.gaussian import solve_mean
from bttkm.typing import Array


def sample_full_core(
    statistics: Statistics,
    features: Features,
    prior: CorePrior,
    rng: np.random.Generator,
    jitter: float = 0.0,
    subspace_tol: float = 0.0,
) -> FullCore:
    """Draw W from ``N(Σ (b + P W₀), Σ)``, with ``Σ = (A + P)⁻¹`` as in `update_full_core`.

    With ``A + P = L Lᵀ`` the draw is ``mean + L⁻ᵀ ε``, so no inverse is formed. The directions
    outside the data's subspace are drawn from the prior.
    """
    subspace = find_subspace(statistics, features, prior, subspace_tol)
    system = build_system(statistics, features, prior, subspace)
    mean, cholesky = system.solve_with(solve_mean, jitter)
    weights = mean + blas.dtrsv(cholesky, rng.standard_normal(len(mean)), lower=True, trans=1)
    if subspace is None:
        return FullCore.from_variance(weights.reshape(prior.mean.shape), 0.0)

    loading, complement = subspace
    rank_precision = prior.rank_precision[:, None]
    noise = rng.standard_normal((len(rank_precision), complement.shape[1]))
    deviation = (weights.reshape(system.shift.shape) - system.prior_mean) @ loading.T
    deviation += (noise / np.sqrt(rank_precision)) @ complement.T
    return FullCore.from_variance(prior.mean + deviation.reshape(prior.mean.shape), 0.0)


def sample_level_core(
    statistics: Statistics,
    features: Indicators,
    prior: CorePrior,
    previous: LevelCore,
    rng: np.random.Generator,
    jitter: float = 0.0,
) -> LevelCore:
    """Draw a category's core jointly: the shared slice from its marginal, then each level."""
    ranks = prior.mean.shape[:-1]
    solution = solve_levels(statistics, features, prior, previous.loading, jitter)
    shared = solution.shared_mean + _sample_deviations(solution.marginal_covariance[None], rng)[0]
    effect_deviations = _sample_deviations(solution.effect_covariances, rng)
    return LevelCore(
        shared=SliceCore(shared.reshape(*ranks, 1), np.zeros((1, len(shared), len(shared)))),
        loading=solution.loading.reshape(*ranks, -1),
        effects=solution.compute_effect_means(shared) + effect_deviations,
        covariances=np.zeros_like(solution.effect_covariances),
    )


def _sample_deviations(covariances: Array, rng: np.random.Generator) -> Array:
    """Draw one vector from N(0, Σ) for each of ``covariances`` (B, n, n)."""
    noise = rng.standard_normal(covariances.shape[:2])
    return np.matvec(compute_covariance_factors(covariances), noise)
