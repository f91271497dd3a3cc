"""The training range of each input, and the extra variance of f outside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bttkm.data.column import UNSEEN
from bttkm.data.dataset import Dataset
from bttkm.model.imputation import make_imputation_table
from bttkm.typing import Array

MAX_SAMPLE_ROWS = 20_000  # enough to estimate the 1st and 99th percentiles


@dataclass(frozen=True)
class FeatureRanges:
    """What the training rows covered.

    Attributes
    ----------
    limits, percentile_limits : ndarray of shape (2, D)
        The range of each input, and its 1st and 99th percentiles.
    has_missing : ndarray of shape (D,)
        True where the members model a missing value, so that it needs no extra variance.
    averaged : ndarray of shape (D,)
        True for a category whose unseen level gets no variance from the members.
    imputation_table : ndarray of shape (samples, D), optional
        The values over which a missing input is integrated; see `bttkm.model.imputation`.
    """

    limits: Array
    percentile_limits: Array
    has_missing: np.ndarray
    averaged: np.ndarray
    imputation_table: Array | None = None

    @classmethod
    def fit(cls, dataset: Dataset, models_unseen_levels: bool = True) -> Self:
        """Measure ``dataset``. ``models_unseen_levels`` says that Var[f] covers an unseen level."""
        inputs = dataset.inputs
        limits = np.nan_to_num([np.fmin.reduce(inputs), np.fmax.reduce(inputs)])
        sample = np.sort(inputs[:: 1 + len(inputs) // MAX_SAMPLE_ROWS], axis=0)
        present_counts = np.count_nonzero(~np.isnan(sample), axis=0)
        trim_counts = (present_counts + 95) // 100
        indices = np.array([trim_counts, present_counts - 1 - trim_counts])
        percentiles = np.take_along_axis(sample, indices, axis=0)
        percentiles = np.where(percentiles[1] > percentiles[0], percentiles, limits)
        has_missing = np.isnan(inputs).any(axis=0)
        is_category = np.equal(dataset.column_types, "category")
        has_random_effects = is_category & (limits[1] + has_missing > 1) & models_unseen_levels
        limits[0, has_random_effects] = UNSEEN
        return cls(
            limits=limits,
            percentile_limits=percentiles,
            has_missing=has_missing | has_random_effects,
            averaged=is_category & ~has_random_effects,
            imputation_table=make_imputation_table(dataset),
        )

    def clip_inputs(self, inputs: Array, input_indices: Sequence[int]) -> Array:
        """Return ``inputs``, with the columns ``input_indices`` clipped to their training range."""
        clipped = inputs.copy() if input_indices else inputs
        for index in input_indices:
            clipped[:, index] = np.clip(inputs[:, index], *self.limits[:, index])
        return clipped

    def compute_extra_variance(
        self, inputs: Array, input_variances: Array, noise_variance: float
    ) -> Array:
        """Return the variance of f (rows,) that the members miss, as they level off out of range.

        An unseen level, or a missing value that is neither modelled nor imputed, adds that input's
        entry of ``input_variances``. A number out of range adds up to four times that plus
        ``noise_variance``, and half of it at half the percentile range's width.
        """
        all_distances = np.abs(inputs - np.clip(inputs, *self.limits))
        rows, columns = np.nonzero(all_distances != 0.0)
        if not len(rows):
            return np.zeros(len(inputs))
        values = inputs[rows, columns]
        variances = input_variances[columns]
        widths = np.ptp(self.percentile_limits, axis=0)[columns]
        with np.errstate(over="ignore"):
            saturation = 1.0 / (1.0 + (0.5 * widths / all_distances[rows, columns]) ** 2)
        added = np.select(
            [np.isnan(values), self.averaged[columns] & (values == UNSEEN), widths > 0],
            [
                np.where(
                    self.has_missing[columns] | (self.imputation_table is not None), 0.0, variances
                ),
                variances + 0.1 * noise_variance,
                saturation * (4.0 * variances + noise_variance),
            ],
        )
        return np.bincount(rows, added, len(inputs))
