"""Evaluation of an estimator on new rows, or on its out-of-fold predictions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bttkm.data.duplicates import find_duplicate_rows
from bttkm.evaluation.base import Evaluation, WeightedTargets
from bttkm.evaluation.classification import ClassificationEvaluation
from bttkm.evaluation.regression import RegressionEvaluation
from bttkm.typing import Array


def evaluate_new_rows(
    model: Any, X: Any, targets: WeightedTargets, baseline_targets: WeightedTargets | None = None
) -> Evaluation:
    """Evaluate ``model`` on ``X``. By default the baseline is fitted to ``targets`` itself."""
    targets = targets.with_exposure(model, X)
    baseline_targets = baseline_targets or targets
    if hasattr(model, "classes_"):
        return ClassificationEvaluation(model, model.predict_proba(X), targets, baseline_targets)
    return RegressionEvaluation(model, model.predict_dist(X), targets, baseline_targets)


def evaluate_out_of_fold(
    model: Any, X: Any, y: ArrayLike, weights: Any = None, groups: Any = None
) -> Evaluation:
    """Evaluate the out-of-fold predictions of an ensemble that was fitted to these arguments."""
    if groups is None:  # duplicate rows are not independent evidence
        groups = find_duplicate_rows(model.schema_.encode(X), np.asarray(y))
    targets = WeightedTargets.from_arrays(y, weights, groups).with_exposure(model, X)
    oof_targets = targets.select_rows(model.oof_rows_)
    fitted_targets = targets.select_rows(find_fitted_rows(model, targets))
    if hasattr(model, "classes_"):
        return ClassificationEvaluation(model, model.oof_proba_, oof_targets, fitted_targets)
    return RegressionEvaluation(
        model, model.oof_dist_, oof_targets, fitted_targets, model.wild_rows_
    )


def find_fitted_rows(model: Any, targets: WeightedTargets) -> Array:
    """Return a mask of the training rows that have a positive weight and are not outliers."""
    is_fitted = targets.weights > 0
    is_fitted[getattr(model, "wild_rows_", [])] = False
    return is_fitted
