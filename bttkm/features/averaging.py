"""Rows that are distributed as a table's are, and are not its rows.

The table is partitioned into groups of similar rows. A number is the average rank of a group, plus
noise with the group's variance, mapped onto the input's quantiles. A level or a missing value has
no average, so each input takes it from a separately drawn row of the group.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from bttkm.features.marginal import MIN_GROUP_SIZE, Marginal, summarize_input
from bttkm.typing import Array

MAX_SHUFFLE_ROUNDS = 30


class AveragedRows(NamedTuple):
    """The result of `average_rows`.

    ``rows`` (n, D) have ``weights`` that sum to 1, and follow each input's entry of ``marginals``.
    ``shuffled_rows`` (N, D) are the table's cells, permuted within each group.
    """

    rows: Array
    weights: Array
    marginals: list[Marginal]
    shuffled_rows: Array


def average_rows(
    inputs: Array,
    weights: Array,
    column_types: Sequence[str],
    min_count: int,
    random_effect_inputs: Collection[int] = (),
) -> AveragedRows:
    """Average the encoded ``inputs`` (N, D), whose ``weights`` sum to 1, in groups of neighbours.

    Each group gives one row, or up to one per member if that is needed for ``min_count`` rows. The
    numeric inputs whose indices are in ``random_effect_inputs`` keep their training values.
    """
    # The seed depends on every cell, so that the result does not reveal the random draws.
    rng = np.random.default_rng(int(sha256(inputs.tobytes()).hexdigest(), 16))
    ranks = rankdata(np.nan_to_num(inputs, nan=np.inf), axis=0)
    groups = _Groups.find_neighbours(np.column_stack([ranks, rankdata(weights)]))
    shuffled_rows = groups.shuffle_cells(inputs, rng)
    row_indices, row_weights = groups.select_representatives(weights, min_count)
    marginals = []
    columns = []
    for input_index, x in enumerate(inputs.T):
        is_category = column_types[input_index] == "category"
        marginal = summarize_input(x, weights, is_category or input_index in random_effect_inputs)
        keys = shuffled_rows[:, input_index]
        if not is_category:
            drawn_ranks = groups.draw_values(ranks[:, input_index], ~np.isnan(x), rng)
            keys = np.where(np.isnan(keys), np.nan, drawn_ranks)
        marginals.append(marginal)
        columns.append(_map_to_quantiles(keys[row_indices], row_weights, marginal, rng))
    rows = _shuffle_rare_rows(np.column_stack(columns), inputs, rng)
    return AveragedRows(rows, row_weights, marginals, shuffled_rows)


class _Groups(NamedTuple):
    """A partition of N rows. ``order`` lists them group by group, and ``labels`` is by row."""

    order: np.ndarray
    labels: np.ndarray

    @classmethod
    def find_neighbours(cls, ranks: Array) -> Self:
        """Cut the leaf order of a k-d tree on the principal axes of ``ranks`` into groups."""
        axes = np.linalg.svd(ranks - ranks.mean(axis=0), full_matrices=False).Vh
        order = KDTree(ranks @ axes.T, leafsize=1).indices
        group_count = max(len(order) // MIN_GROUP_SIZE, 1)
        labels = np.empty(len(order), np.intp)
        labels[order] = np.arange(len(order)) * group_count // len(order)
        return cls(order, labels)

    def shuffle_cells(self, rows: Array, rng: np.random.Generator) -> Array:
        """Return ``rows`` (N, D) with each column permuted independently within each group."""
        permutations = np.argsort(self.labels[:, None] + rng.random(rows.shape), axis=0)
        shuffled_rows = np.empty(rows.shape)
        shuffled_rows[self.order] = np.take_along_axis(rows, permutations, axis=0)
        return shuffled_rows

    def draw_values(self, values: Array, mask: np.ndarray, rng: np.random.Generator) -> Array:
        """Return, for each row, a normal draw with the moments of its group's masked ``values``."""
        means = self._compute_means(values, mask)
        stds = np.sqrt(self._compute_means((values - means) ** 2, mask))
        return means + stds * rng.standard_normal(len(values))

    def _compute_means(self, values: Array, mask: np.ndarray) -> Array:
        """Return, for each row, the mean of the ``values`` under ``mask`` in its group."""
        sums = np.bincount(self.labels, np.where(mask, values, 0.0))
        counts = np.bincount(self.labels, mask)
        return (sums / np.maximum(counts, 1))[self.labels]

    def select_representatives(self, weights: Array, min_count: int) -> tuple[np.ndarray, Array]:
        """Return equally many row indices per group, and the group's ``weights`` split among them.

        There are at least ``min_count`` indices if the smallest group allows it. The groups are
        sorted by their mean row index, so the order of a sorted table is roughly kept.
        """
        sizes = np.bincount(self.labels)
        per_group = min(int(np.ceil(min_count / len(sizes))), int(sizes.min()))
        mean_indices = np.bincount(self.labels, np.arange(len(self.labels))) / sizes
        starts = (np.cumsum(sizes) - sizes)[np.argsort(mean_indices, kind="stable")]
        row_indices = self.order[np.add.outer(starts, np.arange(per_group)).ravel()]
        group_weights = np.bincount(self.labels, weights)
        return row_indices, group_weights[self.labels[row_indices]] / per_group


def _map_to_quantiles(
    keys: Array, weights: Array, marginal: Marginal, rng: np.random.Generator
) -> Array:
    """Return the quantile of ``marginal`` at each key's weighted rank, with random tie-breaking."""
    order = np.lexsort([rng.random(len(keys)), keys])
    levels = np.empty(len(keys))
    levels[order] = np.cumsum(weights[order]) - 0.5 * weights[order]
    return marginal.values[marginal.find_quantile_indices(levels)]


def _shuffle_rare_rows(rows: Array, training_rows: Array, rng: np.random.Generator) -> Array:
    """Exchange cells between ``rows`` until none equals a rare one of ``training_rows``.

    Only discrete inputs can give such a match. A row is rare if it has fewer than `MIN_GROUP_SIZE`
    copies. If most combinations are rare rows, as in a factorial design, chance matches remain.
    """
    counts = Counter(_encode_rows(training_rows))
    rows = rows.copy()
    for _ in range(MAX_SHUFFLE_ROUNDS):
        is_match = np.array([0 < counts[key] < MIN_GROUP_SIZE for key in _encode_rows(rows)])
        if not is_match.any():
            break
        partners = rng.integers(len(rows), size=np.count_nonzero(is_match))
        row_indices = np.union1d(np.flatnonzero(is_match), partners)
        input_index = rng.integers(rows.shape[1])
        rows[row_indices, input_index] = rng.permutation(rows[row_indices, input_index])
    return rows


def _encode_rows(rows: Array) -> list[bytes]:
    """Return a hashable key for each row, which is equal for equal rows."""
    canonical_rows = np.nan_to_num(rows, nan=np.inf) + 0.0  # the sum turns −0 into 0
    return [row.tobytes() for row in canonical_rows]
