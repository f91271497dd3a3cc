"""The two tensor networks: how accumulators cross a core, and which λ belongs to which axis.

Rows come in tiles that share a matrix. An accumulator is (tiles, rows, width), and a table, which
holds one flattened matrix for each tile, is (tiles, entries).
"""

from typing import NamedTuple, Protocol

import numpy as np

from bttkm.inference.rows.packing import get_packed_size
from bttkm.typing import Array

MAX_FUSED_RANK = 5  # above this, the zero blocks of a tensor train's fused table cost too much
MIN_FUSED_CP_ROWS = 4


class CoreAxis(NamedTuple):
    """One rank axis of one core."""

    core_index: int
    axis: int


class Network(Protocol):
    """The topology of a tensor network. A bond is a rank dimension with its own precisions λ."""

    name: str

    def get_core_bonds(self, core_index: int) -> tuple[int, ...]:
        """Return the index of the bond on each rank axis of a core."""

    def list_bond_axes(self, core_count: int) -> list[list[CoreAxis]]:
        """Return the core axes on each bond. A boundary bond, whose λ stays 1, has none."""

    def make_identity(self, core_index: int, core_count: int, rank: int) -> Array:
        """Return a slice (*ranks) that leaves accumulators unchanged. All of them give f = 1."""

    def to_matrix(self, core_slice: Array) -> Array:
        """Return the matrix by which ``core_slice`` (*ranks) multiplies the left accumulator."""

    def apply_table(self, source: Array, table: Array, out: Array, leftwards: bool) -> None:
        """Write the product of the accumulator ``source`` and ``table`` to ``out`` (2-4, 2-24)."""

    def join(self, left: Array, right: Array) -> Array:
        """Return ``left ⊗ right`` summed over each tile's rows, (tiles, entries) (2-20, 2-27)."""

    def should_fuse(self, ranks: tuple[int, ...], tile_row_count: int) -> bool:
        """Return whether one product for G and H together is faster than one for each."""

    def concatenate_tables(self, mean: Array, second_moment: Array, left_rank: int) -> Array:
        """Return the fused table that propagates G by ``mean`` and H by ``second_moment``."""

    def split_table(self, table: Array, ranks: tuple[int, ...]) -> tuple[Array, Array]:
        """Return the blocks for G and for H of a `join` of whole accumulators."""


class TensorTrain:
    """The `Network` ``f = Π_d W_d(x_d)``, a product of matrices. Bond d joins cores d − 1 and d."""

    name = "train"

    def get_core_bonds(self, core_index: int) -> tuple[int, ...]:
        return core_index, core_index + 1

    def list_bond_axes(self, core_count: int) -> list[list[CoreAxis]]:
        inner_bonds = [[CoreAxis(bond - 1, 1), CoreAxis(bond, 0)] for bond in range(1, core_count)]
        return [[], *inner_bonds, []]

    def make_identity(self, core_index: int, core_count: int, rank: int) -> Array:
        left_rank = 1 if core_index == 0 else rank
        right_rank = 1 if core_index == core_count - 1 else rank
        return np.eye(left_rank, right_rank)

    def to_matrix(self, core_slice: Array) -> Array:
        return core_slice

    def apply_table(self, source: Array, table: Array, out: Array, leftwards: bool) -> None:
        if leftwards:
            matrices = table.reshape(len(table), -1, source.shape[-1]).transpose(0, 2, 1)
        else:
            matrices = table.reshape(len(table), source.shape[-1], -1)
        np.matmul(source, matrices, out=out)

    def join(self, left: Array, right: Array) -> Array:
        if left.shape[1] == 1:  # matmul has no fast loop for an outer product
            return np.einsum("ta,tb->tab", left[:, 0], right[:, 0]).reshape(len(left), -1)
        return (left.transpose(0, 2, 1) @ right).reshape(len(left), -1)

    def should_fuse(self, ranks: tuple[int, ...], tile_row_count: int) -> bool:
        rank = max(ranks)
        return rank <= MAX_FUSED_RANK and 2 * tile_row_count >= rank**2

    def concatenate_tables(self, mean: Array, second_moment: Array, left_rank: int) -> Array:
        tile_count = len(mean)
        mean = mean.reshape(tile_count, left_rank, -1)
        second_moment = second_moment.reshape(tile_count, get_packed_size(left_rank), -1)
        right_rank = mean.shape[2]
        _, left_size, right_size = second_moment.shape
        table = np.zeros((tile_count, left_rank + left_size, right_rank + right_size), mean.dtype)
        table[:, :left_rank, :right_rank] = mean
        table[:, left_rank:, right_rank:] = second_moment
        return table

    def split_table(self, table: Array, ranks: tuple[int, ...]) -> tuple[Array, Array]:
        left_rank, right_rank = ranks
        tile_count = len(table)
        table = table.reshape(tile_count, left_rank + get_packed_size(left_rank), -1)
        mean = table[:, :left_rank, :right_rank]
        second_moment = table[:, left_rank:, right_rank:]
        return mean.reshape(tile_count, -1), second_moment.reshape(tile_count, -1)


class CanonicalPolyadic:
    """The `Network` ``f = Σ_r Π_d w_dr(x_d)``. All cores share one bond."""

    name = "cp"

    def get_core_bonds(self, core_index: int) -> tuple[int, ...]:
        return (0,)

    def list_bond_axes(self, core_count: int) -> list[list[CoreAxis]]:
        return [[CoreAxis(core_index, 0) for core_index in range(core_count)]]

    def make_identity(self, core_index: int, core_count: int, rank: int) -> Array:
        return np.full(rank, 1.0 / rank if core_index == 0 else 1.0)

    def to_matrix(self, core_slice: Array) -> Array:
        return np.diag(core_slice)

    def apply_table(self, source: Array, table: Array, out: Array, leftwards: bool) -> None:
        np.multiply(source, table[:, None, :], out=out)

    def join(self, left: Array, right: Array) -> Array:
        return np.einsum("trp,trp->tp", left, right)

    def should_fuse(self, ranks: tuple[int, ...], tile_row_count: int) -> bool:
        return tile_row_count >= MIN_FUSED_CP_ROWS

    def concatenate_tables(self, mean: Array, second_moment: Array, left_rank: int) -> Array:
        return np.concatenate([mean, second_moment], axis=1)

    def split_table(self, table: Array, ranks: tuple[int, ...]) -> tuple[Array, Array]:
        return table[:, : ranks[0]], table[:, ranks[0] :]


TENSOR_TRAIN = TensorTrain()
CP = CanonicalPolyadic()
NETWORKS: dict[str, Network] = {network.name: network for network in (TENSOR_TRAIN, CP)}
