"""``monotonic_cst`` beside scikit-learn's gradient boosting under the same constraints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor

from bttkm import AutoBTTKMRegressor
from bttkm.scores import compute_rmse

from ..reporting.trial_report import write_trial_report
from ..runner.config import Results, allow_any_value, require_minimum
from ..runner.measure import measure_fit
from ..runner.ordinary_tables import read_rdataset
from ..runner.trials import Trial, TrialSettings, compute_coverage, run_trials
from .ordinary import split_table

SCORE_COLUMNS = ["loss", "violation_fraction", "cpu_seconds"]
MODEL_LABELS = {"auto": "auto", "unconstrained": "auto, unconstrained", "boosting": "boosting"}
SIMULATED_SIGNS = {"a": 1, "b": -1}
NOISE_STD = 0.2
# Each rises with a and falls with b, on the unit cube of the inputs a to e.
FUNCTIONS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "smooth": lambda x: np.sqrt(x.a) - x.b**2 + np.sin(4 * x.c) * np.cos(4 * x.d),
    "steps": lambda x: np.floor(2.7 * x.a) - np.round(x.b) + x.c,
    "product": lambda x: 4 * x.a * x.c - x.b,
    "constrained_pair": lambda x: 4 * x.a * (1 - x.b) + x.c,
    "exponential": lambda x: np.exp(2 * x.a - x.b + np.sin(4 * x.c)),
    "minimum": lambda x: 3 * np.minimum(x.a, x.c) - x.b,
    "ridge": lambda x: 3 * expit(6 * (x.a - x.b + x.c - x.d)),
    "triple_product": lambda x: 8 * x.a * x.c * x.d - x.b * x.e,
    "corner": lambda x: np.where((x.a > 0.5) & (x.b < 0.6) & (x.c > 0.4), 2.0, 0.0),
}
CAPTION = (
    "RMSE over that of auto with the constraints, as a geometric mean. Boosting is scikit-learn's "
    "HistGradientBoostingRegressor with the same constraints. A violation is a test row whose "
    "prediction moves against a constraint when that input grows by a tenth of its standard "
    "deviation."
)


@dataclass
class Settings(TrialSettings):
    """The keys of ``conf/experiment/monotone.yaml``."""

    rows: int = require_minimum(50)
    real: dict[str, dict[str, Any]] = allow_any_value()


def run_experiment(settings: Settings) -> Results:
    """Return a row for each table, repeat and model."""
    trials = []
    for role in settings.roles:
        for name in settings.select_names([*FUNCTIONS, *settings.real]):
            for repeat, seed in enumerate(settings.list_seeds(role)):
                if source := settings.real.get(name):
                    frame = _load_table(source["source"], source["target"])
                else:
                    frame = _simulate_table(name, 2 * settings.rows, seed)
                group = "real" if source else "simulated"
                labels = {"role": role, "group": group, "dataset": name, "repeat": repeat}
                arguments = split_table(frame, seed, settings.rows)._asdict()
                arguments |= {"signs": source["signs"] if source else SIMULATED_SIGNS, "seed": seed}
                trials += [
                    Trial(labels | {"model": model}, arguments | {"model": model})
                    for model in MODEL_LABELS
                ]
    return Results(run_trials(score_constraints, trials, settings))


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the table by function or real table, and its summary."""
    return write_trial_report(results, MODEL_LABELS, CAPTION, output_directory)


def score_constraints(
    model: str, train: pd.DataFrame, test: pd.DataFrame, signs: Mapping[str, int], seed: int
) -> dict[str, float]:
    """Fit ``model`` to ``train``, and score it on ``test``. The target is the last column."""
    estimator: Any = HistGradientBoostingRegressor(monotonic_cst=signs, random_state=seed)
    if model != "boosting":
        constraints = signs if model == "auto" else None
        estimator = AutoBTTKMRegressor(monotonic_cst=constraints, n_jobs=1, random_state=seed)
    cpu_seconds = measure_fit(estimator, train.iloc[:, :-1], train.iloc[:, -1]).cpu_seconds
    X = test.iloc[:, :-1]
    y = test.iloc[:, -1].to_numpy(float)
    mean = estimator.predict(X)
    changes = [
        sign * (estimator.predict(X.assign(**{name: X[name] + 0.1 * X[name].std()})) - mean)
        for name, sign in signs.items()
    ]
    return {
        "loss": compute_rmse(y, mean),
        "coverage95": compute_coverage(estimator.predict_dist(X), y) if model == "auto" else np.nan,
        "violation_fraction": float(np.mean(np.min(changes, axis=0) < -1e-9 * y.std())),
        "cpu_seconds": cpu_seconds,
    }


def _simulate_table(name: str, row_count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, *name.encode()])
    X = pd.DataFrame(rng.random((row_count, 5)), columns=list("abcde"))
    return X.assign(y=FUNCTIONS[name](X) + NOISE_STD * rng.standard_normal(row_count))


def _load_table(source: str, target: str) -> pd.DataFrame:
    frame = read_rdataset(source).drop(columns="rownames")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    return frame[[*frame.columns.drop(target), target]]
