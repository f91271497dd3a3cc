"""The covariance of a tensor whose cores are independent Gaussians.

The unscented transform of Menzen, Kok and Batselier moves one core per sigma point. The tensor is
linear in each core, so for any α, β and κ the transform's mean is the tensor train of the means and
its covariance is ``Σ_d U_d P_d U_dᵀ``. Neither the sigma points nor that matrix are formed here.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from bttkm.als.core import CorePosterior
from bttkm.als.train_algebra import (
    add_tensor_trains,
    compute_left_interfaces,
    compute_right_interfaces,
    get_tensor_shape,
    propagate_gram,
)
from bttkm.typing import Array

BATCH_FLOAT_COUNT = 2**22


def build_covariance_train(
    means: Sequence[Array], covariances: Sequence[Array], *, exact: bool = False
) -> list[Array]:
    """Return the tensor's covariance as a TT matrix: cores (2 r², m, m, 2 r'²), outer ranks 1.

    Core d has the mean W = ``means[d]`` and the covariance P = ``covariances[d]``, of shape
    (r, m, r', r, m, r'). With ``S = W ⊗ W``, the upper right block of ``Π_d [[S, P], [0, S]]`` sums
    the products with exactly one P. If ``exact``, the lower right block is S + P, which sums the
    products with at least one P.
    """
    matrix_cores = []
    for mean, covariance in zip(means, covariances, strict=True):
        left_rank, size, right_rank = mean.shape
        blocks = np.zeros((2, left_rank, left_rank, size, size, 2, right_rank, right_rank))
        np.einsum("aib,cjd->acijbd", mean, mean, out=blocks[0, :, :, :, :, 0])
        blocks[0, :, :, :, :, 1] = covariance.transpose(0, 3, 1, 4, 2, 5)
        blocks[1, :, :, :, :, 1] = blocks[0, :, :, :, :, 0]
        if exact:
            blocks[1, :, :, :, :, 1] += blocks[0, :, :, :, :, 1]
        matrix_cores.append(blocks.reshape(2 * left_rank**2, size, size, 2 * right_rank**2))
    matrix_cores[0] = matrix_cores[0][:1]
    matrix_cores[-1] = matrix_cores[-1][..., 1:]
    return matrix_cores


def add_identity(matrix_cores: Sequence[Array], variance: float) -> list[Array]:
    """Add ``variance`` times the identity to a TT matrix, which raises each inner rank by 1."""
    identity_cores = [np.eye(core.shape[1])[None, :, :, None] for core in matrix_cores]
    return add_tensor_trains(matrix_cores, 1.0, identity_cores, variance)


def compute_exact_variances(means: Sequence[Array], slice_covariances: Sequence[Array]) -> Array:
    """Return each entry's variance, including the products of several cores' deviations.

    ``slice_covariances[d]`` has shape (m, r, r', r, r'). A left interface row with mean l and
    covariance C, times a slice with mean W and covariance P, has the covariance
    ``Wᵀ C W + P[C + l lᵀ]``, where P[·] contracts the two left rank axes. The first-order sum would
    miss the variance of an entry whose slices all have means near zero.
    """
    shape = get_tensor_shape(means)
    variances = np.empty(shape)
    floats_per_index = max(
        prod(shape[1 : axis + 1]) * mean.shape[2] ** 2 for axis, mean in enumerate(means)
    )
    batch_size = max(1, BATCH_FLOAT_COUNT // floats_per_index)
    mean_maps = [
        np.einsum("aib,cid->acibd", mean, mean).reshape(len(mean) ** 2, -1) for mean in means[1:]
    ]
    covariance_maps = [
        covariance.transpose(1, 3, 0, 2, 4).reshape(covariance.shape[1] ** 2, -1)
        for covariance in slice_covariances[1:]
    ]
    for start in range(0, shape[0], batch_size):
        batch = slice(start, start + batch_size)
        rows = means[0][0, batch]
        covariances = slice_covariances[0][batch]
        for mean, mean_map, covariance_map in zip(
            means[1:], mean_maps, covariance_maps, strict=True
        ):
            covariances = covariances.reshape(len(rows), -1)
            outer_products = np.einsum("pa,pc->pac", rows, rows).reshape(len(rows), -1)
            covariances = covariances @ mean_map + (covariances + outer_products) @ covariance_map
            rows = (rows @ mean.reshape(len(mean), -1)).reshape(-1, mean.shape[2])
        variances[batch] = covariances.reshape(-1, *shape[1:])
    return variances


def compute_total_variance(means: Sequence[Array], covariance_sums: Sequence[Array]) -> float:
    """Return the sum of `compute_exact_variances`, from each core's summed slice covariances."""
    gram = np.ones((1, 1))
    covariance = np.zeros((1, 1))
    for mean, covariance_sum in zip(means, covariance_sums, strict=True):
        added_covariance = np.einsum("abcd,ac->bd", covariance_sum, covariance + gram)
        covariance = propagate_gram(covariance, mean) + added_covariance
        gram = propagate_gram(gram, mean)
    return float(covariance.item())


def compute_entry_variances(cores: Sequence[CorePosterior]) -> Array:
    """Return the diagonal of ``Σ_d U_d P_d U_dᵀ``, in the tensor's shape."""
    means = [core.mean for core in cores]
    left_interfaces = compute_left_interfaces(means)
    right_interfaces = compute_right_interfaces(means)
    shape = get_tensor_shape(means)
    variances = np.zeros(prod(shape))
    for axis, core in enumerate(cores):
        left = left_interfaces[axis]
        right = right_interfaces[axis + 1]
        slice_covariances = np.einsum("aibcid->iacbd", core.compute_covariance())
        output = variances.reshape(len(left), shape[axis], len(right))
        if len(left) <= len(right):
            _add_quadratic_forms(output, left, slice_covariances, right)
        else:
            _add_quadratic_forms(output.T, right, slice_covariances.transpose(0, 3, 4, 1, 2), left)
    return variances.reshape(shape)


def _add_quadratic_forms(output: Array, first: Array, covariances: Array, second: Array) -> None:
    """Add ``uᵀ covariances[i] u`` to ``output[p, i, q]``, where ``u = first[p] ⊗ second[q]``.

    ``first`` is the interface with fewer rows and is contracted first, so no temporary array is
    larger than ``covariances`` or the tensor. A single covariance applies to every slice i.
    """
    first_rank = first.shape[1]
    second_rank = second.shape[1]
    batch_size = min(first_rank, second_rank) ** 2
    covariances = np.ascontiguousarray(covariances).reshape(-1, first_rank**2, second_rank**2)
    slice_outputs = output.swapaxes(0, 1) if len(covariances) > 1 else output[None]
    for covariance, slice_output in zip(covariances, slice_outputs, strict=True):
        for start in range(0, len(first), batch_size):
            rows = first[start : start + batch_size]
            outer_products = np.einsum("pa,pc->pac", rows, rows).reshape(len(rows), -1)
            matrices = (outer_products @ covariance).reshape(-1, second_rank, second_rank)
            for row_index, matrix in enumerate(matrices, start=start):
                slice_output[row_index] += np.einsum("qb,qb->q", second @ matrix, second)
