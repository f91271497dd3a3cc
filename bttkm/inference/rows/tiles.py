"""Rows grouped by their value of one input.

The rows with one value form a tile. They share a transfer matrix, so a tile takes one small matrix
product and one evaluation of the features. Tiles of similar length are padded to a common length
and form a batch. A slot is a row index of the reordered, padded array.
"""

from typing import NamedTuple

import numpy as np

from bttkm.inference.rows.packing import Index

MAX_BATCH_TILES = 256  # keeps the transfer matrices of a batch in cache
MIN_PADDING_BUDGET = 96  # this many padded slots cost about as much as the calls of one more batch
MAX_MERGED_FRACTION = 0.7  # with more distinct rows, summing them costs more than it saves


class Batch(NamedTuple):
    """One tile for each distinct value in ``values``. The tiles divide ``slots`` equally."""

    values: Index | slice
    slots: slice
    n_tiles: int


class Tiling(NamedTuple):
    """The ``batches`` of one input, the row in each slot, the slot of each row, and the padding.

    ``padding`` lists the slots that only lengthen a tile. Their entry in ``rows`` is arbitrary.
    If rows share a slot, ``rows`` has the first of them.
    """

    batches: list[Batch]
    rows: np.ndarray
    slots: np.ndarray
    padding: np.ndarray

    @property
    def is_merged(self) -> bool:
        """Whether some rows share a slot."""
        return len(self.rows) - len(self.padding) < len(self.slots)


def make_single_row_batches(row_count: int) -> list[Batch]:
    """Return the batches for rows that are their own distinct values, so row i has slot i."""
    batches = []
    for start in range(0, row_count, MAX_BATCH_TILES):
        rows = slice(start, min(start + MAX_BATCH_TILES, row_count))
        batches.append(Batch(rows, rows, rows.stop - start))
    return batches


def make_tiling(
    codes: np.ndarray,
    padding_budget: int = MIN_PADDING_BUDGET,
    max_batch_tiles: int = MAX_BATCH_TILES,
) -> Tiling:
    """Group the rows by ``codes`` (N,), the most frequent value first.

    A batch ends before its padding exceeds a tenth of its slots plus ``padding_budget``.
    """
    counts = np.bincount(codes)
    remaining_values = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    first_slots = np.zeros(len(counts), dtype=np.intp)
    batches: list[Batch] = []
    slot_count = 0
    while len(remaining_values):
        lengths = counts[remaining_values[:max_batch_tiles]]
        tile_length = int(lengths[0])
        exceeds_budget = np.cumsum(0.9 * tile_length - lengths) > padding_budget
        tile_count = int(exceeds_budget.argmax()) if exceeds_budget.any() else len(lengths)
        values = remaining_values[:tile_count]
        remaining_values = remaining_values[tile_count:]
        first_slots[values] = slot_count + tile_length * np.arange(tile_count)
        batch_slots = slice(slot_count, slot_count + tile_length * tile_count)
        batches.append(Batch(values, batch_slots, tile_count))
        slot_count = batch_slots.stop

    row_indices = np.arange(len(codes))
    first_sorted_indices = np.cumsum(counts) - counts
    slot_offsets = np.repeat(first_slots - first_sorted_indices, counts)
    slots = np.empty(len(codes), dtype=np.int32)
    slots[np.argsort(codes, kind="stable")] = slot_offsets + row_indices
    rows = np.full(slot_count, -1, dtype=np.int32)
    rows[slots] = row_indices
    padding = np.flatnonzero(rows < 0)
    rows[padding] = 0
    return Tiling(batches, rows, slots, padding)


def make_merged_tilings(
    column_codes: list[np.ndarray], padding_budget: int, max_batch_tiles: int
) -> list[Tiling]:
    """Return a tiling for each core, in which rows with equal codes from that core on share a slot.

    Such rows have the same right accumulator, and enter the statistics only through the sum of
    their left accumulators. Merging goes from the last core backwards, and stops at the first one
    where it leaves more than `MAX_MERGED_FRACTION` of the rows.
    """
    row_count = len(column_codes[0])
    groups = np.zeros(row_count, dtype=np.int64)
    merged_tilings = []
    for codes in reversed(column_codes):
        keys = groups * (int(codes.max()) + 1) + codes
        _, first_rows, groups = np.unique(keys, return_index=True, return_inverse=True)
        if len(first_rows) > MAX_MERGED_FRACTION * row_count:
            break
        tiling = make_tiling(codes[first_rows], padding_budget, max_batch_tiles)
        rows = first_rows[tiling.rows].astype(np.int32)
        merged_tilings.append(tiling._replace(rows=rows, slots=tiling.slots[groups]))
    unmerged_codes = column_codes[: len(column_codes) - len(merged_tilings)]
    tilings = [make_tiling(codes, padding_budget, max_batch_tiles) for codes in unmerged_codes]
    return tilings + merged_tilings[::-1]
