"""Arranging the rows of a table by series and time."""

from typing import NamedTuple, Self

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.ensemble.time_process import Panel
from bttkm.families.base import Family
from bttkm.model.forecast import MISSING_LEVEL
from bttkm.typing import Array

MIN_PANEL_DENSITY = 0.2  # the fraction of the (time, series) pairs that have a row
MIN_UNIQUE_FRACTION = 0.95  # of the rows, whose (time, series) pair identifies them
MAX_TIME_COUNT = 1100
MAX_PANEL_COST = 3e10  # the number of series times the cube of the number of times
CURVATURE_STEP = 1e-3


class PanelIndex(NamedTuple):
    """Row n is in the series ``series_codes[n]``, at the time ``times[time_codes[n]]``.

    Series s has the levels ``keys[s]`` of the categories ``input_indices``.
    """

    times: Array
    time_codes: np.ndarray
    series_codes: np.ndarray
    input_indices: np.ndarray
    keys: Array

    @classmethod
    def build(cls, dataset: Dataset, times: Array) -> Self:
        """Identify the series, and merge neighbouring ``times`` if there are too many."""
        distinct_times, time_codes = np.unique(times, return_inverse=True)
        input_indices = _select_series_inputs(dataset, time_codes)
        keys, series_codes = _encode_series(dataset, input_indices)
        max_time_count = min(MAX_TIME_COUNT, int(np.cbrt(MAX_PANEL_COST / len(keys))))
        bin_width = -(-len(distinct_times) // max_time_count)
        bins = (np.arange(len(distinct_times)) + -len(distinct_times) % bin_width) // bin_width
        bin_times = np.bincount(bins, distinct_times) / np.bincount(bins)
        return cls(bin_times, bins[time_codes], series_codes, input_indices, keys)

    def pool_series(self) -> Self:
        """Return the index with all rows in one series."""
        return self._replace(
            series_codes=np.zeros_like(self.series_codes),
            input_indices=self.input_indices[:0],
            keys=np.empty((1, 0)),
        )

    def get_row_values(self, values: Array) -> Array:
        """Return (outputs, rows) from ``values`` of shape (outputs · series, times)."""
        by_output = values.reshape(-1, len(self.keys), len(self.times))
        return by_output[:, self.series_codes, self.time_codes]

    def make_panel(self, family: Family, encoded: Dataset, offset: Array, level: Array) -> Panel:
        """Return the working response of ``f − offset``, linearised at ``f = offset + level``.

        ``offset`` and ``level`` are (outputs, rows). Each output has its own series in the result.
        """
        latent = offset + level
        gradient = family.compute_gradient(encoded.targets, latent)
        shape = len(self.keys), len(self.times)
        cells = np.ravel_multi_index((self.series_codes, self.time_codes), shape)
        values = []
        weights = []
        for output, step in enumerate(CURVATURE_STEP * np.eye(len(latent))[:, :, np.newaxis]):
            change = family.compute_gradient(encoded.targets, latent + step) - gradient
            curvature = np.round(change[output] / CURVATURE_STEP, 6) + 1e-3
            responses = curvature * level[output] - gradient[output]
            totals = np.bincount(cells, encoded.weights * curvature, np.prod(shape))
            sums = np.bincount(cells, encoded.weights * responses, np.prod(shape))
            values.append((sums / np.where(totals > 0, totals, 1.0)).reshape(shape))
            weights.append(totals.reshape(shape))
        return Panel(np.vstack(values), np.vstack(weights))


def _select_series_inputs(dataset: Dataset, time_codes: np.ndarray) -> np.ndarray:
    """Return no category, one, or all: the first choice with which a time identifies a row."""
    time_count = time_codes.max() + 1
    categories = np.flatnonzero(np.equal(dataset.column_types, "category"))
    if time_count < MIN_UNIQUE_FRACTION * len(dataset):
        for input_indices in (*categories[:, np.newaxis], categories):
            keys, series_codes = _encode_series(dataset, input_indices)
            cell_count = len(np.unique(series_codes * time_count + time_codes))
            is_dense = cell_count >= MIN_PANEL_DENSITY * time_count * len(keys)
            if is_dense and cell_count >= MIN_UNIQUE_FRACTION * len(dataset):
                return input_indices
    return categories[:0]


def _encode_series(dataset: Dataset, input_indices: np.ndarray) -> tuple[Array, np.ndarray]:
    """Return the distinct combinations of the inputs ``input_indices``, and each row's index."""
    levels = np.nan_to_num(dataset.inputs[:, input_indices], nan=MISSING_LEVEL)
    codes = np.zeros(len(dataset), np.intp)
    first_rows = codes[:1]
    for column in levels.T:
        combined = codes * (np.ptp(column) + 1.0) + column
        _, first_rows, codes = np.unique(combined, return_index=True, return_inverse=True)
    return levels[first_rows], codes
