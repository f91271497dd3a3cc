"""Initial values of the cores."""

import numpy as np

from bttkm.inference.column import Column, Indicators
from bttkm.inference.cores.base import Core
from bttkm.inference.cores.full import FullCore
from bttkm.inference.cores.levels import LevelCore
from bttkm.inference.networks import Network
from bttkm.inference.posterior import Factor, Posterior
from bttkm.typing import Array

IDENTITY_INIT_STD = 0.5  # divided by √D, so that the product of the cores stays of order 1


def initialize_posterior(
    network: Network,
    columns: list[Column],
    means: list[Array],
    variance: float = 0.0,
    rank_precision: float = 1.0,
    feature_precision: float = 1.0,
) -> Posterior:
    """Return the posterior whose cores are N(``means``, ``variance`` · I), with W₀ = 0.

    Every free λ is ``rank_precision``, and every δ is ``feature_precision``.
    """
    factors = []
    for column_index, (column, mean) in enumerate(zip(columns, means, strict=True)):
        core: Core
        if isinstance(column.features, Indicators):
            core = LevelCore.from_variance(mean[..., 0], variance, column.features.n_levels)
        else:
            core = FullCore.from_variance(mean, variance)
        feature_count = mean.shape[-1]
        factor = Factor(
            core=core,
            prior_mean=np.zeros_like(mean),
            feature_precision=np.full(feature_count, feature_precision),
            column_index=column_index,
            feature_indices=np.arange(feature_count),
        )
        factors.append(factor)
    rank_precisions = []
    for core_axes in network.list_bond_axes(len(means)):
        if core_axes:
            core_index, axis = core_axes[0]
            rank_precisions.append(np.full(means[core_index].shape[axis], rank_precision))
        else:
            rank_precisions.append(np.ones(1))
    return Posterior(network, factors, rank_precisions)


def make_identities(network: Network, core_count: int, rank: int) -> list[Array]:
    """Return one slice (*ranks) for each core, such that their product is 1."""
    return [network.make_identity(index, core_count, rank) for index in range(core_count)]


def draw_random_means(
    network: Network, columns: list[Column], rank: int, rng: np.random.RandomState
) -> list[Array]:
    """Draw the weights (*ranks, M) of each core from N(0, 1)."""
    identities = make_identities(network, len(columns), rank)
    return [
        rng.standard_normal((*identity.shape, column.features.size))
        for identity, column in zip(identities, columns, strict=True)
    ]


def draw_near_identity_means(
    network: Network, columns: list[Column], rank: int, rng: np.random.RandomState
) -> list[Array]:
    """Draw the weights ``I c_m + noise``, where ``Σ c_m φ_m ≈ 1``, so that f ≈ 1 at any D."""
    noises = draw_random_means(network, columns, rank, rng)
    identities = make_identities(network, len(columns), rank)
    std = IDENTITY_INIT_STD / np.sqrt(len(columns))
    means = []
    for identity, column, noise in zip(identities, columns, noises, strict=True):
        coefficients, feature_norm = fit_constant(column)
        means.append(identity[..., None] * coefficients + std * noise / feature_norm)
    return means


def fit_constant(column: Column) -> tuple[Array, float]:
    """Return the ridge coefficients c (M,) with ``φ @ c ≈ 1``, and the RMS of ‖φ‖ over the rows."""
    if isinstance(column.features, Indicators):
        return np.array([1.0, 0.0]), 1.0
    values = column.features.values
    second_moment = (values.T * column.value_fractions) @ values
    mean_squared_norm = np.trace(second_moment)
    ridge = 1e-6 * mean_squared_norm * np.eye(len(second_moment))
    coefficients = np.linalg.solve(second_moment + ridge, column.value_fractions @ values)
    return coefficients, np.sqrt(mean_squared_norm)
