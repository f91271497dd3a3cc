"""Symmetric matrices stored as their upper triangles.

Off-diagonal entries are scaled by √2, so that the inner product of two packed matrices equals that
of the full ones. One table then serves both the left and the right pass.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bttkm.typing import Array

Index = NDArray[np.intp]

get_triangle_indices = lru_cache(maxsize=256)(np.triu_indices)


def get_packed_size(size: int) -> int:
    """Return the number of entries in the upper triangle of a (size, size) matrix."""
    return size * (size + 1) // 2


class TriangleLayout(NamedTuple):
    """The packed position of each matrix entry, and the scale (1 or √2) at each position."""

    positions: Index
    scales: Array


@lru_cache(maxsize=256)
def get_triangle_layout(size: int) -> TriangleLayout:
    """Return the layout of a packed symmetric (size, size) matrix."""
    rows, columns = get_triangle_indices(size)
    positions = np.empty((size, size), dtype=np.intp)
    positions[rows, columns] = np.arange(len(rows))
    positions[columns, rows] = np.arange(len(rows))
    return TriangleLayout(positions, np.where(rows == columns, 1.0, np.sqrt(2.0)))


class Packing(NamedTuple):
    """The map from a pair of a core's rank entries to a position in the packed ``HL ⊗ HR``.

    ``positions`` is (n, n), and ``scales`` removes the factors √2 at each position. ``adjoint``
    (positions, n²) is the adjoint of unpacking: it sums an (n, n) matrix into packed form.
    """

    positions: Index
    scales: Array
    adjoint: csr_array


@lru_cache(maxsize=256)
def get_packing(ranks: tuple[int, ...]) -> Packing:
    """Return the packing for ``ranks`` = (R, R'), or (R,) in CP, where both sides share an axis."""
    left = get_triangle_layout(ranks[0])
    right = get_triangle_layout(ranks[-1])
    if len(ranks) == 1:
        positions = left.positions
        scales = 1.0 / (left.scales * right.scales)
    else:
        left_offsets = left.positions[:, None, :, None] * len(right.scales)
        positions = left_offsets + right.positions[None, :, None, :]
        positions = positions.reshape(ranks[0] * ranks[1], -1)
        scales = 1.0 / np.outer(left.scales, right.scales).ravel()
    flat_positions = positions.ravel()
    adjoint = csr_array((scales[flat_positions], (flat_positions, np.arange(positions.size))))
    return Packing(positions, scales, adjoint)


def pack_blocks(blocks: Array, ranks: tuple[int, ...]) -> Array:
    """Sum ``blocks`` (K, n, n) over a core's rank entries into packed form (K, positions)."""
    packed = get_packing(ranks).adjoint @ blocks.reshape(len(blocks), -1).T
    return np.ascontiguousarray(packed.T)


def unpack_blocks(packed: Array, ranks: tuple[int, ...]) -> Array:
    """Expand ``packed`` (K, positions) to (K, n, n). This is the adjoint of `pack_blocks`."""
    packing = get_packing(ranks)
    return (packed * packing.scales).take(packing.positions, axis=1, mode="clip")


@lru_cache(maxsize=128)
def _get_gram_indices(ranks: tuple[int, ...], feature_count: int) -> Index:
    """Return the row of a (positions · M, M) table for each row segment (n, M, n) of a Gram."""
    offsets = get_packing(ranks).positions[:, None, :] * feature_count
    return offsets + np.arange(feature_count)[:, None]


def unpack_gram(packed: Array, products: Array, ranks: tuple[int, ...]) -> Array:
    """Return the Gram matrix (n M, n M) from ``packed`` (K, positions) and products (K, M, M)."""
    pair_count, feature_count, _ = products.shape
    table = (packed * get_packing(ranks).scales).T @ products.reshape(pair_count, -1)
    indices = _get_gram_indices(ranks, feature_count)
    gram = table.reshape(-1, feature_count).take(indices, axis=0, mode="clip")
    return gram.reshape(len(gram) * feature_count, -1)


@lru_cache(maxsize=128)
def _get_gram_adjoint(ranks: tuple[int, ...], feature_count: int) -> csr_array:
    """Return the sparse matrix that sums a Gram's row segments into a (positions · M, M) table."""
    indices = _get_gram_indices(ranks, feature_count).ravel()
    scales = get_packing(ranks).scales[indices // feature_count]
    return csr_array((scales, (indices, np.arange(len(indices)))))


def pack_gram(matrix: Array, products: Array, ranks: tuple[int, ...]) -> Array:
    """Sum ``matrix`` (n M, n M) into (K, positions). This is the adjoint of `unpack_gram`."""
    pair_count, feature_count, _ = products.shape
    table = _get_gram_adjoint(ranks, feature_count) @ matrix.reshape(-1, feature_count)
    return products.reshape(pair_count, -1) @ table.reshape(-1, feature_count**2).T
