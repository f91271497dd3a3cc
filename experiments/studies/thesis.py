"""The thesis's section 3-3: Tables 3-1 to 3-3, Figure 3-3, and ours beside the printed scores."""

from pathlib import Path

import pandas as pd

from ..reporting import thesis_report
from ..reporting.tables import read_table
from ..runner import splits
from ..runner.config import Results
from ..runner.grid import GridSettings, score_grid

SCORE_COLUMNS = splits.SCORE_COLUMNS
Settings = GridSettings


def run_experiment(settings: Settings) -> Results:
    """Return a row of scores for each dataset, model and split."""
    return score_grid(settings, {})


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the thesis's tables and Figure 3-3."""
    hyperparameters = read_table(output_directory / "settings.csv")
    return thesis_report.write_report(results, hyperparameters, output_directory)
