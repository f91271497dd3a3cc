"""One input's distribution, and its summary by quantiles that are no cells of single rows."""

from typing import NamedTuple, Self

import numpy as np

from bttkm.features.calendar import DAY
from bttkm.features.variables import has_repeated_values
from bttkm.typing import Array

MIN_GROUP_SIZE = 5  # the rows behind each average
MIN_VALUES_PER_BIN = 3
MAX_DISCRETE_VALUES = 32
MIN_QUANTILE_COUNT = 64
MAX_QUANTILE_COUNT = 256


def sample_systematically(weights: Array, count: int) -> tuple[np.ndarray, Array]:
    """Select at most ``count`` indices at even steps of the cumulative ``weights``, which sum to 1.

    Return the indices and their new weights, which also sum to 1.
    """
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    draws = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
    indices, draw_counts = np.unique(draws, return_counts=True)
    return indices, draw_counts / count


class Marginal(NamedTuple):
    """One input's distribution: ``values`` with ``weights`` that sum to 1.

    With ``limits``, it is continuous between them, and the values are a quadrature rule.
    """

    values: Array
    weights: Array
    limits: tuple[float, float] | None = None

    @classmethod
    def from_values(cls, values: Array, limits: tuple[float, float] | None = None) -> Self:
        """Give each of ``values`` the same weight."""
        return cls(values, np.full(len(values), 1.0 / len(values)), limits)

    @classmethod
    def from_sample(cls, sample: Array, weights: Array) -> Self:
        """Sum the ``weights`` of each distinct value in ``sample``. NaN is the last value."""
        values, codes = np.unique(sample, return_inverse=True)
        return cls(values, np.bincount(codes, weights))

    def subsample(self, count: int) -> Marginal:
        """Return a discrete approximation with at most ``count`` values."""
        indices, weights = sample_systematically(self.weights, count)
        return Marginal(self.values[indices], weights)

    def find_quantile_indices(self, levels: Array) -> np.ndarray:
        """Return the index in ``values`` of the quantile at each of ``levels``."""
        return np.searchsorted(np.cumsum(self.weights)[:-1], levels, side="right")

    def is_in_support(self, x: Array) -> np.ndarray:
        """Return whether each ``x`` is within ``limits`` or, without limits, one of ``values``."""
        if self.limits:
            return (self.limits[0] <= x) & (x <= self.limits[1])
        return np.isin(x, self.values) | (np.isnan(x) & np.isnan(self.values).any())


def summarize_input(x: Array, weights: Array, has_levels: bool) -> Marginal:
    """Return the distribution of the encoded input ``x`` (N,), whose ``weights`` sum to 1.

    It is exact if the input ``has_levels``, which the model lists anyway, or a few repeated values.
    Otherwise it consists of quantiles, and of NaN with the weight of the missing values.
    """
    is_missing = np.isnan(x)
    present_values = x[~is_missing]
    _, counts = np.unique(present_values, return_counts=True)
    if has_levels or (len(counts) <= MAX_DISCRETE_VALUES and has_repeated_values(counts)):
        return Marginal.from_sample(x, weights)
    bin_count = min(len(present_values) // MIN_GROUP_SIZE, MAX_QUANTILE_COUNT)
    if has_repeated_values(counts):  # the rows that share a value may be one subject's
        bin_count = min(bin_count, len(counts) // MIN_VALUES_PER_BIN)
    quantiles = _interpolate_quantiles(present_values, weights[~is_missing], max(bin_count, 1))
    for step in (DAY, 1.0):  # whole days and whole numbers stay whole
        if not (present_values % step).any():
            quantiles = step * np.round(quantiles / step)
            break
    quantile_weights = np.full(len(quantiles), weights[~is_missing].sum() / len(quantiles))
    return Marginal.from_sample(
        np.append(quantiles, x[is_missing]), np.append(quantile_weights, weights[is_missing])
    )


def _interpolate_quantiles(values: Array, weights: Array, bin_count: int) -> Array:
    """Return quantiles at even levels, interpolated between the extremes and the bins' means.

    The sorted ``values`` are split into ``bin_count`` bins of equally many.
    """
    order = np.argsort(values, kind="stable")
    values = values[order]
    bin_indices = np.arange(len(values)) * bin_count // len(values)
    bin_sizes = np.bincount(bin_indices)
    # Summing differences keeps the mean of equal values exact.
    bin_minima = values[np.cumsum(bin_sizes) - bin_sizes]
    differences = values - bin_minima[bin_indices]
    bin_means = bin_minima + np.bincount(bin_indices, differences / bin_sizes[bin_indices])
    bin_weights = np.bincount(bin_indices, weights[order]) / weights.sum()
    bin_levels = np.cumsum(bin_weights) - 0.5 * bin_weights
    quantile_count = max(bin_count, MIN_QUANTILE_COUNT)
    levels = (np.arange(quantile_count) + 0.5) / quantile_count
    return np.interp(levels, np.r_[0.0, bin_levels, 1.0], np.r_[values[0], bin_means, values[-1]])
