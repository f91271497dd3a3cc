"""One timed fit and its predictions on test rows, which are cached apart from their scoring."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .measure import measure_fit
from .models import copy_with_seed, describe_collapse, serialize_model

QUANTILE_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def fit_and_predict(
    estimator: Any, train: pd.DataFrame, test: pd.DataFrame, task: str, seed: int
) -> dict[str, Any]:
    """Fit a copy of ``estimator`` to ``train``, and return its costs and predictions for ``test``.

    The target is the last column. A fit that raises or collapses gives only a ``failure``.
    """
    model = copy_with_seed(estimator, seed)
    try:
        with warnings.catch_warnings(action="ignore"):
            fit_time = measure_fit(model, train.iloc[:, :-1], train.iloc[:, -1])
            if failure := describe_collapse(model):
                return {"failure": failure}
            outcome = _predict_rows(model, test.iloc[:, :-1], test.iloc[:, -1].to_numpy(), task)
            outcome["cpu_seconds"] = fit_time.cpu_seconds
            outcome["file_mb"] = len(serialize_model(model).content) / 1e6
            return outcome
    except Exception as error:
        return {"failure": repr(error)}


def _predict_rows(model: Any, X: pd.DataFrame, y: np.ndarray, task: str) -> dict[str, Any]:
    """Return whichever of probabilities, means, quantiles and the CDF at ``y`` the model gives."""
    if task == "classification":
        return {"proba": model.predict_proba(X), "classes": np.asarray(model.classes_)}
    if hasattr(model, "predict_quantiles"):
        return {"quantiles": model.predict_quantiles(X)}
    if not hasattr(model, "predict_dist"):
        return {"mean": model.predict(X)}
    distribution = model.predict_dist(X)
    return {
        "mean": model.predict(X) if hasattr(model, "predict") else distribution.mean(),
        "quantiles": np.column_stack([distribution.ppf(level) for level in QUANTILE_LEVELS]),
        # These two differ where the distribution has a point mass at y.
        "cdf_before": distribution.cdf(y - 1e-7 * y.std()),
        "cdf_at": distribution.cdf(y),
    }
