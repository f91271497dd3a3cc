"""Exact Shapley values of a product of matrices, against background rows.

For a row x and a background row b, let ``C_j(t) = t W_j(x_j) + (1 − t) W_j(b_j)``. The value of
input i is ``∫₀¹ C_1 ⋯ (W_i(x_i) − W_i(b_i)) ⋯ C_D dt``. The integrand is a polynomial of degree
D − 1, so ⌈D / 2⌉ Gauss–Legendre nodes are exact.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from bttkm.typing import Array

MAX_STEP_VECTORS = 2**13  # at one input, so that a step stays in the cache
MAX_STORED_VECTORS = 2**20  # at all inputs together


class _Step(NamedTuple):
    """The ``product`` of the C before an input, and its ``change``, ``product @ (W(x) − W(b))``.

    Both have the shape (draws, rows, nodes, background rows, rank).
    """

    product: Array
    change: Array


def integrate_shapley_values(
    row_matrices: list[Array], background_matrices: list[Array], background_weights: Array
) -> Array:
    """Return the Shapley values (draws, rows, D).

    ``row_matrices`` has each input's W (draws, rows, R, R'), and ``background_matrices`` the same
    for the background rows, which are averaged with ``background_weights``.
    """
    input_count = len(row_matrices)
    draw_count, row_count = row_matrices[0].shape[:2]
    nodes, node_weights = _get_quadrature_rule((input_count + 1) // 2)
    vector_count = min(MAX_STEP_VECTORS, MAX_STORED_VECTORS // input_count)
    pair_count = max(vector_count // (draw_count * len(nodes)), 1)
    background_block_size = max(int(np.sqrt(pair_count)), pair_count // row_count)
    background_block_size = min(background_block_size, len(background_weights))
    row_block_size = max(pair_count // background_block_size, 1)
    reversed_row_matrices = _reverse_chain(row_matrices)
    reversed_background_matrices = _reverse_chain(background_matrices)

    values = np.zeros((draw_count, row_count, input_count))
    for row_start in range(0, row_count, row_block_size):
        rows = slice(row_start, row_start + row_block_size)
        for background_start in range(0, len(background_weights), background_block_size):
            block = slice(background_start, background_start + background_block_size)
            weights = np.outer(node_weights, background_weights[block])[..., np.newaxis]
            ones = np.ones((*values[:, rows].shape[:2], *weights.shape))
            backward = _iter_steps(
                ones, reversed_row_matrices, reversed_background_matrices, rows, block, nodes
            )
            rights = [step.product for step in backward]
            forward = _iter_steps(
                ones * weights, row_matrices, background_matrices, rows, block, nodes
            )
            flat_shape = (*ones.shape[:2], -1)
            for j, step in enumerate(forward):
                right = rights.pop().reshape(flat_shape)
                values[:, rows, j] += np.vecdot(step.change.reshape(flat_shape), right)
    return values


def integrate_against_mean(
    row_matrices: list[Array], background_matrices: list[Array], background_weights: Array
) -> Array:
    """Return `integrate_shapley_values` with each input's mean matrix as the only background row.

    The matrices have the shape (rows, draws, R, R').
    """
    mean_matrices = [np.tensordot(background_weights, matrix, 1) for matrix in background_matrices]
    return integrate_shapley_values(
        [matrix.swapaxes(0, 1) for matrix in row_matrices],
        [matrix[:, np.newaxis] for matrix in mean_matrices],
        np.ones(1),
    )


@cache
def _get_quadrature_rule(node_count: int) -> tuple[Array, Array]:
    """Return the Gauss–Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    return 0.5 * (nodes + 1.0), 0.5 * weights


def _reverse_chain(matrices: list[Array]) -> list[Array]:
    return [np.ascontiguousarray(matrix.swapaxes(2, 3)) for matrix in reversed(matrices)]


def _iter_steps(
    product: Array,
    row_matrices: list[Array],
    background_matrices: list[Array],
    rows: slice,
    background_rows: slice,
    nodes: Array,
) -> Iterator[_Step]:
    """Multiply ``product`` by each C in turn. A step's ``change`` is overwritten by the next step.

    The rows share the background's matrices and vice versa, so both products are large GEMMs.
    """
    for row_matrix, background_matrix in zip(row_matrices, background_matrices, strict=True):
        by_row = product.reshape(*product.shape[:2], -1, product.shape[-1])
        change = (by_row @ row_matrix[:, rows]).reshape(*product.shape[:-1], -1)
        next_product = np.empty_like(change)
        np.matmul(
            _group_by_background(product),
            background_matrix[:, background_rows],
            out=_group_by_background(next_product),
        )
        change -= next_product
        yield _Step(product, change)
        change *= nodes[:, np.newaxis, np.newaxis]
        next_product += change
        product = next_product


def _group_by_background(product: Array) -> Array:
    """Return a view of shape (draws, background rows, rows · nodes, rank)."""
    return product.reshape(len(product), -1, *product.shape[3:]).swapaxes(1, 2)
