"""Automatic relevance determination: the updates of the precisions δ and λ."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bttkm.inference.gamma import Gamma
from bttkm.inference.networks import CoreAxis
from bttkm.inference.posterior import Posterior, sum_onto_axis
from bttkm.typing import Array

MIN_PRECISION = 1e-5  # section 2-3
MAX_FIXED_POINT_RATIO = 3.0  # the largest factor by which MacKay's update changes δ in one sweep


class Relevance(NamedTuple):
    """MacKay's statistics of each feature of a core, both (M,).

    ``effective_count`` is γ, the number of the feature's weights that the data determine, and
    ``fixed_point`` is the next δ under MacKay's update.
    """

    effective_count: Array
    fixed_point: Array


class PrecisionStatistics(NamedTuple):
    """For each precision, the number of its weights and their ``Σ E[(W − W₀)²]``.

    Each square is multiplied by the other precisions of its weight.
    """

    counts: Array
    squares: Array


def compute_feature_statistics(posterior: Posterior, core_index: int) -> PrecisionStatistics:
    """Return the sufficient statistics of a core's δ, each (M,)."""
    weighted_squares, counts = posterior.compute_weighted_squares(core_index)
    precision = posterior.factors[core_index].feature_precision
    squares = sum_onto_axis(weighted_squares, -1) / precision
    return PrecisionStatistics(sum_onto_axis(counts, -1), squares)


def compute_bond_statistics(
    posterior: Posterior, bond: int, core_axes: list[CoreAxis]
) -> PrecisionStatistics:
    """Return the sufficient statistics of the λ of ``bond``, from the weights on ``core_axes``.

    In a tensor train each λ has ``R_{d−1} M_{d−1} + M_d R_{d+1}`` weights; 2-29 prints R_d.
    """
    precision = posterior.rank_precisions[bond]
    bond_squares = np.zeros(len(precision))
    bond_counts = np.zeros(len(precision))
    for core_index, axis in core_axes:
        weighted_squares, counts = posterior.compute_weighted_squares(core_index)
        bond_squares += sum_onto_axis(weighted_squares, axis)
        bond_counts += sum_onto_axis(counts, axis)
    return PrecisionStatistics(bond_counts, bond_squares / precision)


def update_feature_precision(posterior: Posterior, core_index: int, prior: Gamma) -> None:
    """Set a core's ``E[δ] = (g0 + R R'/2) / (h0 + E[Σ λ λ' (W − W₀)²]/2)`` (2-33 to 2-35)."""
    precision = prior.compute_posterior_mean(*compute_feature_statistics(posterior, core_index))
    posterior.factors[core_index].feature_precision = np.maximum(precision, MIN_PRECISION)


def update_rank_precision(
    posterior: Posterior, bond: int, core_axes: list[CoreAxis], prior: Gamma
) -> None:
    """Set ``E[λ] = (c0 + count/2) / (d0 + squares/2)`` of ``bond`` (2-28 to 2-32)."""
    precision = prior.compute_posterior_mean(*compute_bond_statistics(posterior, bond, core_axes))
    posterior.rank_precisions[bond] = np.maximum(precision, MIN_PRECISION)


def compute_relevance(
    posterior: Posterior, core_index: int, prior: Gamma, pooling: float = 0.0
) -> Relevance:
    """Return γ and ``δ = (g0 + γ/2) / (h0 + Σ λ λ' (mean − W₀)²/2)`` of a newly updated core.

    This is MacKay's update. It has the fixed point of 2-34 and converges several times faster, but
    can lower the ELBO. Feature m also counts the statistics of feature k with the weight
    ``pooling^|m − k|``, because a δ that is estimated from one slice overfits.
    """
    factor = posterior.factors[core_index]
    rank_precision = posterior.get_core_prior(core_index).rank_precision
    precision = factor.feature_precision
    squares, variance, counts = (array.reshape(-1, len(precision)) for array in factor.deviations)
    prior_determined_count = precision * (rank_precision @ variance)
    effective_count = np.maximum(counts.sum(axis=0) - prior_determined_count, 0.0)
    pooling_matrix = _make_pooling_matrix(len(precision), pooling)
    fixed_point = prior.compute_posterior_mean(
        effective_count @ pooling_matrix, rank_precision @ squares @ pooling_matrix
    )
    lower_limit = np.maximum(precision / MAX_FIXED_POINT_RATIO, MIN_PRECISION)
    upper_limit = precision * MAX_FIXED_POINT_RATIO
    return Relevance(effective_count, np.minimum(np.maximum(fixed_point, lower_limit), upper_limit))


@lru_cache(maxsize=256)
def _make_pooling_matrix(feature_count: int, pooling: float) -> Array:
    """Return the (M, M) weights ``pooling^|m − k|``. Feature 0, the constant, is not pooled."""
    indices = np.arange(feature_count - 1)
    matrix = np.eye(feature_count)
    matrix[1:, 1:] = pooling ** np.abs(indices[:, None] - indices)
    return matrix


def compute_feature_evidence(posterior: Posterior, core_index: int) -> Array:
    """Return the log Bayes factor (M,) for keeping each feature of a core, given the other cores.

    It is the Savage–Dickey ratio ``ln p(W = W₀) − ln q(W = W₀)``, summed over the feature's
    weights. ARD keeps every feature for which it is positive, which holds by chance for about one
    irrelevant feature in three.
    """
    squares, variance_sums, counts = posterior.factors[core_index].deviations
    variance = np.where(counts > 0, variance_sums / np.maximum(counts, 1e-300), 1.0)
    prior_precision = posterior.compute_prior_precision(core_index)
    log_ratios = squares / variance + counts * np.log(prior_precision * variance)
    return 0.5 * sum_onto_axis(log_ratios, -1)
