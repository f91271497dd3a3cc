"""Equations 2-23 to 2-27 as they are written: the baseline that the engine is timed against.

Each equation is one matrix product, and the solve is `numpy.linalg.inv`. A core is (R, M, R').
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bttkm.typing import Array

MAX_BLOCK_ENTRIES = 2**21  # rows are processed in blocks of about this many numbers


class TextbookState(NamedTuple):
    """The data and the posterior. The lists have one entry for each core.

    ``features`` are (N, M), ``prior_precisions`` and ``means`` are (R, M, R'), and ``covariances``
    are (R M R', R M R').
    """

    features: list[Array]
    targets: Array
    noise_precision: float
    prior_precisions: list[Array]
    means: list[Array]
    covariances: list[Array]


class Accumulators(NamedTuple):
    """Each row's ``mean`` G (N, R) and flattened ``second_moment`` H (N, R²)."""

    mean: Array
    second_moment: Array


def run_sweep(state: TextbookState, max_block_entries: int = MAX_BLOCK_ENTRIES) -> None:
    """Update every core's mean and covariance in ``state``, from left to right."""
    features, targets, noise_precision, prior_precisions, means, covariances = state
    ones = np.ones((len(targets), 1))
    rights = [Accumulators(ones, ones)]
    for index in range(len(features) - 1, 0, -1):
        moment = _compute_second_moment(means[index], covariances[index])
        rights.append(
            _propagate_accumulators(
                rights[-1], features[index], means[index].T, moment.T, max_block_entries
            )
        )
    left = Accumulators(ones, ones)
    for index, phi in enumerate(features):
        right = rights.pop()
        shape = means[index].shape
        gram = noise_precision * _compute_gram(left, phi, right, max_block_entries)
        shift = _compute_khatri_rao(left.mean, phi).T @ (targets[:, None] * right.mean)
        precision: Array = gram + np.diag(prior_precisions[index].ravel())
        covariances[index] = np.linalg.inv(precision).astype(float, copy=False)
        means[index] = (covariances[index] @ (noise_precision * shift.ravel())).reshape(shape)
        if rights:
            moment = _compute_second_moment(means[index], covariances[index])
            left = _propagate_accumulators(left, phi, means[index], moment, max_block_entries)


def _compute_khatri_rao(first: Array, second: Array) -> Array:
    """Return the Kronecker product of each row of ``first`` with the same row of ``second``."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _iter_blocks(row_count: int, width: int, max_block_entries: int) -> Iterator[slice]:
    block_size = 1 + max_block_entries // width
    return (slice(start, start + block_size) for start in range(0, row_count, block_size))


def _compute_second_moment(mean: Array, covariance: Array) -> Array:
    """Return E[W ⊗ W] as (R², M², R'²), equations 2-25 and 2-26."""
    moment = (covariance + np.outer(mean, mean)).reshape(mean.shape * 2)
    return moment.transpose(0, 3, 1, 4, 2, 5).reshape([size**2 for size in mean.shape])


def _propagate_accumulators(
    accumulators: Accumulators, phi: Array, mean: Array, moment: Array, max_block_entries: int
) -> Accumulators:
    """Return both accumulators after the core with ``mean`` and second ``moment`` (2-5, 2-24).

    Φ ⊙ Φ is contracted with the moment before H is, which is the faster order of the same sums.
    """
    table = moment.swapaxes(0, 1).reshape(moment.shape[1], -1)
    blocks = []
    for rows in _iter_blocks(len(phi), sum(table.shape), max_block_entries):
        matrices = _compute_khatri_rao(phi[rows], phi[rows]) @ table
        matrices = matrices.reshape(-1, len(moment), moment.shape[2])
        blocks.append((accumulators.second_moment[rows, None] @ matrices)[:, 0])
    next_mean = _compute_khatri_rao(accumulators.mean, phi) @ mean.reshape(-1, mean.shape[2])
    return Accumulators(next_mean, np.concatenate(blocks))


def _compute_gram(
    left: Accumulators, phi: Array, right: Accumulators, max_block_entries: int
) -> Array:
    """Return ``Σ_n HL ⊗ φ φᵀ ⊗ HR`` (R M R', R M R'), equation 2-27."""
    left_rank = left.mean.shape[1]
    feature_count = phi.shape[1]
    right_rank = right.mean.shape[1]
    gram = np.zeros((left_rank**2 * feature_count, feature_count * right_rank**2))
    for rows in _iter_blocks(len(phi), sum(gram.shape), max_block_entries):
        left_factor = _compute_khatri_rao(left.second_moment[rows], phi[rows])
        gram += left_factor.T @ _compute_khatri_rao(phi[rows], right.second_moment[rows])
    gram = gram.reshape(np.repeat([left_rank, feature_count, right_rank], 2))
    return gram.transpose(0, 2, 4, 1, 3, 5).reshape(left_rank * feature_count * right_rank, -1)
