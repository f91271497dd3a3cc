"""Which candidates count as new design points: those not near a previous or a chosen one."""

import numpy as np

from bttkm.errors import InputError, Option
from bttkm.explain.region import Region
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array

MIN_SEPARATION = 0.025  # as a fraction of the range of at least one input


def compute_separations(table: Array, other_table: Array, region: Region) -> Array:
    """Return the distance (rows,) from each row of ``table`` to the nearest of ``other_table``.

    It is the largest difference in any input, as a fraction of the region's width in that input.
    Unequal values of a discrete input, and a whole step of a rounded one, count as 1.
    """
    widths = region.widths
    is_discrete = (widths == 0) | (region.steps > 0)
    separations = np.ones(len(table))
    for row in other_table:
        is_equal = (table == row) | (np.isnan(table) & np.isnan(row))
        differences = np.abs(table - row) / np.where(is_discrete, 1.0, widths)
        differences = np.where(is_discrete | np.isnan(differences), 1.0, differences)
        differences[is_equal] = 0.0
        np.minimum(separations, differences.max(axis=1), out=separations)
    return separations


def compute_training_separations(table: Array, model: RegressionModel, region: Region) -> Array:
    """Return the distance (rows,) from each row of ``table`` to the nearest training row.

    A model without its training rows knows only each input's extremes. Any corner of that box may
    then be a training row, so the distance is to the nearest corner, in the continuous inputs.
    """
    assert model.background
    if design := model.background.design:
        return compute_separations(table, design.rows, region)
    is_continuous = (region.widths > 0) & (region.steps == 0)
    if not is_continuous.any():
        return np.ones(len(table))
    differences = np.abs(table - model.ranges.limits[:, np.newaxis]).min(axis=0)
    fractions = differences[:, is_continuous] / region.widths[is_continuous]
    return np.minimum(np.nan_to_num(fractions, nan=1.0).max(axis=1), 1.0)


def select_new_candidate(
    scores: Array, training_separations: Array, chosen_separations: Array, chosen_count: int
) -> int:
    """Return the index of the highest of ``scores`` among the candidates that are new.

    A new candidate is `MIN_SEPARATION` away from the training rows and the chosen points, or half
    as far as the farthest one if that is less. A training row is repeated only if no other is left.
    """
    for separations in (np.minimum(training_separations, chosen_separations), chosen_separations):
        if max_separation := separations.max():
            indices = np.flatnonzero(separations >= min(MIN_SEPARATION, max_separation / 2))
            return int(indices[scores[indices].argmax()])
    raise InputError(
        f"The bounds hold only {chosen_count} different runs. Lower ", Option("n"), "."
    )
