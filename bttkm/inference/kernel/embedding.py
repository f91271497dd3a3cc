"""The feature map under which the kernel's distance is Euclidean, input by input.

A number gives a soft-clipped standard score, its rank, ramps between its quantiles, and an
indicator of missing values. The squared distance between ramps grows linearly with the difference
in rank, so they model rough functions and thresholds. A category gives one-hot columns, or an
equality test if it has many levels. Each such *block* of columns has one ARD weight.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from bttkm.typing import Array

KNOT_COUNT = 33
MIN_ROWS_PER_KNOT = 3  # the knots must not determine a small table's values
MAX_RAMPS_PER_INPUT = 10
MAX_TOTAL_RAMPS = 600
MAX_ONE_HOT_LEVELS = 23
LINEAR_SCORE_LIMIT = 2.0  # a standard score is linear up to here, and saturates at twice this
MAX_STANDARD_SCORE = 1e30  # finite in float32
MISSING_LEVEL = -2  # -1 is an unseen level


class BlockType(IntEnum):
    """The feature that a block of columns holds."""

    SCORE = 0
    RANK = 1
    MISSING = 2
    RAMPS = 3
    ONE_HOT = 4
    EQUALITY = 5


class EmbeddedRows(NamedTuple):
    """Embedded rows: ``features`` (rows, columns), and ``levels`` (rows, equality blocks)."""

    features: Array
    levels: Array

    def select_rows(self, rows: Array | slice) -> EmbeddedRows:
        """Return the points at ``rows``."""
        return EmbeddedRows(self.features[rows], self.levels[rows])


class Layout(NamedTuple):
    """The blocks of an embedding, with the equality blocks last, and the columns of the others.

    ``column_sources`` indexes the array of all candidate columns that `Embedding.embed_rows` forms.
    """

    block_inputs: Array
    block_types: Array
    column_blocks: Array
    column_sources: Array


@dataclass(frozen=True)
class Embedding:
    """The unweighted feature map of a table with D inputs. Constant inputs have no block.

    Attributes
    ----------
    centers, scales : (D,)
        The standardisation of each input; 0 and 1 for a category.
    numeric_inputs, has_missing, ramp_counts, knot_counts : (numbers,)
        The index of each non-constant number, and the sizes of its blocks.
    knots, knot_ranks : (numbers, KNOT_COUNT)
        Interpolated quantiles of the standardised values and their ranks in [0, 1]. The first
        ``knot_counts`` of a row are valid.
    one_hot_inputs, one_hot_levels : (one-hot columns,)
        The input and the level that each one-hot column tests.
    equality_inputs, equality_level_counts : (equality blocks,)
        The categories that are compared by equality, and their largest level plus one.
    """

    centers: Array
    scales: Array
    numeric_inputs: Array
    has_missing: Array
    ramp_counts: Array
    knot_counts: Array
    knots: Array
    knot_ranks: Array
    one_hot_inputs: Array
    one_hot_levels: Array
    equality_inputs: Array
    equality_level_counts: Array

    @classmethod
    def fit(cls, table: Array, is_category: Array) -> Self:
        """Fit the map to ``table`` (rows, D), where NaN is missing and a level is its index."""
        distinct_counts = np.array([len(np.unique(column)) for column in table.T], int)
        numeric_inputs = np.flatnonzero(~is_category & (distinct_counts > 1))
        has_missing = np.isnan(table).any(axis=0)[numeric_inputs]
        centers = np.zeros(table.shape[1])
        scales = np.ones(table.shape[1])
        knots = np.zeros((len(numeric_inputs), KNOT_COUNT))
        knot_ranks = np.zeros_like(knots)
        knot_counts = np.zeros(len(numeric_inputs), int)
        for position, index in enumerate(numeric_inputs):
            values = table[~np.isnan(table[:, index]), index]
            centers[index], scales[index] = _fit_standardization(values)
            quantiles, ranks = _fit_knots(
                _standardize_values(values, centers[index], scales[index])
            )
            knot_counts[position] = len(quantiles)
            knots[position, : len(quantiles)] = quantiles
            knot_ranks[position, : len(quantiles)] = ranks

        is_binary = distinct_counts[numeric_inputs] - has_missing <= 2
        max_ramps = min(MAX_RAMPS_PER_INPUT, MAX_TOTAL_RAMPS // max(np.sum(~is_binary), 1))
        ramp_counts = np.where(is_binary, 0, np.minimum(knot_counts - 1, max(max_ramps, 1)))

        has_many_levels = distinct_counts > MAX_ONE_HOT_LEVELS
        one_hot_columns = [
            (index, level)
            for index in np.flatnonzero(is_category & (distinct_counts > 1) & ~has_many_levels)
            for level in np.unique(_encode_levels(table[:, index]))
        ]
        one_hot_inputs, one_hot_levels = np.array(one_hot_columns, int).reshape(-1, 2).T
        equality_inputs = np.flatnonzero(is_category & has_many_levels)
        return cls(
            centers=centers,
            scales=scales,
            numeric_inputs=numeric_inputs,
            has_missing=has_missing,
            ramp_counts=ramp_counts,
            knot_counts=knot_counts,
            knots=knots,
            knot_ranks=knot_ranks,
            one_hot_inputs=one_hot_inputs,
            one_hot_levels=one_hot_levels,
            equality_inputs=equality_inputs,
            equality_level_counts=_encode_levels(table[:, equality_inputs]).max(axis=0) + 1,
        )

    @cached_property
    def layout(self) -> Layout:
        """The blocks and columns that the inputs need."""
        stride = BlockType.RAMPS + self.ramp_counts.max(initial=0)
        blocks: list[tuple[int, BlockType, Array]] = []
        for position, index in enumerate(self.numeric_inputs):
            widths = {
                BlockType.SCORE: 1,
                BlockType.RANK: min(self.ramp_counts[position], 1),
                BlockType.MISSING: int(self.has_missing[position]),
                BlockType.RAMPS: self.ramp_counts[position],
            }
            for block_type, width in widths.items():
                if width:
                    sources = position * stride + block_type + np.arange(width)
                    blocks.append((index, block_type, sources))
        one_hot_start = len(self.numeric_inputs) * stride
        for index in np.unique(self.one_hot_inputs):
            sources = one_hot_start + np.flatnonzero(self.one_hot_inputs == index)
            blocks.append((index, BlockType.ONE_HOT, sources))
        blocks += [(index, BlockType.EQUALITY, np.empty(0, int)) for index in self.equality_inputs]
        block_sources = [sources for _, _, sources in blocks]
        return Layout(
            block_inputs=np.array([index for index, _, _ in blocks], int),
            block_types=np.array([block_type for _, block_type, _ in blocks], int),
            column_blocks=np.repeat(np.arange(len(blocks)), list(map(len, block_sources))),
            column_sources=np.concatenate([np.empty(0, int), *block_sources]),
        )

    def standardize_table(self, table: Array) -> Array:
        """Return ``(table − centers) / scales``, clipped to a range that float32 holds."""
        return _standardize_values(table, self.centers, self.scales)

    def embed_rows(self, standardized: Array, dtype: DTypeLike = np.float64) -> EmbeddedRows:
        """Map the ``standardized`` table (rows, D) to points of ``dtype``."""
        numeric = self._embed_numbers(standardized[:, self.numeric_inputs], dtype)
        one_hot = _encode_levels(standardized[:, self.one_hot_inputs]) == self.one_hot_levels
        candidates = np.hstack([numeric, one_hot], dtype=dtype)
        return EmbeddedRows(
            features=candidates.take(self.layout.column_sources, axis=1),
            levels=_encode_levels(standardized[:, self.equality_inputs]),
        )

    def _embed_numbers(self, scores: Array, dtype: DTypeLike) -> Array:
        """Return the columns of every block type for each number, with about unit variance each.

        A missing value is at the centre of every block but the indicator.
        """
        is_missing = np.isnan(scores)
        ranks = np.empty(scores.shape)
        knot_indices = np.empty(scores.shape)
        for position, count in enumerate(self.knot_counts):
            knots = self.knots[position, :count]
            column = scores[:, position]
            ranks[:, position] = np.interp(column, knots, self.knot_ranks[position, :count])
            knot_indices[:, position] = np.interp(column, knots, np.arange(count))

        ramp_starts = np.arange(self.ramp_counts.max(initial=0), dtype=dtype)
        ramp_positions = knot_indices * (self.ramp_counts / np.maximum(self.knot_counts - 1, 1))
        ramps = np.clip(ramp_positions.astype(dtype)[..., None] - ramp_starts, 0.0, 1.0)
        ramps -= 0.5
        ramps *= np.sqrt(6.0 / np.maximum(self.ramp_counts, 1)).astype(dtype)[:, None]

        columns = np.empty((*scores.shape, BlockType.RAMPS + len(ramp_starts)), dtype)
        columns[..., BlockType.SCORE] = _clip_scores(scores.astype(float))
        columns[..., BlockType.RANK] = np.sqrt(12.0) * (ranks - 0.5)
        columns[..., BlockType.RAMPS :] = ramps
        columns[is_missing] = 0.0
        columns[..., BlockType.MISSING] = np.sqrt(2.0) * is_missing
        return columns.reshape(len(scores), columns.shape[1] * columns.shape[2])


def _standardize_values(values: Array, center: Array | float, scale: Array | float) -> Array:
    with np.errstate(over="ignore"):
        return np.clip((values - center) / scale, -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)


def _clip_scores(scores: Array) -> Array:
    """Return ``scores`` within `LINEAR_SCORE_LIMIT`, continued by a tanh outside it."""
    clipped = np.clip(scores, -LINEAR_SCORE_LIMIT, LINEAR_SCORE_LIMIT)
    return clipped + LINEAR_SCORE_LIMIT * np.tanh((scores - clipped) / LINEAR_SCORE_LIMIT)


def _encode_levels(values: Array) -> Array:
    """Return level indices as integers, with `MISSING_LEVEL` for NaN."""
    return np.where(np.isnan(values), MISSING_LEVEL, values).astype(np.int32)


def _fit_standardization(values: Array) -> tuple[float, float]:
    """Return the mean and standard deviation of ``values``, winsorised at 0.5 % on each side."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    if low == high:
        return float(low), 1.0
    fractions = (np.clip(values, low, high) - low) / (high - low)  # their squares cannot overflow
    scale = max((high - low) * fractions.std(), np.finfo(float).tiny)
    return float(low + (high - low) * fractions.mean()), float(scale)


def _fit_knots(values: Array) -> tuple[Array, Array]:
    """Return distinct quantiles of ``values``, interpolated between mid-ranks, and their ranks."""
    distinct_values, counts = np.unique(values, return_counts=True)
    mid_ranks = (np.cumsum(counts) - 0.5 * counts) / len(values)
    probabilities = np.linspace(0.0, 1.0, min(KNOT_COUNT, 2 + len(values) // MIN_ROWS_PER_KNOT))
    knots = np.unique(np.interp(probabilities, mid_ranks, distinct_values))
    return knots, np.interp(knots, distinct_values, mid_ranks)
