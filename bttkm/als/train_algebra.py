"""Linear algebra on a tensor train: a list of D cores, where core d has shape (r_d, m_d, r_{d+1}).

A right-to-left operation is the left-to-right one on the reversed tensor train.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod

import numpy as np

from bttkm.typing import Array

type TensorTrain = list[Array]


def reverse_core(core: Array) -> Array:
    """Swap the rank axes of ``core``: (r, m, r') becomes (r', m, r)."""
    return core.transpose(2, 1, 0)


def reverse_cores(cores: Sequence[Array]) -> TensorTrain:
    """Return the tensor train of the transposed tensor."""
    return [reverse_core(core) for core in reversed(cores)]


def get_ranks(cores: Sequence[Array]) -> tuple[int, ...]:
    """Return the D + 1 ranks of ``cores``, including the 1 at each end."""
    return (*(core.shape[0] for core in cores), cores[-1].shape[2])


def get_tensor_shape(cores: Sequence[Array]) -> tuple[int, ...]:
    """Return the shape (m_0, …, m_{D−1}) of the tensor that ``cores`` represent."""
    return tuple(core.shape[1] for core in cores)


def get_core_shapes(shape: Sequence[int], ranks: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return (r_d, m_d, r_{d+1}) for each axis of ``shape``, from the D + 1 ``ranks``."""
    return list(zip(ranks[:-1], shape, ranks[1:], strict=True))


def clip_ranks(shape: Sequence[int], ranks: Sequence[int]) -> tuple[int, ...]:
    """Lower the D + 1 ``ranks`` until every core has ``r' ≤ r m`` and ``r ≤ m r'``."""
    clipped = list(ranks)
    for axis, size in enumerate(shape):
        clipped[axis + 1] = min(clipped[axis + 1], clipped[axis] * size)
    for axis, size in reversed(list(enumerate(shape))):
        clipped[axis] = min(clipped[axis], clipped[axis + 1] * size)
    return tuple(clipped)


def has_valid_ranks(cores: Sequence[Array]) -> bool:
    """Return whether adjacent ``cores`` agree on feasible ranks, and the outer ranks are 1."""
    left_ranks, shape, right_ranks = zip(*(core.shape for core in cores), strict=True)
    return (1, *right_ranks) == (*left_ranks, 1) == clip_ranks(shape, (*left_ranks, 1))


def has_full_ranks(cores: Sequence[Array]) -> bool:
    """Return whether both unfoldings of every core, (r, m r') and (r', m r), have full row rank."""
    return all(
        np.linalg.matrix_rank(core.reshape(len(core), -1)) == len(core)
        for core in (*cores, *reverse_cores(cores))
    )


def count_degrees_of_freedom(cores: Sequence[Array]) -> int:
    """Count the entries of ``cores``, minus r² for the change of basis at each inner bond."""
    return sum(core.size for core in cores) - sum(rank**2 for rank in get_ranks(cores)[1:-1])


def compute_left_interfaces(cores: Sequence[Array]) -> list[Array]:
    """Return D + 1 matrices: item d is the product of cores 0 to d − 1, (m_0 ⋯ m_{d−1}, r_d)."""
    interfaces = [np.ones((1, 1))]
    for core in cores:
        product = interfaces[-1] @ core.reshape(len(core), -1)
        interfaces.append(product.reshape(-1, core.shape[2]))
    return interfaces


def compute_right_interfaces(cores: Sequence[Array]) -> list[Array]:
    """Return D + 1 matrices: item d is the product of cores d to D − 1, (m_d ⋯ m_{D−1}, r_d).

    The rows are in C order, unlike those of the reversed tensor train's left interfaces.
    """
    interfaces = [np.ones((1, 1))]
    for core in reversed(cores):
        product = core.reshape(-1, core.shape[2]) @ interfaces[-1].T
        interfaces.append(product.reshape(len(core), -1).T)
    return interfaces[::-1]


def contract(cores: Sequence[Array]) -> Array:
    """Return the dense tensor, whose entry i is the matrix product ``Π_d cores[d][:, i_d, :]``."""
    return compute_left_interfaces(cores)[-1].reshape(get_tensor_shape(cores))


def propagate_gram(gram: Array, core: Array) -> Array:
    """Return the (r', r') matrix ``Σ_i core[:, i, :]ᵀ gram core[:, i, :]``."""
    right_rank = core.shape[2]
    product = gram @ core.reshape(len(core), -1)
    return core.reshape(-1, right_rank).T @ product.reshape(-1, right_rank)


def compute_right_grams(cores: Sequence[Array]) -> list[Array]:
    """Return D + 1 matrices: item d is the (r_d, r_d) Gram matrix of right interface d."""
    return list(accumulate(reverse_cores(cores), propagate_gram, initial=np.ones((1, 1))))[::-1]


