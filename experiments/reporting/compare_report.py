"""The tables and the plot of ``experiment=compare``."""

from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from .split_report import (
    BOLD_NOTE,
    ERROR,
    ERROR_TITLE,
    describe_splits,
    draw_calibration,
    get_model_label,
    make_model_cells,
    make_score_cell,
)
from .tables import Number, Row, write_table


def write_report(results: pd.DataFrame, models: list[str], output_directory: Path) -> str:
    """Write the tables of ``models`` side by side and the calibration plot, and return the text."""
    draw_calibration(results, output_directory / "calibration")
    score_text = write_table(
        _make_rows(results, models, {ERROR: ERROR_TITLE, "nll": "NLL"}),
        output_directory / "scores",
        f"{describe_splits(results)} {BOLD_NOTE} n/a: not run, or a model with no predictive "
        f"distribution.{_describe_error_ratios(results, models)}",
    )
    cost_titles = {"coverage95": "95 % coverage", "fit_seconds": "Seconds per fit"}
    cost_text = write_table(
        _make_rows(results, models, cost_titles),
        output_directory / "coverage_and_time",
        "The fraction of test targets inside the 95 % interval, and the fit time on one thread.",
    )
    return f"{score_text}\n\n{cost_text}"


def _make_rows(results: pd.DataFrame, models: list[str], titles: dict[str, str]) -> list[Row]:
    """Return a row for each dataset, with a group of columns for each score in ``titles``."""
    rows = []
    for dataset in results["dataset"].unique():
        row: Row = {("", "Dataset"): dataset}
        for score, title in titles.items():
            row |= make_model_cells(results, dataset, models, score, title)
        rows.append(row)
    return rows


def _describe_error_ratios(results: pd.DataFrame, models: list[str]) -> str:
    """Return sentences on the first model's error over each other's, where both have one."""
    model, *peers = models
    text = ""
    for peer in peers:
        ratios = []
        for dataset in results["dataset"].unique():
            error = make_score_cell(results, dataset, model, ERROR)
            peer_error = make_score_cell(results, dataset, peer, ERROR)
            if isinstance(error, Number) and isinstance(peer_error, Number) and peer_error.value:
                ratios.append(error.value / peer_error.value)
        if ratios:
            text += (
                f" Error of {get_model_label(model)} over {get_model_label(peer)} on {len(ratios)}"
                f" dataset(s): geometric mean {gmean(ratios):.3f}, largest {max(ratios):.3f}."
            )
    return text
