"""``model=auto`` beside its peers on the tabular benchmark: one split each, timed on one thread."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from bttkm import scores
from bttkm.errors import InputError

from ..reporting import ordinary_report
from ..runner.config import (
    CommonSettings,
    Results,
    allow_any_value,
    declare_input_path,
    require_minimum,
    require_one_of,
    require_value,
)
from ..runner.holdout import QUANTILE_LEVELS, fit_and_predict
from ..runner.jobs import hash_package_source, hash_source_files, run_jobs
from ..runner.models import can_fit_task, make_estimator, read_estimator_sources
from ..runner.ordinary_tables import ROLES, BenchmarkTable, load_tables
from ..runner.splits import compose_pair_settings

SCORE_COLUMNS = ["loss", "pinball", "lower_tail", "upper_tail", "total", "cpu_seconds", "file_mb"]
COLUMNS = [
    "table",
    "role",
    "kind",
    "rows",
    "inputs",
    "model",
    "recorded",
    *SCORE_COLUMNS,
    "failure",
]
TRAIN_FRACTION = 0.75
PEERS = ["catboost", "lightgbm", "linear", "catboost_quantiles"]
# The split for which an index records its scores.
INDEX_SEED = 0
INDEX_MAX_ROWS = 5000
# The peers run only these files of the package, so their cached results outlive other edits.
PEER_SOURCE_PATTERNS = (
    "baselines/boosting.py",
    "baselines/encoding.py",
    "baselines/light_gbm.py",
    "baselines/linear.py",
    "baselines/peers/*.py",
    "runner/holdout.py",
    "runner/measure.py",
    "runner/models.py",
)


@dataclass
class Settings(CommonSettings):
    """The keys of ``conf/experiment/ordinary.yaml``."""

    models: list[str] | None = require_value(bool, "names of models")
    datasets: list[str] | None = require_value(bool, "names of tables")
    roles: Any = require_one_of(*ROLES)
    tables: Any = declare_input_path()
    max_rows: int = require_minimum(6)
    exceptions: dict[str, dict[str, dict[str, Any]]] = allow_any_value()


class Split(NamedTuple):
    """The training and test rows of one table, with the target last."""

    train: pd.DataFrame
    test: pd.DataFrame


def run_experiment(settings: Settings) -> Results:
    """Return a row for each table and model that does its task, and for each recorded score."""
    tables = load_tables(
        _to_list(settings.tables) or [], settings.datasets, _to_list(settings.roles)
    )
    splits = {
        name: split_table(table.frame, settings.seed, settings.max_rows)
        for name, table in tables.items()
    }
    recorded_rows = _list_recorded_rows(tables, settings)
    default_models = ["auto"] if recorded_rows else ["auto", *PEERS]
    # Every estimator is built before the first fit, so that a bad setting is found at once.
    jobs_by_model = {
        model: _make_jobs(model, tables, splits, settings)
        for model in settings.models or default_models
    }
    if not any(jobs_by_model.values()):
        raise InputError("models: none of them does the task of any of these tables")

    rows = []
    for model, jobs in jobs_by_model.items():
        code_hash = hash_model_source(model, [job["estimator"] for job in jobs.values()])
        outcomes = run_jobs(fit_and_predict, list(jobs.values()), settings, model, code_hash)
        for name, outcome in zip(jobs, outcomes, strict=True):
            row = {"table": name, "model": model, "recorded": False}
            if "failure" in outcome:
                row["failure"] = f"{model} on {name}: {outcome['failure']}"
            else:
                row |= _score_outcome(outcome, splits[name].test.iloc[:, -1].to_numpy())
            rows.append(row)
    rows += [row for row in recorded_rows if row["model"] not in jobs_by_model]
    for row in rows:
        name = str(row["table"])
        row_count, column_count = splits[name].train.shape
        row["role"] = tables[name].role
        row["kind"] = tables[name].target_type
        row["rows"] = row_count
        row["inputs"] = column_count - 1
    return Results(pd.DataFrame(rows, columns=COLUMNS))


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the tables by role, by target type and by table, and the figure of the ratios."""
    return ordinary_report.write_report(results, output_directory)


