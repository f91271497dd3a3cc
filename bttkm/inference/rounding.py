"""Randomised rounding of a sum of rank-one tensors to a tensor train of low rank."""

import numpy as np

from bttkm.typing import Array

OVERSAMPLING = 3  # columns of a sketch, per unit of the maximum rank


def round_to_tensor_train(
    weights: Array,
    factors: list[Array],
    max_rank: int,
    tolerance: float,
    rng: np.random.RandomState,
) -> list[Array]:
    """Return cores (R, R', M_d) that approximate ``Σ_n weights[n] ⊗_d factors[d][n]``.

    ``weights`` is (N,) and ``factors[d]`` is (N, M_d). A random sketch of the factors to the right
    of each bond gives the range of that unfolding, so the cost is linear in N. Singular values up
    to ``tolerance``, and any beyond ``max_rank``, are then truncated from right to left, which
    leaves every core but the first right-orthonormal.
    """
    sketches = [np.ones((len(weights), 1))]
    for factor in factors[:0:-1]:
        right_terms = _compute_row_kronecker(sketches[-1], factor)
        sketch = right_terms @ rng.standard_normal((right_terms.shape[1], OVERSAMPLING * max_rank))
        sketches.append(sketch / (np.abs(sketch).max() or 1.0))

    cores = []
    left_interface = weights[:, None]
    for factor in factors:
        left_terms = _compute_row_kronecker(left_interface, factor)
        core = left_terms.T @ sketches.pop()
        if sketches:
            core = np.linalg.qr(core).Q
        cores.append(core.reshape(left_interface.shape[1], factor.shape[1], -1))
        left_interface = left_terms @ core

    for d in range(len(cores) - 1, 0, -1):
        unfolding = cores[d].reshape(len(cores[d]), -1)
        u, singular_values, vt = np.linalg.svd(unfolding, full_matrices=False)
        rank = int(np.clip(np.count_nonzero(singular_values > tolerance), 1, max_rank))
        cores[d] = vt[:rank].reshape(rank, *cores[d].shape[1:])
        cores[d - 1] = cores[d - 1] @ (u[:, :rank] * singular_values[:rank])
    return [np.ascontiguousarray(core.swapaxes(1, 2)) for core in cores]


def _compute_row_kronecker(left: Array, right: Array) -> Array:
    """Return the Kronecker product (N, a b) of each row of ``left`` (N, a) and ``right`` (N, b)."""
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)
