"""``model=auto``'s forecasts beside a seasonal naive forecast's and CatBoost's."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bttkm import AutoBTTKMRegressor
from bttkm.scores import compute_rmse

from ..baselines.boosting import CatBoostRegressor
from ..reporting.trial_report import write_trial_report
from ..runner.config import Results, allow_any_value, require_one_of
from ..runner.measure import measure_fit
from ..runner.trials import Trial, TrialSettings, compute_coverage, run_trials
from .series import (
    LAG_AND_HORIZON,
    SIMULATED_NAMES,
    TimeSeries,
    load_series,
    simulate_ar1,
    simulate_series,
)

SCORE_COLUMNS = ["loss", "coverage95", "cpu_seconds"]
MODEL_LABELS = {
    "auto": "auto",
    "auto_numeric_time": "auto, numeric time",
    "auto_shuffled": "auto, shuffled rows",
    "seasonal_naive": "seasonal naive",
    "catboost": "CatBoost",
}
UNDATED_NAME = "ar1_without_date"
UNDATED_SHAPE = (1500, 7)
UNDATED_TRAINING_ROWS = 1000
CALENDAR_FIELDS = ("year", "month", "day_of_year", "day_of_week")
CAPTION = (
    "RMSE over that of auto, as a geometric mean, and the coverage of 95 % intervals, over all "
    "horizons. The two variants of auto are scored at the last origin of the real series. "
    "A numeric time counts the time steps, so its seasonal periods must be found. "
    "CatBoost has the time, the year, the month, the day of the year and the weekday. The table "
    "without a date has six inputs and a target that are independent AR(1) series."
)


@dataclass
class Settings(TrialSettings):
    """The keys of ``conf/experiment/forecast.yaml``."""

    models: list[str] = require_one_of(*MODEL_LABELS)
    real: dict[str, dict[str, dict[str, Any]]] = allow_any_value()


def run_experiment(settings: Settings) -> Results:
    """Return a row for each series, repeat and model."""
    trials = [
        Trial(labels | {"model": model}, arguments | {"model": model})
        for labels, arguments in _iter_splits(settings)
        for model in settings.models
        if _is_scored(model, labels)
    ]
    return Results(run_trials(score_forecast, trials, settings))


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the table by series, and its summary."""
    return write_trial_report(results, MODEL_LABELS, CAPTION, output_directory)


def score_forecast(
    model: str, train: pd.DataFrame, test: pd.DataFrame, lag_row_count: int, seed: int
) -> dict[str, float]:
    """Fit ``model`` to ``train``, and score it on ``test``. The target is the last column.

    The seasonal naive forecast repeats the last ``lag_row_count`` targets.
    """
    y = test.iloc[:, -1].to_numpy(float)
    scores = dict.fromkeys(SCORE_COLUMNS, np.nan)
    if model == "seasonal_naive":
        return scores | {
            "loss": compute_rmse(y, np.resize(train.iloc[-lag_row_count:, -1], len(y)))
        }
    frame = pd.concat([train, test], ignore_index=True)
    X = frame.iloc[:, :-1]
    rows = np.arange(len(train))
    estimator: Any = AutoBTTKMRegressor(n_jobs=1, random_state=seed)
    if model == "catboost":
        estimator = CatBoostRegressor(random_state=seed)
        if "time" in X:
            X = X.assign(**{name: getattr(X["time"].dt, name) for name in CALENDAR_FIELDS})
    elif model == "auto_numeric_time":
        X = X.assign(time=X["time"].rank(method="dense"))
        estimator.set_params(time_column="time")
    elif model == "auto_shuffled":
        rows = np.random.default_rng(seed).permutation(rows)
    scores["cpu_seconds"] = measure_fit(estimator, X.iloc[rows], frame.iloc[rows, -1]).cpu_seconds
    scores["loss"] = compute_rmse(y, estimator.predict(X[len(train) :]))
    if model != "catboost":
        scores["coverage95"] = compute_coverage(estimator.predict_dist(X[len(train) :]), y)
    return scores


def split_series(series: TimeSeries, origin_index: int) -> dict[str, Any]:
    """Return the arguments of `score_forecast`; each origin is half a horizon before the last."""
    lag, horizon = LAG_AND_HORIZON[series.frequency]
    frame = series.frame
    rows_per_time = len(frame) // frame["time"].nunique()
    stop = len(frame) - rows_per_time * origin_index * (horizon // 2)
    start = stop - rows_per_time * horizon
    return {"train": frame[:start], "test": frame[start:stop], "lag_row_count": lag * rows_per_time}


def _is_scored(model: str, labels: dict[str, Any]) -> bool:
    """Return whether ``model`` runs on a split. A variant of auto takes each real series once."""
    if model.startswith("auto_"):
        return bool(labels["group"] == "real" and labels["repeat"] == 0)
    return bool(model != "seasonal_naive" or labels["dataset"] != UNDATED_NAME)


def _iter_splits(settings: Settings) -> Iterator[Trial]:
    """Yield each repeat of each selected series, with no model yet."""
    real_names = [name for sources in settings.real.values() for name in sources]
    names = settings.select_names([*SIMULATED_NAMES, UNDATED_NAME, *real_names])
    for role in settings.roles:
        for name in names:
            for repeat, seed in enumerate(settings.list_seeds(role)):
                rng = np.random.default_rng([seed, *name.encode()])
                if name in SIMULATED_NAMES:
                    group = "simulated"
                    arguments = split_series(simulate_series(name, rng), 0)
                elif name == UNDATED_NAME:
                    group = "without a date"
                    frame = pd.DataFrame(simulate_ar1(rng, UNDATED_SHAPE, 0.99)).add_prefix("x")
                    arguments = {
                        "train": frame[:UNDATED_TRAINING_ROWS],
                        "test": frame[UNDATED_TRAINING_ROWS:],
                        "lag_row_count": 1,
                    }
                elif name in settings.real.get(role, {}):
                    group = "real"
                    arguments = split_series(load_series(**settings.real[role][name]), repeat)
                else:
                    continue
                labels = {"role": role, "group": group, "dataset": name, "repeat": repeat}
                yield Trial(labels, arguments | {"seed": seed})
