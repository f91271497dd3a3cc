"""Estimates of the ranks and of the noise variance of a complete tensor, from singular values."""

import numpy as np

from bttkm.als.train_algebra import (
    clip_ranks,
    compute_tt_svd,
    contract,
    count_degrees_of_freedom,
    unfold_tensor,
)
from bttkm.errors import InputError
from bttkm.typing import Array

# Noise below this fraction of the entries' RMS is lost in the rounding error of a Gram matrix.
MIN_RELATIVE_NOISE = 1e-7


def estimate_ranks(tensor: Array, noise_variance: float | None) -> tuple[int, ...]:
    """Return D + 1 ranks: for each unfolding, the count of singular values above the noise level.

    If ``noise_variance`` is None, it is the smallest estimate over the unfoldings, because an
    unfolding of full rank overestimates it by its weakest component.
    """
    unfoldings = [unfold_tensor(tensor, bond) for bond in range(1, tensor.ndim)]
    spectra = [(np.linalg.svdvals(matrix), max(matrix.shape)) for matrix in unfoldings]
    if noise_variance is None:
        noise_variance = min(_estimate_tail_variance(*spectrum) for spectrum in spectra)
    noise_variance = max(noise_variance, _compute_min_variance(tensor))
    ranks = []
    for singular_values, column_count in spectra:
        threshold = _compute_noise_threshold(len(singular_values), column_count, noise_variance)
        ranks.append(max(1, int((singular_values > threshold).sum())))
    return clip_ranks(tensor.shape, [1, *ranks, 1])


def estimate_noise_variance(tensor: Array, ranks: tuple[int, ...]) -> float:
    """Return the squared residual of the TT-SVD at ``ranks``, per residual degree of freedom."""
    cores = compute_tt_svd(tensor, ranks, MIN_RELATIVE_NOISE)
    residual_dof = tensor.size - count_degrees_of_freedom(cores)
    if residual_dof < 1:
        raise InputError(
            f"ranks {ranks} fit any tensor of shape {tensor.shape} exactly, so the noise cannot be "
            "estimated: give noise_variance, or lower the ranks"
        )
    squared_error = float(np.square(tensor - contract(cores)).sum())
    return max(squared_error / residual_dof, _compute_min_variance(tensor))


def _estimate_tail_variance(singular_values: Array, column_count: int) -> float:
    """Estimate the noise variance of a wide matrix from its descending ``singular_values``.

    The estimate is the residual variance after the last singular value that exceeds the noise
    threshold of those below it. The smallest values of a nearly square matrix vary widely, so a
    tail with few degrees of freedom is ignored.
    """
    row_count = len(singular_values)
    ranks = np.arange(row_count)
    residual_dofs = (row_count - ranks) * (column_count - ranks)
    variances = np.cumsum(singular_values[::-1] ** 2)[::-1] / residual_dofs
    is_reliable = residual_dofs[1:] >= min(row_count * column_count / 4, 16)
    thresholds = _compute_noise_threshold(row_count, column_count, variances[1:])
    is_signal = is_reliable & (singular_values[:-1] > thresholds)
    return float(variances[np.flatnonzero(is_signal).max(initial=-1) + 1])


def _compute_noise_threshold(row_count: int, column_count: int, variance: float | Array) -> Array:
    """Return ``σ (√m + √n)``, about the largest singular value of an (m, n) matrix of noise."""
    return np.asarray(np.sqrt(variance) * (np.sqrt(row_count) + np.sqrt(column_count)))


def _compute_min_variance(tensor: Array) -> float:
    """Return the lower limit of a noise variance for the scale of ``tensor``."""
    return MIN_RELATIVE_NOISE**2 * float(np.square(tensor).mean())