def split_table(frame: pd.DataFrame, seed: int, max_rows: int) -> Split:
    """Permute the rows: the first 75 % train and the next ones test, at most ``max_rows`` each."""
    row_order = np.random.RandomState(seed).permutation(len(frame))
    train_count = min(int(TRAIN_FRACTION * len(frame)), max_rows)
    test_indices = row_order[train_count : train_count + max_rows]
    return Split(frame.iloc[row_order[:train_count]], frame.iloc[test_indices])


def hash_model_source(model: str, estimators: list[Any]) -> str:
    """Return a hash of all the code on which the results of ``model``'s ``estimators`` depend."""
    sources = {source for estimator in estimators for source in read_estimator_sources(estimator)}
    if model in PEERS:
        root = Path(__file__).parents[1]
        paths = [path for pattern in PEER_SOURCE_PATTERNS for path in sorted(root.glob(pattern))]
        return hash_source_files(paths) + joblib.hash(sources)
    return hash_package_source() + joblib.hash(sources)


def _to_list(value: Any) -> list[Any] | None:
    return value if value is None or isinstance(value, list) else [value]


def _list_recorded_rows(
    tables: dict[str, BenchmarkTable], settings: Settings
) -> list[dict[str, Any]]:
    """Return a row for each score in the tables' index, unless this run has another split."""
    rows = [
        {"table": name, "model": model, "recorded": True, **recorded_scores}
        for name, table in tables.items()
        for model, recorded_scores in table.recorded_scores.items()
    ]
    if rows and (settings.seed != INDEX_SEED or settings.max_rows != INDEX_MAX_ROWS):
        print(
            f"The index's scores are not used: they hold for seed={INDEX_SEED} and "
            f"max_rows={INDEX_MAX_ROWS} alone.",
            file=sys.stderr,
        )
        return []
    return rows


def _make_jobs(
    model: str, tables: dict[str, BenchmarkTable], splits: dict[str, Split], settings: Settings
) -> dict[str, dict[str, Any]]:
    """Return the arguments of `fit_and_predict` for each table whose task ``model`` does."""
    pair = compose_pair_settings("file", model)
    jobs = {}
    for name, table in tables.items():
        if can_fit_task(pair.model, table.task):
            model_config = pair.model | settings.exceptions.get(name, {}).get(model, {})
            jobs[name] = {
                "estimator": make_estimator(model_config, pair.get_hyperparameters(), table.task),
                "train": splits[name].train,
                "test": splits[name].test,
                "task": table.task,
                "seed": settings.seed,
            }
    return jobs


def _score_outcome(outcome: dict[str, Any], y: np.ndarray) -> dict[str, Any]:
    """Return the costs in an ``outcome`` of `fit_and_predict`, and its scores on ``y``."""
    row = {"cpu_seconds": outcome["cpu_seconds"], "file_mb": outcome["file_mb"]}
    if "proba" in outcome:
        class_scores = scores.compute_classification_scores(y, outcome["proba"], outcome["classes"])
        row["loss"] = class_scores["nll"]
    if "mean" in outcome:
        row["loss"] = scores.compute_rmse(y, outcome["mean"])
        row["total"] = np.sum(outcome["mean"]) / y.sum() if y.sum() else np.nan
    if "quantiles" in outcome:
        quantiles = np.sort(outcome["quantiles"])  # CatBoost's cross, and sorting only helps them
        row["pinball"] = scores.compute_pinball_loss(y, quantiles, QUANTILE_LEVELS)
        row["lower_tail"] = np.mean(y < quantiles[:, 0])
        row["upper_tail"] = np.mean(y > quantiles[:, -1])
    if "cdf_at" in outcome:
        cdf_values = (outcome["cdf_before"], outcome["cdf_at"])
        row["lower_tail"] = scores.compute_fraction_below(QUANTILE_LEVELS[0], *cdf_values)
        row["upper_tail"] = 1 - scores.compute_fraction_below(QUANTILE_LEVELS[-1], *cdf_values)
    return row
