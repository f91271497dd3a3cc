"""How fast the package is. Everything runs in this process, one thing at a time, and uncached."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

import bttkm
from bttkm.data.benchmarks import BENCHMARKS
from bttkm.errors import InputError

from ..baselines.peers.adapter import find_peer_environment
from ..reporting.speed_report import PART_CAPTIONS, draw_scaling, write_part_table
from ..runner.config import CommonSettings, Results, require_minimum, require_one_of
from . import speed_sweeps, speed_tasks
from .speed_tasks import Record

SCORE_COLUMNS = ["seconds", "speedup", "peak_mb"]
COLUMNS = [
    *("part", "case", "N", "D", "R", "M", *SCORE_COLUMNS),
    *("textbook_seconds", "test_error", "failure"),
]


@dataclass
class Settings(CommonSettings):
    """The keys of ``conf/experiment/speed.yaml``."""

    parts: list[str] = require_one_of(*PART_CAPTIONS)
    budget: float = require_minimum(0)
    datasets: list[str] = require_one_of(*BENCHMARKS)
    n_train: int = require_minimum(2)
    n_inputs: int = require_minimum(1)
    R_max: int = require_minimum(1)
    M_max: int = require_minimum(2)
    rows: list[int] = require_minimum(2)
    dims: list[int] = require_minimum(1)
    dims_rows: int = require_minimum(2)
    ranks: list[int] = require_minimum(1)
    features: list[int] = require_minimum(2)
    task_rows: list[int] = require_minimum(20)
    largest_rows: int | None = require_minimum(20)
    gp_rows: list[int] = require_minimum(20)
    auto_rows: int = require_minimum(20)
    levels: list[int] = require_minimum(2)
    level_rows: int = require_minimum(20)


def run_experiment(settings: Settings) -> Results:
    """Return a row for each measured case of each of ``settings.parts``."""
    if settings.cache or settings.dask:
        raise InputError("experiment=speed times this process, so it takes neither cache nor dask")
    if len(set(settings.gp_rows)) < 2:
        raise InputError("gp_rows needs at least two sizes to extrapolate from")
    measure_by_part = {
        "textbook": _measure_textbook,
        "scaling": _measure_scaling,
        "tasks": _measure_tasks,
        "gp": _measure_gp,
        "auto": _measure_auto,
    }
    records = [
        {"part": part, **record}
        for part in dict.fromkeys(settings.parts)
        for record in tqdm(measure_by_part[part](settings), part, leave=False, unit=" cases")
    ]
    return Results(pd.DataFrame(records, columns=COLUMNS))


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write a table for each part, and the figure of the scaling."""
    if "scaling" in settings.parts:
        draw_scaling(results[results["part"] == "scaling"], output_directory / "scaling")
    return "\n\n".join(
        write_part_table(part, records, output_directory / part)
        for part, records in results.groupby("part", sort=False)
    )


def _measure_textbook(settings: Settings) -> Iterator[Record]:
    for dataset in settings.datasets:
        record = speed_sweeps.time_against_textbook(dataset, settings.seed, settings.budget)
        yield {"case": dataset, **record}


def _measure_scaling(settings: Settings) -> Iterator[Record]:
    """Time one sweep as each of N, D, R and M varies, with the other three fixed."""
    base_sizes = {
        "N": settings.n_train,
        "D": settings.n_inputs,
        "R": settings.R_max,
        "M": settings.M_max,
    }
    axes = {"N": settings.rows, "D": settings.dims, "R": settings.ranks, "M": settings.features}
    for axis, values in axes.items():
        for value in sorted(set(values)):
            sizes = base_sizes | {axis: value}
            if axis == "D":
                sizes["N"] = settings.dims_rows
            record = speed_sweeps.time_at_size(**sizes, seed=settings.seed, budget=settings.budget)
            yield {"case": axis, **record}


def _measure_tasks(settings: Settings) -> Iterator[Record]:
    seed = settings.seed
    options: dict[str, Any] = {"n_jobs": settings.n_jobs, "random_state": seed}
    for row_count in settings.task_rows:
        yield from speed_tasks.measure_common_calls(
            row_count, seed, settings.n_jobs, settings.budget
        )
    for model in (bttkm.AutoBTTKMRegressor(**options), bttkm.AutoBTTKMClassifier(**options)):
        yield speed_tasks.measure_default_fit(model, min(settings.task_rows), seed)
    if settings.largest_rows:
        network = bttkm.BTTKMRegressor(**options)
        yield speed_tasks.measure_largest_fit(network, settings.largest_rows, seed)
    yield from speed_tasks.measure_help_calls(settings.budget)


def _measure_gp(settings: Settings) -> Iterator[Record]:
    row_counts = sorted(set(settings.gp_rows))
    return speed_tasks.compare_with_gp(
        row_counts, settings.auto_rows, settings.seed, settings.n_jobs
    )


def _measure_auto(settings: Settings) -> Iterator[Record]:
    if settings.largest_rows:
        find_peer_environment()  # so that a missing one is reported before the other fits
    for level_count in settings.levels:
        yield speed_tasks.measure_level_count(level_count, settings.level_rows, settings.seed)
    if settings.largest_rows:
        yield from speed_tasks.compare_with_catboost(
            settings.largest_rows, settings.seed, settings.n_jobs, settings.budget
        )
