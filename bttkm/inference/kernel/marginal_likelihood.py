"""The gradient of an exact Gaussian process's negative log marginal likelihood on one batch."""

from typing import NamedTuple

import numpy as np

from bttkm.inference.kernel.covariance import (
    DECAY_RATES,
    Covariance,
    ReferencePoints,
    iter_correlations,
)
from bttkm.inference.kernel.embedding import EmbeddedRows, Embedding
from bttkm.inference.kernel.linalg import compute_cholesky, invert_from_cholesky
from bttkm.typing import Array


class Batch(NamedTuple):
    """Unweighted ``points``, ``targets`` (outputs, rows), positive ``weights`` and ``groups``."""

    points: EmbeddedRows
    targets: Array
    weights: Array
    groups: Array | None

    def select_rows(self, rows: Array) -> Batch:
        """Return the batch of ``rows``."""
        groups = None if self.groups is None else self.groups[rows]
        points = self.points.select_rows(rows)
        return Batch(points, self.targets[:, rows], self.weights[rows], groups)


def pack_parameters(covariance: Covariance) -> Array:
    """Return the logs of the block weights, the amplitudes, the noise and the group variance."""
    group_variance = covariance.group_variance or covariance.noise_variance  # 0 without groups
    variances = [covariance.noise_variance, group_variance]
    return np.log(np.concatenate([covariance.block_weights, covariance.amplitudes, variances]))


def unpack_parameters(embedding: Embedding, log_parameters: Array) -> Covariance:
    """Build a covariance from ``log_parameters``, in the order of `pack_parameters`."""
    block_count = len(embedding.layout.block_inputs)
    parameters = np.exp(log_parameters)
    return Covariance(
        embedding=embedding,
        block_weights=parameters[:block_count],
        amplitudes=parameters[block_count:-2],
        noise_variance=float(parameters[-2]),
        group_variance=float(parameters[-1]),
    )


def compute_gradient(covariance: Covariance, batch: Batch) -> Array:
    """Return the gradient of ``−log p(targets)`` for each output, in the log parameters.

    With C the covariance of the targets and ``α = C⁻¹y``, the derivative in a parameter θ is
    ``½ Σ Q ∘ ∂C/∂θ``, where ``Q = C⁻¹ − ααᵀ`` is averaged over the outputs.
    """
    dtype = covariance.working_dtype
    row_count = len(batch.weights)
    features = batch.points.features.astype(dtype)
    features -= features.mean(axis=0)  # reduces the cancellation in a batch of neighbours
    points = covariance.scale_points(EmbeddedRows(features, batch.points.levels), dtype)
    distances = ReferencePoints(covariance, points).compute_distances(points)
    np.fill_diagonal(distances, 0.0)
    correlations = np.empty((len(DECAY_RATES), row_count**2), dtype)
    for scale, correlation in enumerate(iter_correlations(distances)):
        correlations[scale] = correlation.ravel()

    matrix = (covariance.amplitudes.astype(dtype) @ correlations).reshape(distances.shape)
    same_group = None if batch.groups is None else batch.groups[:, None] == batch.groups
    if same_group is not None:
        matrix[same_group] += covariance.group_variance
    noise_variances = covariance.noise_variance / batch.weights
    sensitivity = invert_from_cholesky(
        compute_cholesky(matrix, noise_variances + covariance.jitter)
    )
    dual_coefficients = batch.targets.astype(dtype) @ sensitivity
    sensitivity -= np.dot(dual_coefficients.T, dual_coefficients / len(dual_coefficients))

    amplitude_gradient = covariance.amplitudes * (correlations @ sensitivity.ravel())
    noise_gradient = sensitivity.diagonal() @ noise_variances
    group_gradient = 0.0
    if same_group is not None:
        group_gradient = covariance.group_variance * sensitivity[same_group].sum()
    slopes = (-covariance.amplitudes * DECAY_RATES).astype(dtype) @ correlations
    sensitivity *= slopes.reshape(distances.shape)
    weight_gradient = _compute_weight_gradient(covariance, points, sensitivity)
    return 0.5 * np.hstack([weight_gradient, amplitude_gradient, noise_gradient, group_gradient])


def _compute_weight_gradient(
    covariance: Covariance, points: EmbeddedRows, sensitivity: Array
) -> Array:
    """Return ``Σ S ∘ ∂D²/∂log(weight)`` for each block, where S is the symmetric ``sensitivity``.

    A weighted feature column e contributes ``2 ((S1)ᵀe² − eᵀSe)``.
    """
    features = points.features
    laplacian_product = sensitivity.sum(axis=1)[:, None] * features - sensitivity @ features
    column_gradient = 2.0 * np.einsum("ij,ij->j", features, laplacian_product)
    equality_gradient = [
        distance * np.vdot(sensitivity, (levels[:, None] != levels).astype(sensitivity.dtype))
        for distance, levels in zip(covariance.mismatch_distances, points.levels.T, strict=True)
    ]
    column_blocks = covariance.embedding.layout.column_blocks
    return np.append(np.bincount(column_blocks, column_gradient), equality_gradient)
