"""``model=auto`` beside CatBoost, NGBoost and a GP, on the same splits."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bttkm.errors import InputError

from ..reporting import compare_report
from ..runner import splits
from ..runner.config import Results, declare_input_path, require_one_of
from ..runner.datasets import find_table_files, read_target_last
from ..runner.grid import GridSettings, score_grid
from ..runner.models import TASKS

SCORE_COLUMNS = splits.SCORE_COLUMNS


@dataclass
class Settings(GridSettings):
    """The keys of ``conf/experiment/compare.yaml``."""

    tables: list[str] = declare_input_path()
    task: str | None = require_one_of(*TASKS)


def run_experiment(settings: Settings) -> Results:
    """Return a row of scores for each dataset or file, model and split."""
    if settings.task and not settings.tables:
        raise InputError("task is that of the files in tables, and there are none")
    paths = find_table_files(settings.tables)
    user_tables = {name: read_target_last(path, settings.task) for name, path in paths.items()}
    return score_grid(settings, user_tables)


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the tables of scores and of coverage and time, and the calibration figure."""
    models = list(dict.fromkeys(settings.models))
    return compare_report.write_report(results, models, output_directory)
