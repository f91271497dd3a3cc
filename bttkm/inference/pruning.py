"""Removal of the inputs and rank components that a fit has made irrelevant."""

from functools import reduce
from itertools import pairwise

import numpy as np

from bttkm.inference.column import Column
from bttkm.inference.networks import CoreAxis
from bttkm.inference.posterior import Factor, Posterior, sum_onto_axis
from bttkm.typing import Array


def drop_constant_cores(posterior: Posterior) -> list[int]:
    """Multiply each core that has only the constant feature into a neighbouring core.

    Return the former indices of the remaining cores, of which there is at least one.
    """
    factors = posterior.factors
    network = posterior.network
    core_count = len(factors)
    remaining = [index for index, factor in enumerate(factors) if len(factor.feature_indices) > 1]
    remaining = remaining or [0]
    if len(remaining) == core_count:
        return remaining
    for left_index, right_index in pairwise([-1, *remaining, core_count]):
        constant_factors = factors[left_index + 1 : right_index]
        if not constant_factors:
            continue
        matrices = [network.to_matrix(factor.core.mean[..., 0]) for factor in constant_factors]
        product = reduce(np.matmul, matrices)
        if right_index < core_count:
            _absorb_matrix(factors[right_index], 0, product)
        else:
            last_axis = len(factors[left_index].ranks) - 1
            _absorb_matrix(factors[left_index], last_axis, product.T)
    bonds = {network.get_core_bonds(index)[-1] for index in [*remaining[:-1], core_count - 1]}
    bonds.add(network.get_core_bonds(0)[0])
    posterior.rank_precisions = [posterior.rank_precisions[bond] for bond in sorted(bonds)]
    posterior.factors = [factors[index] for index in remaining]
    return remaining


def _absorb_matrix(factor: Factor, axis: int, matrix: Array) -> None:
    """Multiply a core's rank ``axis`` by ``matrix``, and rescale δ to the new weights.

    With the old δ, the next update would shrink a large ``matrix`` back towards the prior mean.
    """

    def compute_mean_squares() -> Array:
        squares, variance, counts = factor.deviations
        total = sum_onto_axis(squares + variance, -1) + 1e-300
        return total / np.maximum(sum_onto_axis(counts, -1), 1.0)

    previous_squares = compute_mean_squares()
    factor.transform_axis(axis, matrix)
    factor.feature_precision = factor.feature_precision * previous_squares / compute_mean_squares()


def _project_bond(
    posterior: Posterior, bond: int, core_axes: list[CoreAxis], projection: Array
) -> None:
    """Restrict ``bond`` to the directions that are the orthonormal rows of ``projection``."""
    if len(projection) < projection.shape[1]:
        for core_index, axis in core_axes:
            posterior.factors[core_index].transform_axis(axis, projection)
        posterior.rank_precisions[bond] = projection**2 @ posterior.rank_precisions[bond]


def _select_directions(directions: Array, magnitudes: Array, threshold: float) -> Array:
    """Return the rows of ``directions`` whose magnitude reaches ``threshold`` or is the largest."""
    return directions[(magnitudes >= threshold) | (magnitudes == magnitudes.max())]


def prune_by_norm(posterior: Posterior, min_fraction: float) -> None:
    """Drop each rank component with under ``min_fraction`` of its cores' squared norm (§2-3)."""
    for bond, core_axes in posterior.free_bonds.items():
        squared_norms = np.zeros(len(posterior.rank_precisions[bond]))
        for core_index, axis in core_axes:
            squared_norms += sum_onto_axis(posterior.factors[core_index].core.mean ** 2, axis)
        threshold = min_fraction * squared_norms.sum()
        projection = _select_directions(np.eye(len(squared_norms)), squared_norms, threshold)
        _project_bond(posterior, bond, core_axes, projection)


def prune_bond_directions(
    posterior: Posterior, columns: list[Column], min_mean_square: float
) -> None:
    """Drop each direction of a tensor train's bonds that adds under ``min_mean_square`` to E[f²].

    Under the centred prior the identity propagates an unused direction, so the norm of its weights
    is uninformative. With L and R the second moments of the left and right mean accumulators over
    independent inputs, the eigenvalues of L R are the squared singular values of f across the bond.
    With λ = 1, rotating a bond together with the prior mean leaves the model unchanged.
    """

    def propagate_moment(moment: Array, core_index: int, leftwards: bool) -> Array:
        column = columns[core_index]
        matrices = column.compute_matrices(posterior.factors[core_index].core.mean)
        if leftwards:
            matrices = matrices.swapaxes(1, 2)
        weighted_matrices = matrices * column.value_fractions[:, None, None]
        return np.tensordot(weighted_matrices, moment @ matrices, ((0, 1), (0, 1)))

    right_moments = [np.ones((1, 1))]
    for core_index in range(len(columns) - 1, 0, -1):
        right_moments.append(propagate_moment(right_moments[-1], core_index, leftwards=True))
    left = np.ones((1, 1))
    for bond, core_axes in posterior.free_bonds.items():
        left = propagate_moment(left, bond - 1, leftwards=False)
        right = right_moments.pop()
        projection = np.eye(len(left))
        for moment, opposite_moment in ((left, right), (right, left)):
            eigenvalues, eigenvectors = np.linalg.eigh(projection @ moment @ projection.T)
            directions = eigenvectors.T @ projection
            opposite = np.einsum("ia,ab,ib->i", directions, opposite_moment, directions)
            projection = _select_directions(directions, eigenvalues * opposite, min_mean_square)
        if len(projection) < len(left):
            _project_bond(posterior, bond, core_axes, projection)
            left = projection @ left @ projection.T


def prune_cp_components(
    posterior: Posterior, columns: list[Column], min_mean_square: float
) -> None:
    """Drop each CP component whose mean square over independent inputs is below the minimum."""
    core_mean_squares = [
        column.value_fractions @ column.compute_matrices(factor.core.mean) ** 2
        for factor, column in zip(posterior.factors, columns, strict=True)
    ]
    mean_squares = np.prod(core_mean_squares, axis=0)
    projection = _select_directions(np.eye(len(mean_squares)), mean_squares, min_mean_square)
    _project_bond(posterior, 0, posterior.free_bonds[0], projection)
