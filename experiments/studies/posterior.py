"""What the mean-field approximation loses: variational inference beside Gibbs sampling."""

import warnings
from dataclasses import dataclass, replace
from itertools import batched, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from bttkm.data.benchmarks import LabeledTable
from bttkm.errors import InputError
from bttkm.features.points import Points
from bttkm.inference.gaussian import NumericalError
from bttkm.typing import Array

from ..reporting.posterior_report import METHODS, STD_FILE, draw_comparison, write_comparison
from ..reporting.tables import read_table
from ..runner.composition import list_group_options
from ..runner.config import Results, require_minimum, require_value
from ..runner.grid import make_entry
from ..runner.jobs import run_jobs
from ..runner.measure import measure_fit
from ..runner.models import (
    copy_with_seed,
    describe_collapse,
    format_model_option,
    has_parameter,
    read_estimator_sources,
    serialize_model,
)
from ..runner.splits import (
    CALIBRATION_LEVELS,
    KEY_COLUMNS,
    Entry,
    SplitSettings,
    compose_pair_settings,
    compute_test_scores,
    extract_model_files,
    group_entry_rows,
    locate_failures,
    split_rows,
)

SCORE_COLUMNS = ["rmse", "error_rate", "nll", "coverage95", "std_ratio", "cpu_seconds"]
DIAGNOSTIC_COLUMNS = ["r_hat", "effective_sample_size", "converged"]
COLUMNS = [*KEY_COLUMNS, *SCORE_COLUMNS, *DIAGNOSTIC_COLUMNS, *CALIBRATION_LEVELS, "failure"]


@dataclass
class Settings(SplitSettings):
    """The keys of ``conf/experiment/posterior.yaml``."""

    datasets: list[str] = require_value(bool, "names of datasets")
    network: str = require_value(bool, "the name of a model")
    n_chains: int = require_minimum(1)
    n_draws: int = require_minimum(4)


def run_experiment(settings: Settings) -> Results:
    """Return a row for each dataset, split and method, and the std of f at every test row.

    ``std_ratio`` is the median over the test rows of a method's std of f, divided by the sampled.
    """
    keys = []
    jobs = []
    for dataset in dict.fromkeys(settings.datasets):
        entry = _make_entry(dataset, settings)
        table = entry.table
        groups = group_entry_rows(entry)
        for split, method in product(range(settings.splits), METHODS):
            estimator = copy_with_seed(entry.estimator, settings.seed + split)
            estimator.set_params(
                inference=method, n_chains=settings.n_chains, n_draws=settings.n_draws
            )
            keys.append({"dataset": entry.dataset, "model": method, "split": split})
            jobs.append(
                {
                    "estimator": estimator,
                    "table": table,
                    "row_indices": split_rows(groups, settings.seed + split),
                    "should_save": settings.save_models,
                    "sources": read_estimator_sources(estimator),
                }
            )
    job_results = run_jobs(score_fit, jobs, settings, "fits")
    rows: list[dict[str, Any]] = [
        key | result for key, result in zip(keys, job_results, strict=True)
    ]

    locate_failures(rows)
    files = {STD_FILE: _compare_latent_stds(rows)} | extract_model_files(rows)
    return Results(pd.DataFrame(rows, columns=COLUMNS), files)


def _make_entry(dataset: str, settings: Settings) -> Entry:
    """Load ``dataset``, and build the estimator that ``model=NETWORK`` would have on it."""
    for key, name, group in (
        ("datasets", dataset, "dataset"),
        ("network", settings.network, "model"),
    ):
        if name not in (options := list_group_options(group)):
            raise InputError(f"{key} must be one of {', '.join(options)}, not {name}")
    pair = compose_pair_settings(dataset, settings.network)
    entry = make_entry(replace(pair, **settings.get_hyperparameters()))
    if not has_parameter(entry.estimator, "inference"):
        raise InputError(f"network must be a single Bayesian network, not {settings.network}")
    return entry


def score_fit(
    estimator: Any,
    table: LabeledTable,
    row_indices: tuple[np.ndarray, np.ndarray],
    should_save: bool,
    sources: object,
) -> dict[str, Any]:
    """Fit on the first of ``row_indices``, and score on the second. ``sources`` keys the cache."""
    train_indices, test_indices = row_indices
    # The diagnostic columns record what the warning would say.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        try:
            time = measure_fit(estimator, table.X.iloc[train_indices], table.y.iloc[train_indices])
        except NumericalError as error:
            return {"failure": str(error)}
        except InputError as error:
            raise InputError(error.format_message(format_model_option)) from error
    if failure := describe_collapse(estimator):
        return {"failure": failure}
    X = table.X.iloc[test_indices]
    return compute_test_scores(estimator, X, table.y.iloc[test_indices], table.task) | {
        "cpu_seconds": time.cpu_seconds,
        "r_hat": getattr(estimator, "r_hat_", np.nan),
        "effective_sample_size": getattr(estimator, "effective_sample_size_", np.nan),
        "converged": estimator.converged_,
        "latent_stds": _predict_latent_stds(estimator, X),
        "model_file": serialize_model(estimator) if should_save else None,
    }


def _predict_latent_stds(estimator: Any, X: pd.DataFrame) -> Array:
    """Return the posterior std of f, without the noise, for each output and row of ``X``."""
    points = Points(estimator.schema_.encode(X))
    variances = [
        function.predict_moments(points).variance for function in estimator.model_.functions
    ]
    return np.sqrt(np.concatenate(variances))


def _compare_latent_stds(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Set ``std_ratio`` in each pair of ``rows``, and return both stds at each test row."""
    records = []
    for variational, sampled in batched(rows, len(METHODS), strict=True):
        if "failure" in variational or "failure" in sampled:
            continue
        stds = np.column_stack([variational["latent_stds"], sampled["latent_stds"]])
        variational["std_ratio"] = np.median(stds[:, 0] / stds[:, 1])
        sampled["std_ratio"] = 1.0
        records += [
            (sampled["dataset"], sampled["split"], *pair) for pair in stds.astype(np.float32)
        ]
    return pd.DataFrame(records, columns=["dataset", "split", *METHODS])


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the table and the figure ``posterior``."""
    stem = output_directory / "posterior"
    draw_comparison(results, read_table(output_directory / STD_FILE), stem)
    return write_comparison(results, settings.n_chains, settings.n_draws, stem)
