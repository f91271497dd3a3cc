"""Inducing points: randomly weighted means of neighbouring rows, so that no row is stored."""

import numpy as np

from bttkm.inference.kernel.covariance import Covariance, ReferencePoints, split_rows
from bttkm.typing import Array

PARENT_COUNT = 3
MAX_POINTS_PER_ROW = 2
MAX_COUNTED_ROWS = 5000  # more rows add no inducing points, so that the cost stays linear
MAX_NEIGHBOR_CANDIDATES = 10_000
MAX_STORED_BYTES = 5_000_000
UNIFORM_PRIORITY = 0.2  # relative to the mean priority; keeps every region covered
SEARCH_BLOCK_ROWS = 256


def choose_inducing_count(
    row_count: int, input_count: int, output_count: int, factor: float
) -> int:
    """Return ``factor · √row_count``, within the limits on fit time and model size."""
    bytes_per_point = 4 * input_count + 8 * output_count + 4
    return min(
        int(factor * np.sqrt(min(row_count, MAX_COUNTED_ROWS))),
        MAX_POINTS_PER_ROW * row_count,
        max(MAX_STORED_BYTES // bytes_per_point, 1),
    )


def select_inducing_points(
    covariance: Covariance,
    table: Array,
    is_category: Array,
    weights: Array,
    priorities: Array,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Return ``count`` standardised inducing points (count, D), in float32.

    Anchor rows of positive weight are sampled without replacement, with probabilities that increase
    with ``priorities`` (rows,). Each point mixes an anchor and its two nearest neighbours.
    """
    rows = np.flatnonzero(weights > 0)
    rates = priorities[rows] + (UNIFORM_PRIORITY * priorities[rows].mean() or 1.0)
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / rates)]
    candidates = covariance.embedding.standardize_table(table[rows[:MAX_NEIGHBOR_CANDIDATES]])
    parents = _find_parents(covariance, candidates, min(count, len(candidates)))
    parents = parents[np.arange(count) % len(parents)]
    return _mix_parents(candidates[parents], is_category, rng).astype(np.float32)


def _find_parents(covariance: Covariance, candidates: Array, anchor_count: int) -> Array:
    """Return the indices (anchors, parents) of the first candidates and their neighbours."""
    points = covariance.embed_rows(candidates, np.float32)
    reference = ReferencePoints(covariance, points)
    anchors = points.select_rows(slice(anchor_count))
    parents = np.empty((anchor_count, min(PARENT_COUNT, len(candidates))), int)
    parents[:, 0] = np.arange(anchor_count)
    for rows in split_rows(anchor_count, SEARCH_BLOCK_ROWS):
        distances = reference.compute_distances(anchors.select_rows(rows))
        for parent in range(1, parents.shape[1]):
            distances[np.arange(len(distances)), parents[rows, parent - 1]] = np.inf
            parents[rows, parent] = distances.argmin(axis=1)
    return parents


def _mix_parents(values: Array, is_category: Array, rng: np.random.Generator) -> Array:
    """Average ``values`` (points, parents, D) with uniform Dirichlet weights, largest first.

    Each level, and whether a number is missing, is that of a parent drawn with those weights.
    """
    point_count, parent_count, input_count = values.shape
    mixing_weights = -np.sort(-rng.dirichlet(np.ones(parent_count), point_count))[..., None]
    thresholds = mixing_weights.cumsum(axis=1)[:, :-1]
    uniforms = rng.random((point_count, 1, input_count))
    drawn_parents = np.count_nonzero(uniforms > thresholds, axis=1, keepdims=True)
    drawn_values = np.take_along_axis(values, drawn_parents, axis=1)[:, 0]

    observed_weights = np.where(np.isnan(values), 0.0, mixing_weights).sum(axis=1)
    means = np.nansum(mixing_weights * values, axis=1) / np.maximum(observed_weights, 1e-300)
    return np.where(is_category | np.isnan(drawn_values), drawn_values, means)
