"""Scoring models on random 90/10 splits: what ``uci``, ``thesis`` and ``compare`` share."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from bttkm import scores
from bttkm.data.benchmarks import LabeledTable
from bttkm.errors import InputError
from bttkm.inference.gaussian import NumericalError

from .composition import compose_choices
from .config import CommonSettings, Results, allow_any_value, require_minimum, validate_config
from .jobs import run_jobs
from .measure import measure_fit
from .models import (
    Hyperparameters,
    copy_with_seed,
    describe_collapse,
    format_model_option,
    read_estimator_sources,
    serialize_model,
)

TRAIN_FRACTION = 0.9
CALIBRATION_LEVELS = {
    f"calibration{percent}": percent / 100
    for percent in (10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99)
}
KEY_COLUMNS = ["dataset", "model", "split"]
SCORE_COLUMNS = ["rmse", "error_rate", "nll", "coverage95", "n_params", "sweeps", "fit_seconds"]
COLUMNS = [*KEY_COLUMNS, *SCORE_COLUMNS, "converged", "ranks", *CALIBRATION_LEVELS, "failure"]


@dataclass
class SplitSettings(Hyperparameters, CommonSettings):
    """The keys of ``conf/splits.yaml``."""

    splits: int = require_minimum(1)
    save_models: bool = allow_any_value()


@dataclass
class PairSettings(SplitSettings):
    """The keys of ``experiment=uci``."""

    dataset: dict[str, Any] = allow_any_value()
    model: dict[str, Any] = allow_any_value()


class Entry(NamedTuple):
    """One model on one dataset. A benchmark has its published splits, which ignore duplicates."""

    dataset: str
    model: str
    table: LabeledTable
    estimator: Any
    is_benchmark: bool


def compose_pair_settings(dataset: str, model: str) -> PairSettings:
    """Return the settings of ``experiment=uci dataset=DATASET model=MODEL``."""
    config = compose_choices({"experiment": "uci", "dataset": dataset, "model": model})
    return validate_config(config, PairSettings)


def split_rows(groups: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and test row indices, with each of ``groups`` (0, 1, …) on one side.

    With one group for each row, these are the splits of the thesis and of BTN-Kernels.
    """
    group_order = np.random.RandomState(seed).permutation(groups.max() + 1)
    group_rank_by_row = np.argsort(group_order)[groups]
    row_order = np.argsort(group_rank_by_row, kind="stable")
    train_count = np.count_nonzero(group_rank_by_row < int(TRAIN_FRACTION * len(group_order)))
    return row_order[:train_count], row_order[train_count:]


def group_duplicate_rows(table: LabeledTable) -> np.ndarray:
    """Return a group index for each row, shared by rows with equal inputs and target."""
    row_hashes = pd.util.hash_pandas_object(pd.concat([table.X, table.y], axis=1), index=False)
    groups, _ = row_hashes.factorize()
    if groups.max() < 2:
        raise InputError("dataset: a split needs at least three different rows")
    return groups


def group_entry_rows(entry: Entry) -> np.ndarray:
    """Return each row's group for `split_rows`. A benchmark is split by row, as published."""
    if entry.is_benchmark:
        return np.arange(len(entry.table.y))
    return group_duplicate_rows(entry.table)


def locate_failures(rows: list[dict[str, Any]]) -> None:
    """Prefix the ``failure`` in each of ``rows`` that has one with its model, dataset and split."""
    for row in rows:
        if "failure" in row:
            row["failure"] = "{model} on {dataset}, split {split}: {failure}".format(**row)


