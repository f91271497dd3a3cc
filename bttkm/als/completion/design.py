"""The regression of each slice of a core on the observed entries that the slice takes part in.

Entry (i_0, …, i_{D−1}) equals ``lᵀ core[:, i_d, :] r``, where the left interface row l depends only
on the index prefix before axis d, and the right interface row r on the suffix after it. Entries
share prefixes and suffixes, so each distinct one is a node of a prefix tree and is computed once.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bttkm.als.train_algebra import get_core_shapes, reverse_core
from bttkm.inference.rows.packing import get_packed_size, get_triangle_layout
from bttkm.typing import Array


class TreeLevel(NamedTuple):
    """The distinct index prefixes that end at one axis, sorted by their index on that axis.

    The nodes of slice i are ``offsets[i]:offsets[i + 1]``. ``parents`` maps each node to the
    previous level, and ``entry_nodes`` maps each entry to its node.
    """

    parents: Array
    offsets: Array
    entry_nodes: Array

    def iter_slices(self) -> Iterator[slice]:
        """Yield the range of nodes of each slice."""
        return (slice(start, stop) for start, stop in pairwise(self.offsets.tolist()))

    def extend_interface(self, interface: Array, core: Array) -> Array:
        """Return this level's interface (nodes, r') from the previous level's and ``core``."""
        if len(interface) * core.shape[1] <= 8 * len(self.parents):  # nearly every prefix occurs
            product = (interface @ core.reshape(len(core), -1)).reshape(-1, *core.shape[1:])
            slice_indices = np.repeat(np.arange(core.shape[1]), np.diff(self.offsets))
            return product[self.parents, slice_indices]
        parent_rows = interface[self.parents]
        return np.concatenate(
            [parent_rows[nodes] @ core[:, index] for index, nodes in enumerate(self.iter_slices())]
        )


def build_prefix_tree(indices: Sequence[Array], shape: Sequence[int]) -> list[TreeLevel]:
    """Return D + 1 levels for entries with these ``indices``; level d has prefixes of length d."""
    levels = [TreeLevel(np.zeros(1, np.intp), np.arange(2), np.zeros_like(indices[0]))]
    for axis_indices, size in zip(indices, shape, strict=True):
        parent_count = len(levels[-1].parents)
        keys, entry_nodes = np.unique_inverse(axis_indices * parent_count + levels[-1].entry_nodes)
        offsets = np.searchsorted(keys, np.arange(size + 1) * parent_count)
        levels.append(TreeLevel(keys % parent_count, offsets, entry_nodes))
    return levels


class NormalEquations(NamedTuple):
    """For each slice, ``grams`` Σ w u uᵀ (m, r r', r r') and ``shifts`` Σ w y u (m, r r')."""

    grams: Array
    shifts: Array


class _SliceSums:
    """Sums over each slice's entries: a sparse product on the far side of a core, then GEMMs.

    ``near_level`` includes the core's axis, and ``far_level`` covers the axes on its other side.
    """

    def __init__(self, near_level: TreeLevel, far_level: TreeLevel) -> None:
        self.near_level = near_level
        self.matrix_shape = (len(near_level.parents), len(far_level.parents))
        self._entry_order = np.argsort(near_level.entry_nodes, kind="stable")
        self._columns = far_level.entry_nodes[self._entry_order]
        self._row_offsets = np.concatenate([[0], np.bincount(near_level.entry_nodes).cumsum()])

    def sum_outer_products(self, weights: Array, near_rows: Array, far_rows: Array) -> Array:
        """Return ``Σ weight · near_row ⊗ far_row`` over each slice's entries, (m, a, b)."""
        matrix = csr_array(
            (weights[self._entry_order], self._columns, self._row_offsets), self.matrix_shape
        )
        node_sums = matrix @ far_rows
        level = self.near_level
        sums = np.zeros((len(level.offsets) - 1, near_rows.shape[1], far_rows.shape[1]))
        if len(near_rows) == 1:  # a slice has at most one node
            sums[np.diff(level.offsets) > 0] = near_rows[0, :, None] * node_sums[:, None, :]
            return sums
        for output, nodes in zip(sums, level.iter_slices(), strict=True):
            np.matmul(near_rows[level.parents[nodes]].T, node_sums[nodes], out=output)
        return sums


