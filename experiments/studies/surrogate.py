"""``model=auto`` as the surrogate of a simulator: its error, indices and suggested runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, qmc

from bttkm import AutoBTTKMRegressor
from bttkm.errors import InputError
from bttkm.scores import compute_interval_coverage, compute_rmse
from bttkm.typing import Array

from ..baselines.surrogates import SparseChaos, fit_gp, suggest_by_expected_improvement
from ..reporting import surrogate_report
from ..runner.config import CommonSettings, Results, require_minimum, require_one_of
from ..runner.jobs import run_jobs
from .functions import FUNCTIONS, Function

SCORE_COLUMNS = ["error", "coverage"]
COLUMNS = ["study", "function", "seed", "runs", "noise", "model", *SCORE_COLUMNS]
COLUMNS += ["width", "lowest", "cpu_seconds"]
TEST_POINT_COUNT = 2000
MAX_QUADRATURE_POINTS = 2e6  # of the grid that gives the true indices

type Row = dict[str, Any]


@dataclass
class Settings(CommonSettings):
    """The keys of ``conf/experiment/surrogate.yaml``."""

    functions: list[str] = require_one_of(*FUNCTIONS)
    runs: list[int] = require_minimum(5)
    repeats: int = require_minimum(0)
    index_functions: list[str] = require_one_of(*FUNCTIONS)
    index_runs: int = require_minimum(5)
    index_noise: list[float] = require_minimum(0)
    index_repeats: int = require_minimum(0)
    explore_functions: list[str] = require_one_of(*FUNCTIONS)
    explore_start: int = require_minimum(5)
    explore_runs: int = require_minimum(1)
    explore_repeats: int = require_minimum(0)
    search_functions: list[str] = require_one_of(*FUNCTIONS)
    search_start: int = require_minimum(5)
    search_batches: list[int] = require_minimum(1)
    search_repeats: int = require_minimum(0)


class Study(NamedTuple):
    """One of the four studies. ``evaluate`` runs on each function, variant and seed."""

    evaluate: Callable[..., list[Row]]
    function_names: list[str]
    repeat_count: int
    variants: list[dict[str, Any]]


def run_experiment(settings: Settings) -> Results:
    """Return a row for each study, function, design and model."""
    rows = []
    for study_name, study in _list_studies(settings).items():
        seeds = range(settings.seed, settings.seed + study.repeat_count)
        jobs = [
            {"name": name, "seed": seed, **variant}
            for name, variant, seed in product(study.function_names, study.variants, seeds)
        ]
        results = run_jobs(study.evaluate, jobs, settings, study_name)
        for job, job_rows in zip(jobs, results, strict=True):
            keys = {"study": study_name, "function": job["name"], "seed": job["seed"]}
            rows += [keys | {"runs": job["point_count"]} | row for row in job_rows]
    if not rows:
        raise InputError("repeats: every study has none, so there is nothing to run")
    return Results(pd.DataFrame(rows, columns=COLUMNS))


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write a table for each study, and the figure of the error against the number of runs."""
    return surrogate_report.write_report(results, output_directory)


def _list_studies(settings: Settings) -> dict[str, Study]:
    return {
        "accuracy": Study(
            evaluate_accuracy,
            settings.functions,
            settings.repeats,
            [{"point_count": point_count} for point_count in settings.runs],
        ),
        "indices": Study(
            evaluate_indices,
            settings.index_functions,
            settings.index_repeats,
            [
                {"point_count": settings.index_runs, "noise": noise}
                for noise in settings.index_noise
            ],
        ),
        "explore": Study(
            evaluate_exploration,
            settings.explore_functions,
            settings.explore_repeats,
            [{"point_count": settings.explore_start, "batch_size": settings.explore_runs}],
        ),
        "search": Study(
            evaluate_search,
            settings.search_functions,
            settings.search_repeats,
            [{"point_count": settings.search_start, "batch_sizes": settings.search_batches}],
        ),
    }


def sample_latin_hypercube(function: Function, point_count: int, seed: int) -> pd.DataFrame:
    """Return a Latin hypercube design of ``point_count`` rows within the function's bounds."""
    sampler = qmc.LatinHypercube(len(function.bounds), seed=seed)
    return function.from_unit_cube(sampler.random(point_count))


def _sample_uniform(function: Function, point_count: int, *seeds: int) -> pd.DataFrame:
    rng = np.random.default_rng([point_count, *seeds])
    return function.from_unit_cube(rng.random((point_count, len(function.bounds))))


def _fit_auto(X: pd.DataFrame, y: Array, seed: int) -> AutoBTTKMRegressor:
    return AutoBTTKMRegressor(n_jobs=1, random_state=seed).fit(X, y)


