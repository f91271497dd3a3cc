"""Posterior variances of the kernel member's effects, which its model does not store.

Averaged over the other inputs, the prior of one input's effect is a one-dimensional Gaussian
process with the kernel ``Σ_s amplitude_s · κ_s · exp(−rate_s · d_j)``, where κ_s is the mean
correlation of two rows in the other inputs. The training rows observe it with the model's noise. A
sample of the inducing points, each with an equal part of the rows' weight, stands in for them.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from bttkm.explain.explainers.kernel_sums import embed_column, embed_table
from bttkm.explain.queries import ShapleyQuery
from bttkm.inference.kernel.covariance import ReferencePoints, iter_correlations
from bttkm.inference.kernel.embedding import EmbeddedRows
from bttkm.inference.kernel.model import KernelModel
from bttkm.inference.kernel.sensitivity import compute_relevance
from bttkm.typing import Array

SUPPORT_POINT_COUNT = 128  # for one input's effect
JOINT_SUPPORT_POINT_COUNT = 1024  # for f itself


def compute_curve_variance(model: KernelModel, input_index: int, values: Array) -> Array:
    """Return the variance of the centred main effect at an input's encoded ``values``."""
    points = embed_column(model, input_index, values)
    return _compute_effect_variances(model, [input_index], points)[:, 0]


def compute_shapley_variance(model: KernelModel, query: ShapleyQuery) -> Array:
    """Return the variance (rows, D) of the Shapley values.

    An input has the variance of its main effect. The rest of Var[f] at a row belongs to
    interactions, and is divided among the inputs by their ARD relevance.
    """
    input_indices = list(range(query.table.shape[1]))
    points = embed_table(model, query.table)
    variances = _compute_effect_variances(model, input_indices, points)
    remainder = _compute_function_variance(model, points) - variances.sum(axis=1)
    relevance = compute_relevance(model)
    return variances + np.outer(remainder.clip(0.0), relevance / (relevance.sum() or 1.0))


def _select_support(model: KernelModel, max_count: int) -> EmbeddedRows:
    """Return the first inducing points, which are in random order, but no more than the rows."""
    row_count = max(round(float(model.point_weights.sum())), 2)
    return model.embedded_points.select_rows(slice(min(max_count, row_count)))


def _condition_variance(
    model: KernelModel, prior_variance: Array | float, gram: Array, cross: Array
) -> Array:
    """Return ``prior_variance − crossᵀ (gram + noise)⁻¹ cross``, for each column of cross."""
    covariance = model.covariance
    row_noise = covariance.noise_variance + covariance.group_variance
    noise = row_noise * len(gram) / model.point_weights.sum() + covariance.jitter
    factor = cholesky(gram + noise * np.eye(len(gram)), lower=True)
    explained = np.square(solve_triangular(factor, cross, lower=True)).sum(axis=0)
    return np.maximum(prior_variance - explained, 0.0)


def _compute_function_variance(model: KernelModel, points: EmbeddedRows) -> Array:
    """Return Var[f] at ``points``. The model's variance score is on no absolute scale."""
    covariance = model.covariance
    support = _select_support(model, JOINT_SUPPORT_POINT_COUNT)
    reference = ReferencePoints(covariance, support)
    gram = covariance.evaluate_kernel(support, reference)
    cross = covariance.evaluate_kernel(points, reference).T
    return _condition_variance(model, covariance.prior_variance, gram, cross)


def _compute_effect_variances(
    model: KernelModel, input_indices: list[int], points: EmbeddedRows
) -> Array:
    """Return the variance (points, inputs) of the centred main effect of each listed input."""
    covariance = model.covariance
    support = _select_support(model, SUPPORT_POINT_COUNT)
    support_count = len(support.features)
    support_distances = ReferencePoints(covariance, support).compute_distances(support)
    pair_mask = ~np.eye(support_count, dtype=bool)

    def evaluate_kernel(amplitudes: Array, distances: Array) -> Array:
        pairs = zip(amplitudes, iter_correlations(distances), strict=True)
        return np.sum([amplitude * correlation for amplitude, correlation in pairs], axis=0)

    variances = []
    for input_index in input_indices:
        distances = covariance.compute_input_distances(input_index, support, support)
        other_correlations = iter_correlations((support_distances - distances)[pair_mask])
        mean_correlations = [c.sum() / max(c.size, 1) for c in other_correlations]
        amplitudes = covariance.amplitudes * mean_correlations
        gram = evaluate_kernel(amplitudes, distances)
        cross_distances = covariance.compute_input_distances(input_index, support, points)
        cross = evaluate_kernel(amplitudes, cross_distances)
        # Centring subtracts the mean over the support, from the effect and its observations.
        prior_variance = amplitudes.sum() - 2.0 * cross.mean(axis=0) + gram.mean()
        cross -= gram.mean(axis=1, keepdims=True)
        cross -= cross.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        gram -= gram.mean(axis=0)
        variances.append(_condition_variance(model, prior_variance, gram, cross))
    return np.column_stack(variances)
