"""All the training rows, divided into blocks that threads process in parallel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from bttkm.inference.column import Column
from bttkm.inference.cores.base import Statistics, Transfer
from bttkm.inference.networks import Network
from bttkm.inference.rows.accumulators import get_accumulator_width
from bttkm.inference.rows.block import Block, get_checkpoint_spacing
from bttkm.inference.rows.tiles import MAX_BATCH_TILES
from bttkm.typing import Array


@dataclass(frozen=True)
class BlockConfig:
    """How the rows are divided. It affects time and memory, and the results only by rounding."""

    min_split_rows: int = 12_000  # from this size, two blocks on two threads are faster than one
    max_block_rows: int = 32_768
    min_merge_rows: int = 3_000  # a smaller block gains too little from `make_merged_tilings`
    max_batch_tiles: int = MAX_BATCH_TILES
    max_accumulator_bytes: float = 1.5e9  # above this, blocks store checkpoints only

    def split_rows(self, row_count: int) -> list[slice]:
        """Return the row range of each block: one block, or an even number of equal ones."""
        if row_count < self.min_split_rows:
            return [slice(0, row_count)]
        block_count = 2 * ceil(row_count / (2 * self.max_block_rows))
        edges = np.arange(block_count + 1) * row_count // block_count
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def should_checkpoint(self, row_count: int, core_count: int, rank: int) -> bool:
        """Return whether storing every right accumulator would exceed the memory limit."""
        byte_count = 8 * row_count * core_count * get_accumulator_width(rank)
        return byte_count > self.max_accumulator_bytes


DEFAULT_BLOCK_CONFIG = BlockConfig()


def estimate_accumulator_bytes(row_count: int, core_count: int, rank: int) -> float:
    """Estimate the peak memory of a fit's accumulators and slot indices, with 15 % for padding."""
    use_checkpointing = DEFAULT_BLOCK_CONFIG.should_checkpoint(row_count, core_count, rank)
    spacing = get_checkpoint_spacing(core_count, use_checkpointing)
    stored_count = ceil(core_count / spacing) + spacing
    return 1.15 * 8 * row_count * (stored_count * get_accumulator_width(rank) + 2 * core_count)


class RowBlocks:
    """The passes of `Block` over all rows. ``map_function`` is `map`, or that of a thread pool.

    The blocks depend only on the number of rows, so the sums do not depend on the thread count.
    """

    def __init__(
        self,
        network: Network,
        columns: list[Column],
        rank: int,
        map_function: Callable = map,
        config: BlockConfig = DEFAULT_BLOCK_CONFIG,
    ) -> None:
        def make_block(rows: slice) -> Block:
            merge_rows = rows.stop - rows.start >= config.min_merge_rows
            return Block(network, columns, rows, rank, config.max_batch_tiles, merge_rows)

        row_ranges = config.split_rows(len(columns[0].codes))
        self._config = config
        self._map = map_function if len(row_ranges) > 1 else map
        self.blocks = list(self._map(make_block, row_ranges))

    def select_columns(self, indices: list[int]) -> None:
        """Keep only the columns at ``indices``. A right pass must follow if any is removed."""
        for block in self.blocks:
            block.select_columns(indices)

    def run_right_pass(
        self, columns: list[Column], transfers: list[Transfer], dtype: type
    ) -> tuple[Array, Array]:
        """Prepare the next left pass in ``dtype``, and return E[f] and Var[f], both (N,)."""
        rank = max(max(transfer.ranks) for transfer in transfers)
        row_count = len(columns[0].codes)
        use_checkpointing = self._config.should_checkpoint(row_count, len(columns), rank)

        def run_block(block: Block) -> tuple[Array, Array]:
            return block.run_right_pass(columns, transfers, dtype, use_checkpointing)

        means, variances = zip(*self._map(run_block, self.blocks), strict=True)
        return np.concatenate(means), np.concatenate(variances)

    def iter_statistics(
        self, columns: list[Column], transfers: list[Transfer], precisions: Array, targets: Array
    ) -> Iterator[Statistics]:
        """Yield each core's statistics summed over the blocks, as `Block.iter_statistics` does."""
        iterators = [
            block.iter_statistics(columns, transfers, precisions, targets) for block in self.blocks
        ]
        for _ in columns:
            (shift, gram), *other_blocks = self._map(next, iterators)
            for statistics in other_blocks:
                shift += statistics.shift
                gram += statistics.gram
            yield Statistics(shift, gram)
