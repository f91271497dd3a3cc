"""The table and the figure of ``experiment=posterior``."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import LogLocator

from bttkm.plotting.style import COLOURS, GREY, create_figure, format_label, save_figure

from ..runner.splits import CALIBRATION_LEVELS
from .split_report import (
    BOLD_NOTE,
    ERROR,
    ERROR_TITLE,
    describe_splits,
    make_model_cells,
    make_score_cell,
)
from .tables import BLANK, Number, Row, write_table

METHODS = {"variational": "Variational", "gibbs": "Gibbs"}  # by the value of ``inference``
STD_FILE = "latent_stds.csv"
# The title and format of each column that shows only a mean.
_MEAN_COLUMNS = {
    "coverage95": ("95 % coverage", ".3f"),
    "std_ratio": ("SD ratio", ".2f"),
    "r_hat": ("R-hat", ".2f"),
    "effective_sample_size": ("ESS", ".0f"),
    "cpu_seconds": ("CPU seconds", ".1f"),
}


def write_comparison(results: pd.DataFrame, chain_count: int, draw_count: int, stem: Path) -> str:
    """Write the table with one row for each dataset and method, and return its text."""
    error_title = ERROR_TITLE if results["error_rate"].notna().any() else "RMSE"
    rows = []
    for dataset in results["dataset"].unique():
        dataset_rows: list[Row] = [
            {("", "Dataset"): dataset, ("", "Inference"): label} for label in METHODS.values()
        ]
        for score, title in ((ERROR, error_title), ("nll", "NLL")):
            cells = make_model_cells(results, dataset, list(METHODS), score, title)
            for row, cell in zip(dataset_rows, cells.values(), strict=True):
                row["", title] = cell
        for row, method in zip(dataset_rows, METHODS, strict=True):
            for score, (title, format_spec) in _MEAN_COLUMNS.items():
                cell = make_score_cell(results, dataset, method, score)
                if isinstance(cell, Number):
                    row["", title] = Number(cell.value, format_spec=format_spec)
                else:
                    row["", title] = BLANK
        rows += dataset_rows
    caption = (
        f"{describe_splits(results)} {BOLD_NOTE} The SD ratio is the posterior standard deviation "
        f"of f over the sampled one, at the median test row. Gibbs sampling runs {chain_count} "
        f"chain(s) of {draw_count} draws on one thread, and its time includes the variational fit "
        "that it starts from. R-hat and the effective sample size (ESS) are those that f reaches "
        "at 90 % of the training rows."
    )
    return write_table(rows, stem, caption)


def draw_comparison(results: pd.DataFrame, latent_stds: pd.DataFrame, stem: Path) -> None:
    """Draw, for each dataset, the two methods' posterior stds of f and their calibration."""
    datasets = list(latent_stds["dataset"].unique())
    if not datasets:
        return
    figure, grid = create_figure(
        2, len(datasets), squeeze=False, sharey="row", figsize=(1.4 + 2.0 * len(datasets), 4.8)
    )
    for dataset, (std_axes, calibration_axes) in zip(datasets, grid.T, strict=True):
        _draw_stds(std_axes, latent_stds[latent_stds["dataset"] == dataset])
        _draw_calibration(calibration_axes, results[results["dataset"] == dataset])
        std_axes.set_title(format_label(dataset, 24))
    grid[0, 0].set_ylabel("SD of f: variational / Gibbs")
    grid[1, 0].set_ylabel("observed − nominal")
    figure.legend(*grid[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    save_figure(figure, stem)


def _draw_stds(axes: Any, latent_stds: pd.DataFrame) -> None:
    """Draw the ratio of the two stds against the sampled one, with a point for each test row."""
    ratios = latent_stds["variational"] / latent_stds["gibbs"]
    axes.scatter(latent_stds["gibbs"], ratios, s=4, color=GREY, alpha=0.4, linewidths=0)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="Gibbs SD of f / target SD")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1.0, 3.0)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def _draw_calibration(axes: Any, results: pd.DataFrame) -> None:
    """Draw each method's observed minus nominal coverage, averaged over the splits."""
    levels = list(CALIBRATION_LEVELS.values())
    axes.axhline(0, color="black", linewidth=0.8)
    for (method, label), colour in zip(METHODS.items(), COLOURS, strict=False):
        coverage = results.loc[results["model"] == method, list(CALIBRATION_LEVELS)].mean()
        axes.plot(levels, coverage - levels, "o-", color=colour, label=label, markersize=3)
    axes.set(xlim=(0, 1.03), xlabel="nominal coverage")
