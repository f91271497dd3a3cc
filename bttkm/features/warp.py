"""A smooth increasing map of one input onto [0, 1], and the robust statistics that it uses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from bttkm.typing import Array

GRID = 1024  # intervals of a warp's interpolation table
# The asinh scale is 4 median absolute deviations if 99 % of the values span 9 of them, as a normal
# sample's nearly do. With heavier tails it falls to 1, and the asinh acts as a logarithm.
SPANS_IN_DEVIATIONS = (9.0, 18.0)
ASINH_SCALES_IN_DEVIATIONS = (4.0, 1.0)
MARGIN = 0.22  # of the training range, at each end: a cosine series is flat at its ends
RANK_BANDWIDTH = 0.03  # of the training range: the width of the kernel that smooths the ranks
MAX_VALUE_FRACTION = 0.1  # of the ranks, for one value: a mostly zero column keeps its resolution


def compute_weighted_quantiles(values: Array, counts: Array, levels: ArrayLike) -> Array:
    """Return the quantiles at ``levels`` of ``values`` that each occur ``counts`` times.

    Each is one of ``values``. The levels are lowered by 1e-12, so that rounding breaks no tie.
    """
    lowered_levels: Array = np.asarray(levels, float) * (1 - 1e-12)
    return np.quantile(values, lowered_levels, weights=counts, method="inverted_cdf")


def compute_mean_and_std(values: Array, weights: Array) -> tuple[float, float]:
    """Return the weighted mean and standard deviation, without overflow; std 0 for a constant."""
    fractions = weights / weights.sum()
    mean = values[0] + float(fractions @ (values - values[0]))
    max_deviation = float(np.abs(values - mean).max())
    if not max_deviation:
        return float(mean), 0.0
    std = max_deviation * np.sqrt(fractions @ ((values - mean) / max_deviation) ** 2)
    return float(mean), float(std)


def compute_robust_range(
    values: Array, low_quantile: float, high_quantile: float
) -> tuple[float, float]:
    """Return the range of the sorted ``values``, cut half a width beyond their central interval.

    That interval runs from ``low_quantile`` to ``high_quantile``. It is narrowed to exclude the
    extreme value at each end, and widened to contain the central 90 % of ``values``, so that one
    outlier cannot compress the other values.
    """
    trim_count = 1 if len(values) > 4 else 0
    tail_count = len(values) // 20 + trim_count
    low = min(max(low_quantile, values[trim_count]), values[tail_count])
    high = max(min(high_quantile, values[-1 - trim_count]), values[-1 - tail_count])
    lower_limit = max(values[0], 1.5 * low - 0.5 * high)
    upper_limit = min(values[-1], 1.5 * high - 0.5 * low)
    return float(lower_limit), float(upper_limit)


def add_range_margin(low: float, high: float, row_count: int) -> tuple[float, float]:
    """Widen a range at each end by ``min(5 / row_count, 0.05)`` of its width, for new values."""
    margin = (high - low) * min(5.0 / row_count, 0.05)
    return low - margin, high + margin


def standardise_values(x: Array, centre: float, scale: float) -> Array:
    """Return ``(x − centre) / scale``, clipped to ±1e100 so that its square is finite."""
    with np.errstate(over="ignore"):
        return np.clip((x - centre) / scale, -1e100, 1e100)


@dataclass(frozen=True)
class Warp:
    """``u = table(asinh((x − centre) / scale))``, with `GRID` + 1 even nodes over ``ends``.

    The asinh is nearly linear over the central values, and compresses heavy tails. The table blends
    it with the smoothed ranks, and leaves a margin for values just outside the training range.
    """

    centre: float
    scale: float
    ends: tuple[float, float]
    table: Array

    @classmethod
    def fit(cls, values: Array, counts: Array, rank_fraction: float) -> Warp:
        """Fit the warp to at least two sorted distinct ``values`` that occur ``counts`` times.

        ``rank_fraction`` is the weight of the smoothed ranks in the table, from 0 to 1.
        """
        quantiles = compute_weighted_quantiles(values, counts, [0.005, 0.5, 0.995])
        low_quantile, centre, high_quantile = quantiles.tolist()
        is_off_centre = values != centre
        deviations = np.abs(values[is_off_centre] - centre)
        median_deviation = float(compute_weighted_quantiles(deviations, counts[is_off_centre], 0.5))
        span = (high_quantile - low_quantile) / median_deviation
        scale = median_deviation * float(
            np.interp(span, SPANS_IN_DEVIATIONS, ASINH_SCALES_IN_DEVIATIONS)
        )

        compressed_values = np.arcsinh(standardise_values(values, centre, scale))
        compressed_quantiles = np.arcsinh(standardise_values(quantiles[::2], centre, scale))
        low, high = compute_robust_range(compressed_values, *compressed_quantiles)
        margin = 2.0 * MARGIN * (high - low)
        ends = (low - margin, high + margin)

        positions = (np.clip(compressed_values, low, high) - ends[0]) / (ends[1] - ends[0]) * GRID
        ranks = _compute_smoothed_ranks(positions, counts)
        linear_table = (np.linspace(*ends, GRID + 1) - low) / (high - low)
        table = rank_fraction * ranks + (1.0 - rank_fraction) * linear_table
        return cls(centre, scale, ends, np.clip((table + MARGIN) / (1 + 2 * MARGIN), 0.0, 1.0))

    def __call__(self, x: Array) -> Array:
        """Return u in [0, 1] for each ``x``, by linear interpolation in the table."""
        compressed_values = np.arcsinh(standardise_values(x, self.centre, self.scale))
        nodes_per_unit = GRID / (self.ends[1] - self.ends[0])
        positions = np.clip((compressed_values - self.ends[0]) * nodes_per_unit, 0, GRID)
        indices = np.minimum(positions.astype(np.intp), GRID - 1)
        lower_values = self.table.take(indices)
        return lower_values + (positions - indices) * (self.table.take(indices + 1) - lower_values)


def _compute_smoothed_ranks(positions: Array, counts: Array) -> Array:
    """Return the kernel-smoothed CDF at each table node, of ``counts`` at fractional indices."""
    for _ in range(2):  # the first cap lowers the total
        counts = np.minimum(counts, MAX_VALUE_FRACTION * counts.sum())
    node_indices = np.rint(positions + 1e-3).astype(np.intp)
    mass = np.bincount(node_indices, counts / counts.sum(), GRID + 1)
    mass = gaussian_filter1d(mass, RANK_BANDWIDTH * GRID / (1 + 4 * MARGIN))
    return np.cumsum(mass) - 0.5 * mass
