"""Rank adaptation during burn-in: drop a bond's insignificant components, and add trial ones."""

from collections.abc import Sequence

import numpy as np

from bttkm.als.completion.chain import GibbsChain
from bttkm.als.completion.design import CompletionDesign, TreeLevel
from bttkm.als.train_algebra import TensorTrain, clip_ranks
from bttkm.typing import Array

# A component of an (a, b) matrix is detectable if its squared norm exceeds √(a b) noise variances.
# A spurious component reaches about that in one draw, and averages out in the mean of many. These
# are the multiples of it that a significant component must exceed.
DRAW_THRESHOLD = 2.0
MEAN_THRESHOLD = 0.75

# Limits on the ranks that are chosen automatically. A slice's solve takes (r r')³ time.
MAX_RANK = 64
MAX_SLICE_SIZE = 512
BASE_FLOAT_LIMIT = 2**25
FLOAT_LIMIT_PER_ENTRY = 128


def propose_ranks(design: CompletionDesign, ranks: Sequence[int]) -> tuple[int, ...]:
    """Raise each inner rank by half, and by at least 2, as far as the limits allow."""
    max_float_count = BASE_FLOAT_LIMIT + FLOAT_LIMIT_PER_ENTRY * len(design.indices[0])
    targets = [1, *(min(MAX_RANK, rank + max(2, rank // 2)) for rank in ranks[1:-1]), 1]
    targets = list(clip_ranks(design.shape, targets))
    proposal = list(ranks)
    for _ in range(max(targets)):  # one step for each bond in turn, so that they share the limits
        for bond in range(1, len(design.shape)):
            candidate = proposal.copy()
            candidate[bond] += 1
            slice_size = candidate[bond] * max(candidate[bond - 1], candidate[bond + 1])
            if (
                candidate[bond] <= targets[bond]
                and slice_size <= MAX_SLICE_SIZE
                and design.estimate_float_count(candidate) <= max_float_count
            ):
                proposal = candidate
    return clip_ranks(design.shape, proposal)


def add_components(chain: GibbsChain, ranks: Sequence[int]) -> None:
    """Pad the chain's cores to ``ranks`` with random components near the detection threshold.

    A new component draws equally on every component of the adjacent bonds, however weak.
    """
    cores = chain.cores
    precisions = chain.compute_precisions()
    for bond in range(1, len(cores)):
        new_count = ranks[bond] - len(cores[bond])
        if new_count < 1:
            continue
        left_norms = _compute_column_norms(
            chain.design.compute_left_interfaces(cores)[bond - 1],
            chain.design.left_levels[bond - 1],
            precisions,
        )
        right_norms = _compute_column_norms(
            chain.design.compute_right_interfaces(cores)[bond],
            chain.design.right_levels[bond + 1],
            precisions,
        )
        squared_norm = DRAW_THRESHOLD * _compute_detection_limit(cores, bond)
        scale = (squared_norm / precisions.sum()) ** 0.25
        left_padding = chain.rng.standard_normal((*cores[bond - 1].shape[:2], new_count))
        left_padding *= scale / np.sqrt(len(left_norms)) / left_norms[:, None, None]
        right_padding = chain.rng.standard_normal((new_count, *cores[bond].shape[1:]))
        right_padding *= scale / np.sqrt(len(right_norms)) / right_norms
        cores[bond - 1] = np.concatenate([cores[bond - 1], left_padding], axis=2)
        cores[bond] = np.concatenate([cores[bond], right_padding], axis=0)


def prune_components(chain: GibbsChain, cores: Sequence[Array], threshold: float) -> TensorTrain:
    """Return ``cores`` with only the significant principal components of each bond, at least one.

    A component is significant under the chain's noise if it exceeds ``threshold`` detection limits.
    """
    precisions = chain.compute_precisions()
    pruned = list(cores)
    for bond in range(1, len(pruned)):
        _truncate_bond(chain.design, pruned, bond, precisions, threshold)
    for bond in reversed(range(1, len(pruned) - 1)):
        if len(pruned[bond]) > pruned[bond].shape[1] * pruned[bond].shape[2]:  # now infeasible
            _truncate_bond(chain.design, pruned, bond, precisions, 0.0)
    return pruned


def _truncate_bond(
    design: CompletionDesign, cores: TensorTrain, bond: int, precisions: Array, threshold: float
) -> None:
    """Truncate ``bond`` in place, by an SVD that weights rows and columns by ``precisions``."""
    left_level = design.left_levels[bond]
    right_level = design.right_levels[bond]
    left = design.compute_left_interfaces(cores)[bond]
    right = design.compute_right_interfaces(cores)[bond - 1]
    left_factor = np.linalg.qr(_weight_rows(left, left_level, precisions), mode="r")
    right_factor = np.linalg.qr(_weight_rows(right, right_level, precisions), mode="r")
    u, singular_values, vt = np.linalg.svd(left_factor @ right_factor.T, full_matrices=False)
    squared_norms = precisions.sum() * np.square(singular_values)
    is_significant = squared_norms > threshold * _compute_detection_limit(cores, bond)
    rank = max(1, min(int(is_significant.sum()), cores[bond][0].size))
    scales = np.sqrt(singular_values[:rank])
    cores[bond - 1] = cores[bond - 1] @ (right_factor.T @ vt[:rank].T / scales)
    cores[bond] = np.tensordot((left_factor.T @ u[:, :rank] / scales).T, cores[bond], 1)


def _compute_detection_limit(cores: Sequence[Array], bond: int) -> float:
    """Return √(a b), where (a, b) is the shape of the product of the two cores at ``bond``."""
    row_count = cores[bond - 1].shape[0] * cores[bond - 1].shape[1]
    column_count = cores[bond].shape[1] * cores[bond].shape[2]
    return float(np.sqrt(row_count * column_count))


def _weight_rows(interface: Array, level: TreeLevel, precisions: Array) -> Array:
    """Scale each row of ``interface`` by the root of its node's fraction of the total precision."""
    fractions = np.bincount(level.entry_nodes, precisions) / precisions.sum()
    return np.sqrt(fractions)[:, None] * interface


def _compute_column_norms(interface: Array, level: TreeLevel, precisions: Array) -> Array:
    """Return the precision-weighted root mean square of each column of ``interface``."""
    return np.linalg.norm(_weight_rows(interface, level, precisions), axis=0)
