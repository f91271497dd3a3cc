"""Section 3-1: whether ARD finds the ranks and features of a known tensor train."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bttkm.als.train_algebra import clip_ranks
from bttkm.errors import InputError
from bttkm.estimators.single import BTTKMRegressor
from bttkm.inference.evaluate import compute_function_values
from bttkm.inference.networks import TENSOR_TRAIN
from bttkm.scores import compute_rmse
from bttkm.typing import Array

from ..reporting.recovery_report import draw_precisions, write_recovery_table
from ..runner.config import (
    CommonSettings,
    Results,
    require_minimum,
    require_positive,
    require_value,
)
from ..runner.jobs import run_jobs
from .synthetic import make_power_columns

SCORE_COLUMNS = ["recovered", "rmse", "plain_recovered", "plain_rmse"]
TEST_ROW_COUNT = 1000
SHARED_PARAMETERS = {
    "basis": "power",
    "prior": "zero",
    "init": "random",
    "centre_target": False,
    "n_jobs": 1,
}
# By the prefix of their columns. The plain updates have no warm-up, so τ starts high through a0/b0.
METHODS: dict[str, dict[str, Any]] = {
    "": {"ard": "fast"},
    "plain_": {"ard": "plain", "a0": 1e-3, "b0": 1e-8, "rank_tol": 1e-8},
}


@dataclass
class TrueModel:
    """The distribution of the tensor train that generates the targets."""

    true_ranks: list[int] = require_minimum(1)
    true_features: list[int] = require_minimum(1)
    core_variance: float = require_positive()
    noise_variance: float = require_positive()

    def sample_targets(self, X: Array, feature_count: int, rng: np.random.RandomState) -> Array:
        """Draw a tensor train on the first of ``feature_count`` powers, and its noisy values."""
        shapes = zip([1, *self.true_ranks], [*self.true_ranks, 1], self.true_features, strict=True)
        cores = [np.sqrt(self.core_variance) * rng.standard_normal(shape) for shape in shapes]
        matrices = (
            column.select(np.arange(core.shape[-1])).compute_matrices(core)
            for column, core in zip(make_power_columns(X, feature_count), cores, strict=True)
        )
        noise = np.sqrt(self.noise_variance) * rng.standard_normal(len(X))
        return compute_function_values(TENSOR_TRAIN, matrices) + noise


@dataclass
class Settings(TrueModel, CommonSettings):
    trials: int = require_minimum(1)
    n_train: Any = require_value(
        lambda count: type(count) is int and count >= 2, "a whole number of at least 2"
    )
    R_max: int = require_minimum(1)
    M_max: int = require_minimum(1)
    c0: float = require_positive()
    d0: float = require_positive()
    g0: float = require_positive()
    h0: float = require_positive()
    max_iter: int = require_minimum(1)
    tol: float = require_minimum(0)
    restarts: int = require_minimum(1)
    min_evidence: float = require_minimum(0)


def run_experiment(settings: Settings) -> Results:
    """Return a row for each trial. The columns ``plain_*`` are those of the thesis's updates."""
    _check_true_model(settings)
    true_model = TrueModel(
        **{field.name: getattr(settings, field.name) for field in fields(TrueModel)}
    )
    estimator = BTTKMRegressor(n_init=settings.restarts)
    parameters = {
        key: value for key, value in vars(settings).items() if key in estimator.get_params()
    }
    estimator.set_params(**parameters | SHARED_PARAMETERS)
    row_counts = settings.n_train if isinstance(settings.n_train, list) else [settings.n_train]
    keys = [
        {"n_train": row_count, "trial": trial}
        for row_count in dict.fromkeys(row_counts)
        for trial in range(settings.trials)
    ]
    jobs = [
        {
            "true_model": true_model,
            "estimator": estimator,
            "row_count": key["n_train"],
            "seed": settings.seed + key["trial"],
            "is_plotted": key is keys[0],
        }
        for key in keys
    ]
    rows = run_jobs(run_trial, jobs, settings, "trials")
    return Results(pd.DataFrame([key | row for key, row in zip(keys, rows, strict=True)]))


def run_trial(
    true_model: TrueModel, estimator: Any, row_count: int, seed: int, is_plotted: bool
) -> dict[str, Any]:
    """Fit each of `METHODS` to one random problem, and compare its size with the true one.

    If ``is_plotted``, also return the precisions of a fit with no pruning, for Figure 3-1.
    """
    rng = np.random.RandomState(seed)
    X = rng.standard_normal((row_count + TEST_ROW_COUNT, len(true_model.true_features)))
    X = (X - X[:row_count].mean(axis=0)) / X[:row_count].std(axis=0)  # as the estimator scales it
    y = true_model.sample_targets(X, estimator.M_max, rng)
    true_ranks = true_model.true_ranks
    true_features = [list(range(count)) for count in true_model.true_features]
    row: dict[str, Any] = {"true_ranks": str(true_ranks), "true_features": str(true_features)}
    for prefix, parameters in METHODS.items():
        model = clone(estimator)
        model.set_params(**parameters, random_state=np.random.RandomState([seed, 1]))
        model.fit(X[:row_count], y[:row_count])
        ranks = model.ranks_[1:-1]
        features = _get_feature_powers(model)
        result = {
            "recovered": ranks == true_ranks and features == true_features,
            "rmse": compute_rmse(y[row_count:], model.predict(X[row_count:])),
            "found_ranks": str(ranks),
            "found_features": str(features),
        }
        if is_plotted:
            model.set_params(prune=False, n_init=1, min_evidence=0.0)
            model.fit(X[:row_count], y[:row_count])
            pairs = zip(model.rank_precisions_, model.feature_precisions_, strict=False)
            precisions = [[array.tolist() for array in pair] for pair in pairs]
            result["unpruned_precisions"] = json.dumps(precisions)
        row |= {prefix + key: value for key, value in result.items()}
    return row


def _get_feature_powers(model: Any) -> list[list[int]]:
    """Return the exponent of each feature that each core of ``model`` has kept."""
    # A column of the transform selects one power. Its first row is the offset, its last is for NaN.
    cores = model.model_.function.members[0].cores
    return [core.basis.transform[1:-1].argmax(axis=0).tolist() for core in cores]


def _check_true_model(settings: Settings) -> None:
    ranks = (1, *settings.true_ranks, 1)
    if len(ranks) != len(settings.true_features) + 1:
        raise InputError("true_ranks must have one entry fewer than true_features")
    if clip_ranks(settings.true_features, ranks) != ranks:
        raise InputError("true_ranks cannot be identified: lower them, or raise true_features")
    if max(settings.true_features) > settings.M_max:
        raise InputError(
            f"M_max must be at least the largest of true_features, not {settings.M_max}"
        )


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write Figure 3-1 and the table of recovery rates."""
    draw_precisions(results.iloc[0], output_directory / "figure_3_1")
    return write_recovery_table(
        results, np.sqrt(settings.noise_variance), output_directory / "recovery"
    )
