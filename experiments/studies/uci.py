"""One model on one dataset, over random splits."""

from pathlib import Path

import pandas as pd

from ..reporting import split_report
from ..reporting.tables import read_table
from ..runner import splits
from ..runner.config import Results
from ..runner.grid import make_entry, report_unused_keys

SCORE_COLUMNS = splits.SCORE_COLUMNS
Settings = splits.PairSettings


def run_experiment(settings: Settings) -> Results:
    """Return a row of scores for each split."""
    entries = [make_entry(settings)]
    report_unused_keys(settings, entries)
    return splits.score_entries(entries, settings)


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the table of scores, and the figures of the calibration and of the fits."""
    split_report.draw_calibration(results, output_directory / "calibration")
    if (output_directory / "bounds.csv").exists():
        elbos = read_table(output_directory / "bounds.csv")
        split_report.draw_fits(results, elbos, output_directory / "fits")
    return split_report.write_pair_table(results, output_directory / "scores")