class CompletionDesign:
    """The prefix trees of n entries with these ``indices``, in a tensor of this ``shape``.

    At bond b, ``left_levels[b]`` covers the axes before b and ``right_levels[b]`` those from b on.
    An interface has one row for each node of its level.
    """

    def __init__(self, indices: Sequence[Array], shape: tuple[int, ...]) -> None:
        self.indices = indices
        self.shape = shape
        self.left_levels = build_prefix_tree(indices, shape)
        self.right_levels = build_prefix_tree(indices[::-1], shape[::-1])[::-1]
        self._slice_sums = [
            _SliceSums(self.right_levels[axis], self.left_levels[axis])
            if self._is_mirrored(axis)
            else _SliceSums(self.left_levels[axis + 1], self.right_levels[axis + 1])
            for axis in range(len(shape))
        ]

    def compute_left_interfaces(self, cores: Sequence[Array]) -> list[Array]:
        """Return the interface of ``cores`` before each axis: item d has r_d columns."""
        interfaces = [np.ones((1, 1))]
        for level, core in zip(self.left_levels[1:-1], cores[:-1], strict=True):
            interfaces.append(level.extend_interface(interfaces[-1], core))
        return interfaces

    def compute_right_interfaces(self, cores: Sequence[Array]) -> list[Array]:
        """Return the interface of ``cores`` after each axis: item d has r_{d+1} columns."""
        interfaces = [np.ones((1, 1))]
        for level, core in zip(self.right_levels[-2:0:-1], cores[:0:-1], strict=True):
            interfaces.append(level.extend_interface(interfaces[-1], reverse_core(core)))
        return interfaces[::-1]

    def evaluate_entries(self, last_interface: Array, last_core: Array) -> Array:
        """Return the n entries of a tensor train, from its last core and that core's interface."""
        level = self.left_levels[-1]
        return level.extend_interface(last_interface, last_core)[level.entry_nodes, 0]

    def compute_normal_equations(
        self, axis: int, left: Array, right: Array, weights: Array, values: Array
    ) -> NormalEquations:
        """Return the weighted normal equations of each slice of core ``axis``, with ``u = l ⊗ r``.

        ``left`` and ``right`` are the interfaces on each side of the core. Since ``u uᵀ`` is
        ``l lᵀ ⊗ r rᵀ``, only the upper triangles of the two factors are summed.
        """
        left_positions = get_triangle_layout(left.shape[1])[0][:, None, :, None]
        right_positions = get_triangle_layout(right.shape[1])[0][None, :, None, :]
        packed_left = _pack_outer_products(left)
        packed_right = _pack_outer_products(right)
        sum_products = self._slice_sums[axis].sum_outer_products
        if self._is_mirrored(axis):
            packed_grams = sum_products(weights, packed_right, packed_left)
            shifts = sum_products(weights * values, right, left).swapaxes(1, 2)
            positions = right_positions * packed_left.shape[1] + left_positions
        else:
            packed_grams = sum_products(weights, packed_left, packed_right)
            shifts = sum_products(weights * values, left, right)
            positions = left_positions * packed_right.shape[1] + right_positions
        shifts = shifts.reshape(self.shape[axis], -1)
        positions = positions.reshape(shifts.shape[1], -1)
        return NormalEquations(packed_grams.reshape(len(shifts), -1).take(positions, 1), shifts)

    def estimate_float_count(self, ranks: Sequence[int]) -> int:
        """Estimate the peak number of floats in a sweep at these D + 1 ``ranks``."""
        float_counts = []
        for axis, (left_rank, size, right_rank) in enumerate(get_core_shapes(self.shape, ranks)):
            far_rank = left_rank if self._is_mirrored(axis) else right_rank
            near_count, far_count = self._slice_sums[axis].matrix_shape
            packed_count = (near_count + 2 * far_count) * get_packed_size(far_rank)
            float_counts.append(packed_count + 2 * size * (left_rank * right_rank) ** 2)
        return max(float_counts)

    def _is_mirrored(self, axis: int) -> bool:
        """Return whether core ``axis`` has fewer nodes in the right tree than in the left one."""
        return len(self.right_levels[axis].parents) < len(self.left_levels[axis + 1].parents)


def _pack_outer_products(rows: Array) -> Array:
    """Return the upper triangle of each row's outer product: (n, r) becomes (n, r (r + 1) / 2)."""
    first_indices, second_indices = np.triu_indices(rows.shape[1])
    products = rows.take(first_indices, axis=1)
    products *= rows.take(second_indices, axis=1)
    return products