def evaluate_accuracy(name: str, point_count: int, seed: int) -> list[Row]:
    """Return each model's RMSE over the output's standard deviation, and its 95 % coverage."""
    function = FUNCTIONS[name]
    X = sample_latin_hypercube(function, point_count, seed)
    y = function(X)
    X_test = _sample_uniform(function, TEST_POINT_COUNT)
    y_test = function(X_test)
    rows = []
    for model in ("auto", "gp", "chaos"):
        start = time.process_time()
        distribution: Any = None
        if model == "auto":
            distribution = _fit_auto(X, y, seed).predict_dist(X_test)
            mean = distribution.mean()
        elif model == "gp":
            gp = fit_gp(function.to_unit_cube(X), y, seed)
            mean, std = gp.predict(function.to_unit_cube(X_test), return_std=True)
            distribution = norm(mean, np.maximum(std, np.finfo(float).tiny))
        else:
            chaos = SparseChaos().fit(function.to_unit_cube(X), y)
            mean = chaos.predict(function.to_unit_cube(X_test))
        row = {"model": model, "error": compute_rmse(y_test, mean) / y_test.std()}
        if distribution is not None:
            row["coverage"] = compute_interval_coverage(y_test, distribution, [0.95])[0]
        rows.append(row | {"cpu_seconds": time.process_time() - start})
    return rows


def evaluate_indices(name: str, point_count: int, noise: float, seed: int) -> list[Row]:
    """Return the largest error of a first-order or total index, and their intervals' coverage.

    ``noise`` is the standard deviation of the added noise over that of the output.
    """
    function = FUNCTIONS[name]
    X = sample_latin_hypercube(function, point_count, seed)
    y = function(X)
    y = y + noise * y.std() * np.random.default_rng(seed).standard_normal(point_count)
    table = _fit_auto(X, y, seed).sensitivity(function.bounds)
    estimates = table[["first", "total"]].to_numpy()
    lower = table[["first_lower", "total_lower"]].to_numpy()
    upper = table[["first_upper", "total_upper"]].to_numpy()
    true_indices = compute_true_indices(name)
    row = {
        "model": "auto",
        "noise": noise,
        "error": np.abs(estimates - true_indices).max(),
        "coverage": np.mean((lower <= true_indices) & (true_indices <= upper)),
        "width": (upper - lower).max(),
    }
    return [row]


@cache
def compute_true_indices(name: str) -> Array:
    """Return the first-order and total Sobol indices of a function, with shape (inputs, 2).

    They come from Gauss–Legendre quadrature on a grid, on each side of the kink if there is one.
    """
    function = FUNCTIONS[name]
    input_count = len(function.bounds)
    panel_count = 1 if function.is_smooth else 2
    node_count = min(int(MAX_QUADRATURE_POINTS ** (1 / input_count)), 40) // panel_count
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    nodes = np.add.outer(np.arange(panel_count), (nodes + 1) / 2).ravel() / panel_count
    weights = np.tile(weights, panel_count) / (2 * panel_count)
    grid = np.stack(np.meshgrid(*[nodes] * input_count, indexing="ij", copy=False), axis=-1)
    outputs = function(function.from_unit_cube(grid.reshape(-1, input_count)))
    outputs = outputs.reshape(grid.shape[:-1])

    def integrate_last_axes(values: Array, axis_count: int) -> Array:
        return reduce(np.matmul, [weights] * axis_count, values)

    outputs = outputs - integrate_last_axes(outputs, input_count)
    variances = []
    for axis in range(input_count):
        main_effect = integrate_last_axes(np.moveaxis(outputs, axis, 0), input_count - 1)
        along_axis = np.moveaxis(outputs, axis, -1)
        total_effect = along_axis - integrate_last_axes(along_axis, 1)[..., None]
        total_variance = integrate_last_axes(total_effect**2, input_count)
        variances.append([weights @ main_effect**2, total_variance])
    return np.round(np.array(variances) / integrate_last_axes(outputs**2, input_count), 12)


def evaluate_exploration(name: str, point_count: int, batch_size: int, seed: int) -> list[Row]:
    """Return the error on the initial design, and after a batch of suggested or random points."""
    function = FUNCTIONS[name]
    X = sample_latin_hypercube(function, point_count, seed)
    X_test = _sample_uniform(function, TEST_POINT_COUNT)
    y_test = function(X_test)
    models = {"start": _fit_auto(X, function(X), seed)}
    batches = {
        "suggested": models["start"].suggest(batch_size, "explore", function.bounds, seed),
        "random": _sample_uniform(function, batch_size, seed),
    }
    for label, batch in batches.items():
        extended_design = pd.concat([X, batch])
        models[label] = _fit_auto(extended_design, function(extended_design), seed)
    return [
        {"model": label, "error": compute_rmse(y_test, model.predict(X_test)) / y_test.std()}
        for label, model in models.items()
    ]


def evaluate_search(name: str, point_count: int, batch_sizes: list[int], seed: int) -> list[Row]:
    """Return the lowest output after the batches, as chosen by ``goal="min"`` and by the GP."""
    function = FUNCTIONS[name]
    rows = []
    for model in ("auto", "gp"):
        X = sample_latin_hypercube(function, point_count, seed)
        for batch_size in batch_sizes:
            y = function(X)
            if model == "auto":
                batch = _fit_auto(X, y, seed).suggest(batch_size, "min", function.bounds, seed)
            else:
                points = function.to_unit_cube(X)
                points = suggest_by_expected_improvement(points, y, batch_size, seed)
                batch = function.from_unit_cube(points)
            X = pd.concat([X, batch])
        rows.append({"model": model, "lowest": function(X).min()})
    return rows
