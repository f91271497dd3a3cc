"""Integrating f over an input that is missing at prediction, but never was in training."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.typing import Array

MAX_SAMPLE_COUNT = 32
MIN_STRATUM_ROWS = 3
MAX_SOURCE_ROWS = 20_000
BLOCK_ROW_COUNT = 128


class ImputedSamples(NamedTuple):
    """A function's ``values`` (..., incomplete rows, samples), for the rows ``row_indices``."""

    row_indices: np.ndarray
    values: Array


def make_imputation_table(dataset: Dataset) -> Array:
    """Return a Latin hypercube (samples, D) over the marginal distributions of the inputs.

    A column holds the mean of each of some equal strata of a number, or the middle level of each
    stratum of a category. It is NaN if the input had missing values, since the members model those.
    """
    inputs = np.sort(dataset.inputs[:: 1 + len(dataset) // MAX_SOURCE_ROWS], axis=0)
    sample_count = int(np.clip(len(inputs) // MIN_STRATUM_ROWS, 1, MAX_SAMPLE_COUNT))
    strata = np.array_split(inputs, sample_count)
    middles = np.array([stratum[len(stratum) // 2] for stratum in strata])
    means = np.array([stratum[0] + (stratum - stratum[0]).mean(axis=0) for stratum in strata])
    table = np.where(np.equal(dataset.column_types, "category"), middles, means)
    table[:, np.isnan(dataset.inputs).any(axis=0)] = np.nan
    return np.random.default_rng(0).permuted(table, axis=0)


def evaluate_imputations(
    function: Callable[[Array], Array], inputs: Array, imputation_table: Array | None
) -> ImputedSamples | None:
    """Evaluate ``function`` on each incomplete row, filled in with each row of the table.

    ``function`` maps (rows, D) to (..., rows). Return None if no row needs imputation.
    """
    if imputation_table is None:
        return None
    is_imputed = np.isnan(inputs) & ~np.isnan(imputation_table[0])
    row_indices = np.flatnonzero(is_imputed.any(axis=1))
    if not len(row_indices):
        return None
    blocks = []
    for start in range(0, len(row_indices), BLOCK_ROW_COUNT):
        rows = row_indices[start : start + BLOCK_ROW_COUNT, np.newaxis]
        completed = np.where(is_imputed[rows], imputation_table, inputs[rows])
        values = function(completed.reshape(-1, inputs.shape[1]))
        blocks.append(values.reshape(*values.shape[:-1], *completed.shape[:2]))
    return ImputedSamples(row_indices, np.concatenate(blocks, axis=-2))
