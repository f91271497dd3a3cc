"""Merging duplicate rows, and normalising relative weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bttkm.data.dataset import Dataset
from bttkm.typing import Array

MIN_REPLICATED_ROWS = 20  # fewer distinct rows may share a common count by design
SIGNIFICANCE_LEVEL = 0.01


class RowMapping(NamedTuple):
    """For each row of the ``X`` passed to ``fit``, its index in the `Dataset`, or -1 if dropped."""

    dataset_indices: np.ndarray

    def map_to_input_indices(self, row_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows of ``X`` behind the dataset rows ``row_indices``.

        Return ``(input_indices, subset_indices)``: row ``input_indices[i]`` of ``X`` became dataset
        row ``row_indices[subset_indices[i]]``.
        """
        # The extra last element maps a dropped row (-1) to -1.
        subset_index_by_row = np.full(self.dataset_indices.max() + 2, -1)
        subset_index_by_row[row_indices] = np.arange(len(row_indices))
        subset_index_by_input = subset_index_by_row[self.dataset_indices]
        input_indices = np.flatnonzero(subset_index_by_input >= 0)
        return input_indices, subset_index_by_input[input_indices]


def prepare_rows(
    dataset: Dataset, relative_weights: bool, merge_duplicates: bool
) -> tuple[Dataset, RowMapping]:
    """Drop the rows of weight 0, and return the remaining rows with their mapping.

    With ``relative_weights``, the weights are scaled to sum to Kish's effective number of distinct
    rows. With ``merge_duplicates`` too, the first of each set of duplicates gets their total weight
    and the others are dropped.
    """
    weighted_indices = np.flatnonzero(dataset.weights)
    dataset_indices = np.full(len(dataset), -1)
    if len(weighted_indices) < len(dataset):
        dataset = dataset.select_rows(weighted_indices)
    row_indices = np.arange(len(dataset))
    first_indices = row_indices
    if relative_weights and merge_duplicates:
        candidates = find_duplicate_rows(dataset.inputs, dataset.targets)
        if np.count_nonzero(candidates == row_indices) > 1:
            first_indices = candidates
    is_first = first_indices == row_indices
    if relative_weights:
        weights = _normalize_weights(dataset.weights, float(np.mean(is_first)))
        dataset = replace(dataset, weights=np.bincount(first_indices, weights, len(dataset)))
    if not is_first.all():
        dataset = dataset.select_rows(is_first)
    dataset_indices[weighted_indices] = (np.cumsum(is_first) - 1)[first_indices]
    return dataset, RowMapping(dataset_indices)


def _normalize_weights(weights: Array, distinct_fraction: float) -> Array:
    """Scale ``weights`` to sum to ``distinct_fraction · (Σ w)² / Σ w²``, and to at least 2."""
    weights = weights / weights.max()
    effective_count = weights.sum() ** 2 / (weights @ weights) * distinct_fraction
    return weights * (max(effective_count, 2.0) / weights.sum())


def find_duplicate_rows(inputs: Array, targets: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the first row that it duplicates, or its own index.

    If the whole table repeats k times, each row has k − 1 duplicates. Other equal rows are
    duplicates only if equal inputs never differ in the target, as repeated trials would, and if
    chance cannot explain them: with independent columns, a table of this size would contain that
    row with a probability under `SIGNIFICANCE_LEVEL`.
    """
    frame = pd.DataFrame(inputs)
    input_codes = _hash_rows(frame)
    row_indices = np.arange(len(inputs))
    if input_codes.max() + 1 == len(inputs):
        return row_indices
    frame["target"] = targets
    row_codes = _hash_rows(frame)
    counts = np.bincount(row_codes)
    replication_factor = int(np.gcd.reduce(counts))
    if len(counts) < MIN_REPLICATED_ROWS:
        replication_factor = 1
    order = np.argsort(row_codes, kind="stable")
    replicated_from = np.empty_like(row_indices)
    replicated_from[order] = order[row_indices - row_indices % replication_factor]
    if row_codes.max() > input_codes.max():
        # Trials in round numbers also have a common factor, but then no row occurs just once.
        return replicated_from if counts.min() == replication_factor else row_indices
    log_expected_count = np.log(len(inputs) / replication_factor)
    for _, column in frame.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        log_expected_count = log_expected_count + np.log(np.bincount(codes) / len(inputs))[codes]
    first_indices = np.unique(row_codes, return_index=True)[1][row_codes]
    return np.where(log_expected_count < np.log(SIGNIFICANCE_LEVEL), first_indices, replicated_from)


def _hash_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return consecutive integer codes that are equal for equal rows."""
    return pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