def factorize_core(core: Array) -> tuple[Array, Array]:
    """Return the QR factors of ``core``: a left-orthogonal core and an upper triangular matrix."""
    orthogonal, triangular = np.linalg.qr(core.reshape(-1, core.shape[2]))
    return orthogonal.reshape(*core.shape[:2], -1), triangular


def add_tensor_trains(
    first: Sequence[Array], first_weight: float, second: Sequence[Array], second_weight: float
) -> TensorTrain:
    """Return ``first_weight · first + second_weight · second``, whose inner ranks are the sums.

    A core may have several axes between its rank axes, as in a TT matrix.
    """
    cores = [np.concatenate([first_weight * first[0], second_weight * second[0]], axis=-1)]
    for upper, lower in zip(first[1:-1], second[1:-1], strict=True):
        right_rank = upper.shape[-1] + lower.shape[-1]
        core = np.zeros((len(upper) + len(lower), *upper.shape[1:-1], right_rank))
        core[: len(upper), ..., : upper.shape[-1]] = upper
        core[len(upper) :, ..., upper.shape[-1] :] = lower
        cores.append(core)
    return [*cores, np.concatenate([first[-1], second[-1]], axis=0)]


def orthogonalize_cores(cores: Sequence[Array]) -> TensorTrain:
    """Return the same tensor with left-orthogonal cores but for the last, which has its norm."""
    result = list(cores)
    for axis in range(len(result) - 1):
        result[axis], triangular = factorize_core(result[axis])
        result[axis + 1] = np.tensordot(triangular, result[axis + 1], 1)
    return result


def compute_squared_distance(first: Sequence[Array], second: Sequence[Array]) -> float:
    """Return the squared Frobenius norm of the difference of two tensor trains."""
    difference = orthogonalize_cores(add_tensor_trains(first, 1.0, second, -1.0))
    return float(np.square(difference[-1]).sum())


def truncate_ranks(cores: Sequence[Array], ranks: Sequence[int]) -> TensorTrain:
    """Round ``cores`` to at most these D + 1 ``ranks``, by a QR sweep and then an SVD sweep."""
    rounded = orthogonalize_cores(cores)
    for axis in range(len(rounded) - 1, 0, -1):
        core = rounded[axis]
        u, singular_values, vt = np.linalg.svd(core.reshape(len(core), -1), full_matrices=False)
        rank = ranks[axis]
        rounded[axis] = vt[:rank].reshape(-1, *core.shape[1:])
        rounded[axis - 1] = rounded[axis - 1] @ (u[:, :rank] * singular_values[:rank])
    return rounded


def compute_tt_svd(tensor: Array, ranks: Sequence[int], rtol: float = 0.0) -> TensorTrain:
    """Return Oseledets's TT-SVD of ``tensor`` at D + 1 feasible ``ranks``.

    Each bond also drops the singular values below ``rtol`` times its largest. All cores but the
    last are left-orthogonal.
    """

    def select_rank(bond: int, singular_values: Array) -> int:
        return min(ranks[bond], int((singular_values >= rtol * singular_values[0]).sum()))

    return _decompose_tensor(tensor, select_rank)


def select_ranks_by_tolerance(tensor: Array, tolerance: float) -> tuple[int, ...]:
    """Return D + 1 ranks at which the TT-SVD's relative error is at most ``tolerance``."""
    max_squared_error = (tolerance * np.linalg.norm(tensor)) ** 2 / (tensor.ndim - 1)

    def select_rank(_bond: int, singular_values: Array) -> int:
        truncation_errors = np.cumsum(singular_values[::-1] ** 2)
        return max(1, int((truncation_errors > max_squared_error).sum()))

    return clip_ranks(tensor.shape, get_ranks(_decompose_tensor(tensor, select_rank)))


def unfold_tensor(tensor: Array, bond: int) -> Array:
    """Reshape ``tensor`` to the matrix (m_0 ⋯ m_{bond−1}, m_bond ⋯ m_{D−1})."""
    return tensor.reshape(prod(tensor.shape[:bond]), -1)


def _decompose_tensor(tensor: Array, select_rank: Callable[[int, Array], int]) -> TensorTrain:
    """Split off one core at a time by an SVD truncated to ``select_rank(bond, values)``."""
    cores = []
    remainder = tensor.reshape(1, -1)
    for bond, size in enumerate(tensor.shape[:-1], start=1):
        unfolding = remainder.reshape(len(remainder) * size, -1)
        u, singular_values, vt = np.linalg.svd(unfolding, full_matrices=False)
        rank = select_rank(bond, singular_values)
        cores.append(u[:, :rank].reshape(len(remainder), size, rank))
        remainder = singular_values[:rank, None] * vt[:rank]
    return [*cores, remainder[:, :, None]]
