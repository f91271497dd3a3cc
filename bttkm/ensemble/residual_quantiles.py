"""Smoothed quantiles of standardised residuals, as a function of the predicted mean."""

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from bttkm.model.noise import ResidualQuantiles
from bttkm.tuning import SHAPE_PRIOR_ROWS
from bttkm.typing import Array


def fit_residual_quantiles(
    mean: Array, residuals: Array, weights: Array, logits: Array, knot_count: int, dof: float
) -> ResidualQuantiles:
    """Estimate the quantiles at ``expit(logits)``, in ``knot_count`` equal bins of ``mean``.

    The scale is itself an estimate, so the quantiles are widened as those of a Student-t with
    ``dof`` degrees of freedom are beside a normal's.
    """
    rows = np.flatnonzero(weights) if weights.any() else np.arange(len(weights))
    sorted_rows = rows[np.argsort(mean[rows], kind="stable")]
    bins = np.array_split(sorted_rows, min(knot_count, len(rows)))
    mean_knots = np.sort([np.mean(mean[rows]) for rows in bins])
    quantiles = [_smooth_quantiles(residuals[rows], weights[rows] + 1e-12, logits) for rows in bins]
    medians = np.array(quantiles)[:, [len(logits) // 2]]
    levels = expit(np.maximum(np.abs(logits), 1e-3))
    widened = medians + (quantiles - medians) * stdtrit(dof, levels) / ndtri(levels)
    return ResidualQuantiles(mean_knots, logits, widened)


def _smooth_quantiles(residuals: Array, weights: Array, logits: Array) -> Array:
    """Regress the sorted ``residuals`` locally on the logits of their ranks, at ``logits``.

    The result is shrunk towards the logistic distribution whose mean absolute value is 1.
    """
    count = len(residuals)
    order = np.argsort(residuals)
    residuals = residuals[order]
    weights = weights[order] * (count / weights.sum())
    rank_logits = logit((np.cumsum(weights) - 0.5 * weights + 0.25) / (count + 0.5))
    centres = np.clip(logits, rank_logits[0], rank_logits[-1])
    bandwidths = 0.8 * (count * expit(centres) * expit(-centres) + 0.5) ** -0.25
    scaled_distances = (rank_logits - centres[:, None]) / bandwidths[:, None]
    kernel = weights * np.exp(-0.5 * scaled_distances**2) + 1e-12
    kernel /= kernel.sum(axis=1, keepdims=True)
    local_logits = (kernel * rank_logits).sum(axis=1)
    distances = rank_logits - local_logits[:, None]
    slopes = (kernel * distances) @ residuals / ((kernel * distances**2).sum(axis=1) + 1e-9)
    smoothed = np.sort(kernel @ residuals + slopes * (logits - local_logits))
    prior = np.median(residuals) + logits / np.log(4.0)
    return smoothed + SHAPE_PRIOR_ROWS / (SHAPE_PRIOR_ROWS + count) * (prior - smoothed)
