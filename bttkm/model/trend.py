"""Linear extrapolation of f beyond the training range of an input."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.features.warp import add_range_margin, compute_robust_range
from bttkm.model.ensemble import Ensemble
from bttkm.model.ranges import MAX_SAMPLE_ROWS, FeatureRanges
from bttkm.typing import Array

CURVE_POINT_COUNT = 33


@dataclass(frozen=True)
class Trend:
    """A line beyond each end of some inputs' range, which continues for one width of that range.

    Attributes
    ----------
    input_indices : ndarray of shape (n,)
    limits : ndarray of shape (2, n)
        The training range of each of those inputs, with a small margin.
    slopes : ndarray of shape (2, n)
        The change of f over one width, below and above the range.
    variances : ndarray of shape (n,)
        The variance of each input's effect without its periodic part.
    logarithmic : bool
        True if f is the log of the mean. The mean, not f, then continues linearly.
    exposure_index : int, optional
        One of ``input_indices``, whose contribution is its logarithm at every value.
    """

    input_indices: np.ndarray
    limits: Array
    slopes: Array
    variances: Array
    logarithmic: bool
    exposure_index: int | None = None

    @classmethod
    def fit(cls, function: Ensemble, dataset: Dataset, logarithmic: bool) -> Self:
        """Take the slopes from the partial dependence of ``function`` on each number or date."""
        is_ordered = np.not_equal(dataset.column_types, "category")
        has_effect = function.compute_input_variances(dataset.input_count) > 0
        input_indices = []
        limits = []
        curves = []
        for input_index in np.flatnonzero(is_ordered & has_effect).tolist():
            column = dataset.inputs[:, input_index]
            values = np.unique(column[:: 1 + len(column) // MAX_SAMPLE_ROWS])
            values = values[~np.isnan(values)]
            if len(values) > 2:
                grid = np.linspace(
                    *compute_robust_range(values, *values[[0, -1]]), CURVE_POINT_COUNT
                )
                input_indices.append(input_index)
                limits.append(add_range_margin(np.nanmin(column), np.nanmax(column), len(column)))
                curves.append(function.compute_trend_curve(input_index, grid))
        if dataset.roles.exposure_index is not None:
            input_indices.append(dataset.roles.exposure_index)
            limits.append((0.0, 1.0))
            curves.append(np.zeros(CURVE_POINT_COUNT))
        return cls(
            input_indices=np.array(input_indices, np.intp),
            limits=np.reshape(limits, (-1, 2)).T.copy(),
            slopes=np.reshape([_estimate_end_slopes(curve) for curve in curves], (-1, 2)).T.copy(),
            variances=np.array([curve.var() for curve in curves], float),
            logarithmic=logarithmic,
            exposure_index=dataset.roles.exposure_index,
        )

    def compute_contributions(self, inputs: Array) -> Array:
        """Return what each of ``input_indices`` adds to f, of shape (rows, n)."""
        values = inputs[:, self.input_indices]
        low, high = self.limits
        with np.errstate(over="ignore"):
            excess = (values - np.clip(values, low, high)) / (high - low)
        excess = np.nan_to_num(np.clip(excess, -1.0, 1.0))
        change = excess * np.where(excess < 0, *self.slopes)
        if self.logarithmic:
            change = np.sign(change) * np.log1p(np.abs(change))
        if self.exposure_index is not None:
            exposure = inputs[:, [self.exposure_index]]
            offset = np.log(np.where(exposure > 0, exposure, 1.0))
            change = np.where(self.input_indices == self.exposure_index, offset, change)
        return change

    def limit_input_variances(self, input_variances: Array) -> Array:
        """Return ``input_variances`` without the periodic parts, which do extrapolate."""
        limited = input_variances.copy()
        limited[self.input_indices] = np.minimum(limited[self.input_indices], 2.0 * self.variances)
        return limited

    def remove_margins(self, inputs: Array, ranges: FeatureRanges) -> Array:
        """Return ``inputs`` moved inwards by the margin between ``limits`` and ``ranges``."""
        values = inputs[:, self.input_indices]
        inside = np.clip(values, *ranges.limits[:, self.input_indices])
        moved = inputs.copy()
        moved[:, self.input_indices] = inside + (values - np.clip(values, *self.limits))
        return moved


def _estimate_end_slopes(curve: Array) -> Array:
    """Return the slope of each half of ``curve``, clipped between 0 and that of the whole."""
    positions = np.linspace(0.0, 1.0, len(curve))
    half = len(curve) // 2 + 1
    parts = slice(None), slice(half), slice(-half, None)
    overall, *halves = (np.polyfit(positions[part], curve[part], 1)[0] for part in parts)
    return np.clip(halves, min(overall, 0.0), max(overall, 0.0))
