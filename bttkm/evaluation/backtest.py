"""Evaluation of a second fit, to the earlier rows, on the latest rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from bttkm.data.roles import resolve_roles
from bttkm.evaluation.base import Evaluation, WeightedTargets
from bttkm.evaluation.holdout import evaluate_new_rows, find_fitted_rows
from bttkm.typing import Array

BACKTEST_FRACTION = 0.2  # of the rows, by time
MIN_BACKTEST_ROWS = 10


class Backtest(NamedTuple):
    """The evaluation on the rows ``is_later`` of a model that was fitted to those ``is_earlier``.

    ``times`` is the input ``time_name`` for all N rows. If that is None, it counts the rows from 1.
    """

    time_name: str | None
    times: pd.Series
    is_earlier: Array
    is_later: Array
    evaluation: Evaluation


def find_time_name(model: Any, X: Any) -> str | None:
    """Return the name of the input that orders the training rows ``X`` of an ensemble, if any."""
    schema = model.schema_
    roles = resolve_roles(schema, schema.encode(X), None, model.time_column, model.monotonic_cst)
    return None if roles.time_index is None else schema.names[roles.time_index]


def run_backtest(
    model: Any, X: pd.DataFrame, y: ArrayLike, weights: Any = None, groups: Any = None
) -> Backtest | None:
    """Fit a clone of ``model`` to the earlier of its training rows, and score the rest.

    The rows are ordered by the model's time column, or else as in ``X``. Return None if either part
    would have fewer than `MIN_BACKTEST_ROWS` rows.
    """
    targets = WeightedTargets.from_arrays(y, weights, groups).with_exposure(model, X)
    time_name = find_time_name(model, X)
    times = pd.Series(np.arange(1, len(X) + 1)) if time_name is None else X[time_name]
    ranks = times.rank(method="dense").where(find_fitted_rows(model, targets))
    cutoff = ranks.quantile(1 - BACKTEST_FRACTION, interpolation="lower")
    if not cutoff < ranks.max():
        cutoff = ranks[ranks < cutoff].max()
    is_earlier = (ranks <= cutoff).to_numpy()
    is_later = (ranks > cutoff).to_numpy()
    if min(is_earlier.sum(), is_later.sum()) < MIN_BACKTEST_ROWS:
        return None
    earlier = targets.select_rows(is_earlier)
    earlier_groups = None if groups is None else earlier.groups
    earlier_model = clone(model).set_params(time_column=time_name)
    earlier_model.fit(X[is_earlier], earlier.y, earlier.weights, earlier_groups)
    later = targets.select_rows(is_later)
    evaluation = evaluate_new_rows(earlier_model, X[is_later], later, earlier)
    return Backtest(time_name, times, is_earlier, is_later, evaluation)
