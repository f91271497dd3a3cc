"""Scores of a fitted estimator on held-out rows, beside a constant baseline."""

from bttkm.evaluation.backtest import Backtest, find_time_name, run_backtest
from bttkm.evaluation.base import Evaluation, WeightedTargets
from bttkm.evaluation.classification import ClassificationEvaluation
from bttkm.evaluation.holdout import evaluate_new_rows, evaluate_out_of_fold
from bttkm.evaluation.regression import RegressionEvaluation

__all__ = [
    "Backtest",
    "ClassificationEvaluation",
    "Evaluation",
    "RegressionEvaluation",
    "WeightedTargets",
    "evaluate_new_rows",
    "evaluate_out_of_fold",
    "find_time_name",
    "run_backtest",
]
