"""Evaluation of a fitted network at new rows, where each row has its own features."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bttkm.inference.column import Features, Indicators
from bttkm.inference.cores.base import Transfer
from bttkm.inference.networks import Network
from bttkm.inference.rows.accumulators import (
    extract_moments,
    make_boundary,
    propagate_accumulator,
)
from bttkm.inference.rows.tiles import make_single_row_batches
from bttkm.typing import Array


def compute_function_moments(
    network: Network, cores: Iterable[tuple[Features | Indicators, Transfer]]
) -> tuple[Array, Array]:
    """Return E[f] and Var[f], both (N,), from each core's features at the rows and its transfer."""
    accumulator = None
    for features, transfer in cores:
        if accumulator is None:
            accumulator = np.tile(make_boundary(transfer.ranks[0]), (len(features), 1))
        batches = make_single_row_batches(len(accumulator))
        accumulator = propagate_accumulator(network, accumulator, batches, features, transfer)
    assert accumulator is not None
    return extract_moments(accumulator, transfer.ranks[-1])


def _iter_partial_products(
    network: Network, matrices: Iterable[Array], leftwards: bool = False
) -> Iterator[Array]:
    """Yield the running product G (N, 1, R) before the first of ``matrices`` and after each."""
    product = None
    for matrix in matrices:
        input_rank = matrix.shape[-1] if leftwards else matrix.shape[1]
        output_rank = matrix.shape[1] if leftwards else matrix.shape[-1]
        if product is None:
            product = np.ones((len(matrix), 1, input_rank))
            yield product
        next_product = np.empty((len(matrix), 1, output_rank))
        network.apply_table(product, matrix.reshape(len(matrix), -1), next_product, leftwards)
        product = next_product
        yield product


def compute_function_values(network: Network, matrices: Iterable[Array]) -> Array:
    """Return f (N,) from each core's W(x) at the rows, (N, *ranks)."""
    (product,) = deque(_iter_partial_products(network, matrices), maxlen=1)
    return product.sum(axis=(1, 2))


def iter_environments(network: Network, matrices: Sequence[Array]) -> Iterator[Array]:
    """Yield each core's environment ``GL ⊗ GR`` (N, n), the derivative of f in that core's W(x).

    ``matrices`` holds each core's W(x) at the rows, (N, *ranks).
    """
    right_products = list(_iter_partial_products(network, reversed(matrices), leftwards=True))
    left_products = _iter_partial_products(network, matrices)
    for right, left in zip(right_products[-2::-1], left_products, strict=False):
        yield network.join(left, right)
