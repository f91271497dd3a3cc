"""The accumulators G = E[g] and H = E[g gᵀ], where g is a row's product of the cores on one side.

One array (rows, R + R(R+1)/2) holds G and then the packed H. Both are linear in their initial
value, so starting the left pass at G = ω z and H = ω weights every row at no cost.
"""

import numpy as np

from bttkm.inference.column import Features, Indicators
from bttkm.inference.cores.base import Statistics, Transfer
from bttkm.inference.networks import Network
from bttkm.inference.rows.packing import get_packed_size, get_triangle_layout
from bttkm.inference.rows.tiles import Batch
from bttkm.typing import Array


def get_accumulator_width(rank: int) -> int:
    """Return the number of entries in one row's G and packed H."""
    return rank + get_packed_size(rank)


def make_boundary(rank: int) -> Array:
    """Return one row's accumulator before any core, where g is a vector of ones."""
    return np.concatenate([np.ones(rank), get_triangle_layout(rank).scales])


def extract_moments(accumulator: Array, rank: int) -> tuple[Array, Array]:
    """Return E[f] and the exact ``Var[f] = H − G²`` from an accumulator after the last core."""
    mean = accumulator[:, :rank] @ np.ones(rank)
    second_moment = accumulator[:, rank:] @ get_triangle_layout(rank).scales
    return mean, np.maximum(second_moment - mean**2, 0.0)


def _get_tiles(accumulator: Array, batch: Batch) -> Array:
    """Return the view (tiles, rows, width) of the slots of ``batch``."""
    return accumulator[batch.slots].reshape(batch.n_tiles, -1, accumulator.shape[1])


def propagate_accumulator(
    network: Network,
    accumulator: Array,
    batches: list[Batch],
    features: Features | Indicators,
    transfer: Transfer,
    leftwards: bool = False,
) -> Array:
    """Return ``accumulator`` (slots, width) multiplied by the moments of one core (2-5, 2-24).

    ``batches`` give each slot's distinct value in ``features``. The result keeps the dtype.
    """
    ranks = transfer.ranks
    input_rank = ranks[-1] if leftwards else ranks[0]
    output_rank = ranks[0] if leftwards else ranks[-1]
    result = np.empty((len(accumulator), get_accumulator_width(output_rank)), accumulator.dtype)
    if result.dtype == np.float32:
        transfer = Transfer(
            ranks, transfer.mean.astype(np.float32), transfer.second_moment.astype(np.float32)
        )
    for batch in batches:
        mean, second_moment = features.evaluate_transfer(batch.values, transfer)
        source = _get_tiles(accumulator, batch)
        out = _get_tiles(result, batch)
        if network.should_fuse(ranks, source.shape[1]):
            table = network.concatenate_tables(mean, second_moment, ranks[0])
            network.apply_table(source, table, out, leftwards)
        else:
            network.apply_table(source[..., :input_rank], mean, out[..., :output_rank], leftwards)
            network.apply_table(
                source[..., input_rank:], second_moment, out[..., output_rank:], leftwards
            )
    return result


def compute_statistics(
    network: Network,
    left: Array,
    right: Array,
    batches: list[Batch],
    features: Features | Indicators,
    transfer: Transfer,
) -> Statistics:
    """Return a core's sufficient statistics from the accumulators on its two sides (2-20, 2-27).

    ``left`` includes the row weights. ``transfer`` supplies only the shapes.
    """
    ranks = transfer.ranks
    statistics = Statistics(np.zeros(transfer.mean.shape), np.zeros(transfer.second_moment.shape))
    for batch in batches:
        left_tiles = _get_tiles(left, batch)
        right_tiles = _get_tiles(right, batch)
        if network.should_fuse(ranks, left_tiles.shape[1]):
            shifts, grams = network.split_table(network.join(left_tiles, right_tiles), ranks)
        else:
            shifts = network.join(left_tiles[..., : ranks[0]], right_tiles[..., : ranks[-1]])
            grams = network.join(left_tiles[..., ranks[0] :], right_tiles[..., ranks[-1] :])
        features.accumulate_statistics(statistics, batch.values, shifts, grams)
    return statistics
