"""The time of whole calls, as users make them."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

import bttkm
from bttkm.data import read_training_table
from bttkm.scores import compute_error_rate, compute_rmse

from ..baselines.boosting import CatBoostRegressor
from ..baselines.exact_gp import GPRegressor
from ..runner.measure import measure_fit, measure_peak_resident_megabytes, measure_seconds
from .synthetic import make_smooth_table

INPUT_COUNT = 10
TEST_ROW_COUNT = 2000
LEVEL_NOISE_STD = 0.3
COMMAND_MODULES = {"bttkm": "bttkm.cli", "bttkm-run": "bttkm.experiments.run"}

type Record = dict[str, Any]


def measure_default_fit(model: Any, row_count: int, seed: int) -> Record:
    """Fit ``model`` to ``row_count`` synthetic rows, and return its time and test error.

    A classifier predicts whether the target is above its median.
    """
    X, y = make_smooth_table(row_count + TEST_ROW_COUNT, INPUT_COUNT, seed)
    if is_classifier(model):
        y = y > np.median(y[:row_count])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit_time = measure_fit(model, pd.DataFrame(X[:row_count], copy=False), y[:row_count])
    X_test = pd.DataFrame(X[row_count:])
    if hasattr(model, "predict"):
        predictions = model.predict(X_test)
    else:
        predictions = model.predict_dist(X_test).mean()
    compute_error = compute_error_rate if is_classifier(model) else compute_rmse
    return {
        "case": f"{type(model).__name__}.fit",
        "N": row_count,
        "D": INPUT_COUNT,
        "seconds": fit_time.wall_seconds,
        "test_error": compute_error(y[row_count:], predictions),
    }


def measure_largest_fit(model: Any, row_count: int, seed: int) -> Record:
    """Return `measure_default_fit` with the process's peak memory. Tracing would slow the fit."""
    record: Record = {}
    peak_megabytes = measure_peak_resident_megabytes(
        lambda: record.update(measure_default_fit(model, row_count, seed))
    )
    return record | {"peak_mb": peak_megabytes}


def compare_with_catboost(
    row_count: int, seed: int, n_jobs: int, budget: float
) -> Iterator[Record]:
    """Yield the fit times of CatBoost and ``auto`` on one table, then ``auto``'s predictions'."""
    peer = CatBoostRegressor(thread_count=n_jobs, random_state=seed)
    model = bttkm.AutoBTTKMRegressor(n_jobs=n_jobs, random_state=seed)
    auto_record = measure_largest_fit(model, row_count, seed)
    peer_record = measure_default_fit(peer, row_count, seed)
    yield peer_record | {"case": "CatBoost"}
    yield auto_record | {"speedup": peer_record["seconds"] / auto_record["seconds"]}
    X, _ = make_smooth_table(max(row_count // 10, 1), INPUT_COUNT, seed + 1)
    for rows in (X, X[:1]):
        seconds = measure_seconds(partial(model.predict, rows, return_std=True), budget)
        yield {"case": "predict with std", "N": len(rows), "D": INPUT_COUNT, "seconds": seconds}


def measure_level_count(level_count: int, row_count: int, seed: int) -> Record:
    """Time ``auto`` on one thread, on a category with an effect for each of its levels."""
    rng = np.random.default_rng(seed)
    total_count = row_count + TEST_ROW_COUNT
    shops = rng.integers(level_count, size=total_count)
    X = pd.DataFrame({"shop": shops, "x": rng.uniform(0, 3, total_count)})
    shop_effects = rng.standard_normal(level_count)
    y = shop_effects[shops] + np.sin(X["x"]) + rng.normal(0, LEVEL_NOISE_STD, total_count)
    model = bttkm.AutoBTTKMRegressor(categorical_features=["shop"], n_jobs=1, random_state=seed)
    fit_time = measure_fit(model, X[:row_count], y[:row_count])
    return {
        "case": f"{level_count:,} levels",
        "N": row_count,
        "D": 2,
        "seconds": fit_time.wall_seconds,
        "test_error": compute_rmse(y[row_count:], model.predict(X[row_count:])),
    }


def measure_common_calls(row_count: int, seed: int, n_jobs: int, budget: float) -> Iterator[Record]:
    """Time each single network's fit, then predicting, saving, loading and reading a CSV file."""
    options: dict[str, Any] = {"n_jobs": n_jobs, "random_state": seed}
    model = bttkm.BTTKMRegressor(**options)
    for estimator in (model, bttkm.BTNRegressor(**options), bttkm.BTTKMClassifier(**options)):
        yield measure_default_fit(estimator, row_count, seed)
    X, y = make_smooth_table(row_count, INPUT_COUNT, seed + 1)
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.npz")
        table_path = Path(directory, "table.csv")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(table_path, index=False)
        calls: dict[str, Callable[[], Any]] = {
            "predict": lambda: model.predict(X),
            "predict with std": lambda: model.predict(X, return_std=True),
            "predict one row with std": lambda: model.predict(X[:1], return_std=True),
            "save": lambda: model.save(model_path),
            "load": lambda: bttkm.load(model_path),
            "read a CSV file": lambda: read_training_table(table_path, "y"),
        }
        for case, call in calls.items():
            seconds = measure_seconds(call, budget)
            yield {"case": case, "N": row_count, "D": INPUT_COUNT, "seconds": seconds}


def measure_help_calls(budget: float) -> Iterator[Record]:
    """Time ``--help`` of each command, in a new process."""
    for command, module in COMMAND_MODULES.items():
        arguments = [sys.executable, "-c", f"from {module} import main; main()", "--help"]
        call = partial(subprocess.run, arguments, check=True, capture_output=True)
        yield {"case": f"{command} --help", "seconds": measure_seconds(call, budget)}


def compare_with_gp(
    gp_row_counts: list[int], row_count: int, seed: int, n_jobs: int
) -> Iterator[Record]:
    """Yield the GP's fit times, its extrapolated time at ``row_count``, and ``auto``'s time there.

    The GP has one length scale, and scikit-learn tunes it on all its rows.
    """
    gp_records = []
    for gp_row_count in gp_row_counts:
        gp = GPRegressor(tuning_rows=gp_row_count, fast_gradient=False, random_state=seed)
        gp_records.append(measure_default_fit(gp, gp_row_count, seed) | {"case": "GP"})
    yield from gp_records
    extrapolation = extrapolate_gp_time(gp_records[-2], gp_records[-1], row_count)
    yield extrapolation
    model = bttkm.AutoBTTKMRegressor(n_jobs=n_jobs, random_state=seed)
    auto_record = measure_default_fit(model, row_count, seed)
    yield auto_record | {"speedup": extrapolation["seconds"] / auto_record["seconds"]}


def extrapolate_gp_time(smaller: Record, larger: Record, row_count: int) -> Record:
    """Return the time at ``row_count`` by the power of N between two fits, clipped to [2, 3]."""
    exponent = np.log(larger["seconds"] / smaller["seconds"]) / np.log(larger["N"] / smaller["N"])
    exponent = np.clip(exponent, 2.0, 3.0)
    return {
        "case": f"GP, extrapolated as N^{exponent:.2f}",
        "N": row_count,
        "D": INPUT_COUNT,
        "seconds": larger["seconds"] * (row_count / larger["N"]) ** exponent,
    }
