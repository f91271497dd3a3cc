"""The right and left pass over one block of rows."""

from collections.abc import Iterator
from itertools import pairwise
from math import isqrt

import numpy as np

from bttkm.inference.column import Column
from bttkm.inference.cores.base import Statistics, Transfer
from bttkm.inference.networks import Network
from bttkm.inference.rows.accumulators import (
    compute_statistics,
    extract_moments,
    get_accumulator_width,
    make_boundary,
    propagate_accumulator,
)
from bttkm.inference.rows.reordering import Reordering
from bttkm.inference.rows.tiles import MIN_PADDING_BUDGET, Tiling, make_merged_tilings, make_tiling
from bttkm.typing import Array

PADDING_ENTRY_BUDGET = 12_000  # this many padded accumulator entries cost as much as one more batch


def get_checkpoint_spacing(core_count: int, use_checkpointing: bool) -> int:
    """Return the distance between the right accumulators that a block stores: √D, or 1."""
    return isqrt(core_count) if use_checkpointing else 1


class Block:
    """A range of ``rows``. Each accumulator is in the slot order of its core's tiling."""

    def __init__(
        self,
        network: Network,
        columns: list[Column],
        rows: slice,
        rank: int,
        max_batch_tiles: int,
        merge_rows: bool,
    ) -> None:
        self.network = network
        self.rows = rows
        padding_budget = PADDING_ENTRY_BUDGET // get_accumulator_width(rank)
        padding_budget = max(MIN_PADDING_BUDGET, padding_budget)
        column_codes = [column.codes[rows] for column in columns]
        if merge_rows:
            tilings = make_merged_tilings(column_codes, padding_budget, max_batch_tiles)
        else:
            tilings = [
                make_tiling(codes, padding_budget, max_batch_tiles) for codes in column_codes
            ]
        self._set_tilings(tilings)
        self.right_accumulators: dict[int, Array] = {}
        self._dtype: type = np.float64

    def select_columns(self, indices: list[int]) -> None:
        """Keep only the columns at ``indices``. A right pass must follow if any is removed."""
        if len(indices) < len(self.tilings):
            self._set_tilings([self.tilings[index] for index in indices])

    def _set_tilings(self, tilings: list[Tiling]) -> None:
        """Store each core's tiling, and the reordering between it and the previous core's."""
        self.tilings = tilings
        self._reorderings = [Reordering(None, tilings[0])]
        self._reorderings += [Reordering(left, right) for left, right in pairwise(tilings)]

    def run_right_pass(
        self, columns: list[Column], transfers: list[Transfer], dtype: type, use_checkpointing: bool
    ) -> tuple[Array, Array]:
        """Store each core's right accumulator in ``dtype``, and return E[f] and Var[f] of each row.

        With ``use_checkpointing`` only every √D-th is stored, and the left pass recomputes others.
        """
        last_index = len(columns) - 1
        spacing = get_checkpoint_spacing(len(columns), use_checkpointing)
        boundary: Array = make_boundary(transfers[last_index].ranks[-1]).astype(dtype)
        right = np.tile(boundary, (len(self.tilings[last_index].rows), 1))
        self._dtype = dtype
        self.right_accumulators = {}
        for core_index in range(last_index, -1, -1):
            if core_index == last_index or (core_index + 1) % spacing == 0:
                self.right_accumulators[core_index] = right
            right = self._propagate_leftwards(right, core_index, columns, transfers)
        return extract_moments(right, transfers[0].ranks[0])

    def iter_statistics(
        self, columns: list[Column], transfers: list[Transfer], precisions: Array, targets: Array
    ) -> Iterator[Statistics]:
        """Run the left pass for the pseudo-data ω = ``precisions`` and z = ``targets``, both (N,).

        Yield each core's statistics. The caller replaces its ``transfers`` entry before resuming.
        """
        rank = transfers[0].ranks[0]
        left = np.outer(precisions[self.rows], make_boundary(rank))
        left[:, :rank] *= targets[self.rows, None]
        left = left.astype(self._dtype, copy=False)
        for core_index, (column, tiling) in enumerate(zip(columns, self.tilings, strict=True)):
            left = self._reorderings[core_index].move_rightwards(left)
            right = self._take_right_accumulator(core_index, columns, transfers)
            yield compute_statistics(
                self.network, left, right, tiling.batches, column.features, transfers[core_index]
            )
            del right
            if core_index + 1 < len(columns):
                left = propagate_accumulator(
                    self.network, left, tiling.batches, column.features, transfers[core_index]
                )

    def _propagate_leftwards(
        self, right: Array, core_index: int, columns: list[Column], transfers: list[Transfer]
    ) -> Array:
        """Multiply ``right`` by a core, and reorder it for the previous core, or else by row."""
        tiling = self.tilings[core_index]
        features = columns[core_index].features
        right = propagate_accumulator(
            self.network, right, tiling.batches, features, transfers[core_index], leftwards=True
        )
        return self._reorderings[core_index].move_leftwards(right)

    def _take_right_accumulator(
        self, core_index: int, columns: list[Column], transfers: list[Transfer]
    ) -> Array:
        """Remove and return a core's right accumulator, recomputed from a checkpoint if needed."""
        stored = self.right_accumulators
        if core_index not in stored:
            for index in range(min(stored), core_index, -1):
                stored[index - 1] = self._propagate_leftwards(
                    stored[index], index, columns, transfers
                )
        return stored.pop(core_index)
