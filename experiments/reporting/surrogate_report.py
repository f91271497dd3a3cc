"""The tables and the figure of the surrogate experiment."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bttkm.plotting.style import create_figure, save_figure
from bttkm.text import format_count

from .tables import Row, make_number_cell, write_table

MODEL_LABELS = {"auto": "auto", "gp": "GP", "chaos": "Sparse chaos"}
TIE_TOLERANCE = 1e-6  # relative: two searches that end this close have found the same minimum


def write_report(results: pd.DataFrame, output_directory: Path) -> str:
    """Write a table for each study in ``results``, and return the tables as text."""
    writers = {
        "accuracy": _write_accuracy_table,
        "indices": _write_index_table,
        "explore": _write_exploration_table,
        "search": _write_search_table,
    }
    return "\n\n".join(
        writers[study](study_results, output_directory / study)
        for study, study_results in results.groupby("study", sort=False)
    )


def _average_errors(results: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Return the geometric mean error over the designs, by function, ``keys`` and model."""
    return results.pivot_table("error", ["function", *keys], "model", gmean, sort=False)


def _make_error_rows(
    results: pd.DataFrame, labels: dict[str, str], numerator: str, denominator: str
) -> list[Row]:
    """Return each function's errors and the ratio of two models', then their geometric means."""
    percentages = 100 * _average_errors(results)
    percentages.loc["geometric mean"] = gmean(percentages)
    ratio_heading = ("", f"{labels[numerator]} over {labels[denominator]}")
    rows = []
    for name, errors in percentages.iterrows():
        row: Row = {("", "Function"): name}
        for model, label in labels.items():
            row["RMSE, %", label] = make_number_cell(errors[model], ".3g")
        row[ratio_heading] = make_number_cell(errors[numerator] / errors[denominator], ".2f")
        rows.append(row)
    return rows


def _write_accuracy_table(results: pd.DataFrame, stem: Path) -> str:
    _draw_errors(100 * _average_errors(results, "runs"), stem)
    largest_designs = results[results["runs"] == results["runs"].max()]
    rows = _make_error_rows(largest_designs, MODEL_LABELS, "auto", "gp")
    coverage = largest_designs.pivot_table("coverage", "function", "model")
    for row in rows[:-1]:
        for model in ("auto", "gp"):
            model_coverage = coverage.loc[row["", "Function"], model]
            row["Coverage", MODEL_LABELS[model]] = make_number_cell(model_coverage, ".3f")
    designs = format_count(largest_designs["seed"].nunique(), "design")
    caption = (
        f"From {largest_designs['runs'].max()} noise-free runs: the RMSE over the output's "
        f"standard deviation, and the coverage of 95 % intervals, over {designs}."
    )
    return write_table(rows, stem, caption)


def _draw_errors(errors: pd.DataFrame, stem: Path) -> None:
    """Draw each model's error against the number of runs, in a panel for each function."""
    names = errors.index.unique("function")
    row_count = math.ceil(len(names) / 3)
    figure, axes = create_figure(row_count, 3, figsize=(9.0, 0.6 + 2.2 * row_count), squeeze=False)
    for axis in axes.flat[len(names) :]:
        axis.set_visible(False)
    for axis, name in zip(axes.flat, names, strict=False):
        curves = errors.loc[name].sort_index()
        lines = axis.loglog(curves.index, curves[list(MODEL_LABELS)], "o-")
        axis.set_title(name.replace("_", " "))
        axis.set_xticks(curves.index, curves.index)
        axis.set_xticks([], minor=True)
    figure.supxlabel("runs", fontsize=9)
    figure.supylabel("RMSE, % of the output's deviation", fontsize=9)
    figure.legend(lines, MODEL_LABELS.values(), loc="outside upper center", ncols=len(MODEL_LABELS))
    save_figure(figure, stem)


def _write_index_table(results: pd.DataFrame, stem: Path) -> str:
    rows: list[Row] = [
        {
            ("", "Function"): name,
            ("", "Noise"): make_number_cell(noise, ".0%"),
            ("Largest error", "Median"): make_number_cell(trials["error"].median(), ".4f"),
            ("Largest error", "Worst"): make_number_cell(trials["error"].max(), ".4f"),
            ("Intervals", "Coverage"): make_number_cell(trials["coverage"].mean(), ".3f"),
            ("Intervals", "Widest"): make_number_cell(trials["width"].median(), ".4f"),
        }
        for (name, noise), trials in results.groupby(["function", "noise"], sort=False)
    ]
    caption = (
        f"First-order and total Sobol indices from {results['runs'].max()} runs, over "
        f"{results['seed'].nunique()} designs. The noise is a fraction of the output's standard "
        "deviation. The last column is the median width of each design's widest 95 % interval."
    )
    return write_table(rows, stem, caption)


def _write_exploration_table(results: pd.DataFrame, stem: Path) -> str:
    stages = {stage: stage for stage in ("start", "suggested", "random")}
    rows = _make_error_rows(results, stages, "suggested", "random")
    caption = (
        f"The error from {results['runs'].max()} runs, and after one more batch of suggested or of "
        f"random runs, as geometric means over {results['seed'].nunique()} seeds."
    )
    return write_table(rows, stem, caption)


def _write_search_table(results: pd.DataFrame, stem: Path) -> str:
    lowest = results.pivot_table("lowest", ["function", "seed"], "model", sort=False)
    lowest["is_as_low"] = lowest["auto"] <= lowest["gp"] + TIE_TOLERANCE * np.abs(lowest["gp"])
    rows: list[Row] = [
        {
            ("", "Function"): name,
            **{
                ("Lowest", MODEL_LABELS[model]): make_number_cell(trials[model].median(), ".5g")
                for model in ("auto", "gp")
            },
            ("", "auto at least as low"): f"{trials['is_as_low'].sum()} of {len(trials)}",
        }
        for name, trials in lowest.groupby("function", sort=False)
    ]
    caption = (
        f"The lowest output after {results['runs'].max()} starting runs and then batches by "
        "expected improvement, as the median over the seeds."
    )
    return write_table(rows, stem, caption)
