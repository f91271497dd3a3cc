"""Detection of a variational posterior that has collapsed to a constant function."""

import numpy as np
lazy from scipy import stats

from bttkm.inference.column import Column
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.members.network.trainer import NetworkTrainer
from bttkm.typing import Array

MAX_RELATIVE_STD = 1e-3  # f is constant if its std is below this fraction of the targets'
GROUP_COUNT = 8
SIGNIFICANCE_LEVEL = 1e-6  # over all inputs


def is_collapsed(trainer: NetworkTrainer) -> bool:
    """Return whether the fitted E[f] is constant although the data do not justify that.

    Under a zero-mean prior, W = 0 is a fixed point of the updates for any data, so reaching it is a
    collapse whenever the targets vary. Any other constant is the right fit to pure noise, and is a
    collapse only if some input has a significant main effect.
    """
    inference = trainer.inference
    rows = np.flatnonzero(inference.observations.weights)
    targets, _, offset = inference.observations.select_rows(rows)
    network_values = inference.mean[rows] - offset
    tolerance = MAX_RELATIVE_STD * targets.std()
    if np.ptp(targets) == 0.0 or network_values.std() >= tolerance:
        return False
    if isinstance(trainer.config.prior, ZeroMeanPrior) and abs(network_values.mean()) < tolerance:
        return True
    columns = trainer.columns
    min_p_value = min(_test_main_effect(column, rows, targets) for column in columns)
    return min_p_value * len(columns) < SIGNIFICANCE_LEVEL


def _test_main_effect(column: Column, rows: np.ndarray, targets: Array) -> float:
    """Return the Kruskal–Wallis p-value of ``targets`` across quantile groups of an input."""
    codes = column.codes[rows]
    edges = np.quantile(codes, np.arange(1, GROUP_COUNT) / GROUP_COUNT)
    groups = np.searchsorted(edges, codes) + np.searchsorted(edges, codes, side="right")
    samples = [targets[groups == group] for group in np.unique(groups)]
    return float(stats.kruskal(*samples).pvalue) if len(samples) > 1 else 1.0