def extract_model_files(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the content of each saved model in ``rows``, by its path in the output directory."""
    files = {}
    for row in rows:
        if model_file := row.get("model_file"):
            name = "{dataset}-{model}-{split}".format(**row).replace("/", "_")
            files[f"models/{name}{model_file.suffix}"] = model_file.content
    return files


def score_entries(entries: Sequence[Entry], settings: SplitSettings) -> Results:
    """Return a row for each entry and split, ``bounds.csv``, and the models if they are saved."""
    fit_keys = []
    jobs = []
    for entry in entries:
        job = {
            "estimator": entry.estimator,
            "table": entry.table,
            "groups": group_entry_rows(entry),
            "should_save": settings.save_models,
            "sources": read_estimator_sources(entry.estimator),
        }
        for split in range(settings.splits):
            fit_keys.append({"dataset": entry.dataset, "model": entry.model, "split": split})
            jobs.append(job | {"seed": settings.seed + split})
    rows = run_jobs(score_split, jobs, settings, "fits")

    elbo_rows = []
    for key, row in zip(fit_keys, rows, strict=True):
        row.update(key)
        for sweep, elbo in enumerate(row.get("elbos", []), start=1):
            elbo_rows.append(key | {"sweep": sweep, "bound": elbo})
    locate_failures(rows)
    files = extract_model_files(rows)
    files["bounds.csv"] = pd.DataFrame(elbo_rows, columns=[*KEY_COLUMNS, "sweep", "bound"])
    return Results(pd.DataFrame(rows, columns=COLUMNS), files)


def score_split(
    estimator: Any,
    table: LabeledTable,
    groups: np.ndarray,
    seed: int,
    should_save: bool,
    sources: object,
) -> dict[str, Any]:
    """Fit on the training rows of split ``seed``, and return the scores on its test rows.

    A numerical breakdown or a collapse gives a ``failure`` and no scores. ``sources`` is only
    part of the cache key.
    """
    train_indices, test_indices = split_rows(groups, seed)
    model = copy_with_seed(estimator, seed)
    # The `converged` and `failure` columns record what the warning would say.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        try:
            fit_time = measure_fit(model, table.X.iloc[train_indices], table.y.iloc[train_indices])
            if failure := describe_collapse(model):
                return _describe_fit(model) | {"converged": False, "failure": failure}
            X_test = table.X.iloc[test_indices]
            row = compute_test_scores(model, X_test, table.y.iloc[test_indices], table.task)
        except NumericalError as error:
            return {"failure": str(error)}
        except InputError as error:
            raise InputError(error.format_message(format_model_option)) from error
        except (ValueError, TypeError) as error:
            if type(model).__module__.startswith("bttkm."):
                raise
            raise InputError(f"model: {type(model).__name__} says: {error}") from error
    row |= _describe_fit(model)
    row["fit_seconds"] = fit_time.cpu_seconds
    row["model_file"] = serialize_model(model) if should_save else None
    return row


def _describe_fit(model: Any) -> dict[str, Any]:
    """Return the size and convergence of a fitted ``model``, as far as it reports them."""
    return {
        "n_params": getattr(model, "n_params_", np.nan),
        "sweeps": np.max(np.array(getattr(model, "n_iter_", None), float)),
        "converged": getattr(model, "converged_", None),
        "ranks": str(model.ranks_) if hasattr(model, "ranks_") else None,
        "elbos": _sum_elbos(getattr(model, "lower_bounds_", [])),
    }


def compute_test_scores(model: Any, X: pd.DataFrame, y: pd.Series, task: str) -> dict[str, Any]:
    """Return the error, and the NLL and coverages if ``model`` has a predictive distribution."""
    levels = CALIBRATION_LEVELS.values()
    if task == "regression":
        if not hasattr(model, "predict_dist"):
            return {"rmse": scores.compute_rmse(y, np.ravel(model.predict(X)))}
        distribution = model.predict_dist(X)
        test_scores = scores.compute_regression_scores(y, distribution)
        coverage = scores.compute_interval_coverage(y, distribution, levels)
    else:
        if not hasattr(model, "predict_proba"):
            return {"error_rate": scores.compute_error_rate(y, np.ravel(model.predict(X)))}
        probabilities = model.predict_proba(X)
        test_scores = scores.compute_classification_scores(y, probabilities, model.classes_)
        coverage = scores.compute_label_set_coverage(y, probabilities, model.classes_, levels)
    return test_scores | dict(zip(CALIBRATION_LEVELS, coverage, strict=True))


def _sum_elbos(elbos: Any) -> list[float]:
    """Return the ELBO at each sweep, summed over the classes' networks if there are several.

    A network that stopped early keeps its last value.
    """
    if len(elbos) and np.ndim(elbos[0]):
        elbos = pd.DataFrame(map(list, elbos)).ffill(axis=1).sum()
    return list(elbos)
