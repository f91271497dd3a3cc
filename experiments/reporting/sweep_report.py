"""The table and the plots of a sweep: its jobs' scores against the keys that were swept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bttkm.plotting.style import GREY, create_figure, format_label, save_figure
from bttkm.text import write_csv

from ..runner.job_records import JobRecord
from ..runner.messages import summarize_failure

PRINTED_STD_COUNT = 2  # the printed table has the standard deviation of this many scores


def write_summary(records: Sequence[JobRecord], output_directory: Path) -> str:
    """Write ``summary.csv`` and the plots of the jobs' ``records``, and return the table."""
    swept_values = _tabulate_swept_values(records)
    keys = list(swept_values)
    scores = pd.DataFrame([record.scores for record in records], index=swept_values.index)
    score_names = [name for name in scores if not name.endswith("_sd") and name not in keys]
    score_columns = [name + suffix for name in score_names for suffix in ("", "_sd")]
    summary = pd.concat([swept_values, scores.reindex(columns=score_columns)], axis=1)
    summary.insert(0, "job", [record.number for record in records])
    summary["failure"] = [record.failure for record in records]
    write_csv(summary, output_directory / "summary.csv")

    # Each job's first score is plotted. A sweep over datasets can have RMSE and error rate.
    first_scores = (next(iter(record.scores)) for record in records if record.scores)
    plotted_scores = list(dict.fromkeys(first_scores))
    if plotted_scores:
        figure = draw_scores(summary, keys or ["job"], plotted_scores)
        save_figure(figure, output_directory / "summary")
    if len(keys) == 2:
        save_figure(draw_heat_map(summary, keys, plotted_scores), output_directory / "heat_map")

    hidden_columns = [f"{name}_sd" for name in score_names[PRINTED_STD_COUNT:]]
    printed = summary.drop(columns=["failure", *hidden_columns])
    if summary["failure"].notna().any():
        printed["failure"] = summary["failure"].map(summarize_failure, na_action="ignore")
    return printed.to_string(index=False, na_rep="", float_format="{:.4g}".format)


def _tabulate_swept_values(records: Sequence[JobRecord]) -> pd.DataFrame:
    """Return a row for each job, with the overrides that differ between jobs."""
    rows = []
    for record in records:
        overrides = (override.lstrip("+~").partition("=") for override in record.overrides)
        rows.append({key: value.strip("'\"") for key, _, value in overrides})
    table = pd.DataFrame(rows)
    if len(records) > 1:
        table = table.loc[:, table.nunique() > 1]
    for key in table:
        numbers = pd.to_numeric(table[key], errors="coerce")
        if numbers.notna().all():
            table[key] = numbers
    return table


def draw_scores(summary: pd.DataFrame, keys: list[str], scores: list[str]) -> Figure:
    """Draw a panel for each score and key: every job as a dot, and a line through the medians."""
    figure, panels = create_figure(len(scores), len(keys), squeeze=False, sharey="row")
    for score, row in zip(scores, panels, strict=True):
        row[0].set_ylabel(format_label(score))
        for key, panel in zip(keys, row, strict=True):
            _draw_score_panel(panel, summary.dropna(subset=score), key, score)
    panels[0, 0].legend()
    return figure


def _draw_score_panel(axes: Any, jobs: pd.DataFrame, key: str, score: str) -> None:
    is_numeric = jobs[key].dtype.kind in "if"
    x = jobs[key] if is_numeric else jobs[key].map(lambda value: format_label(value, 24))
    style = {"fmt": "o", "color": GREY, "alpha": 0.6, "elinewidth": 0.8, "capsize": 2}
    axes.errorbar(x, jobs[score], jobs[f"{score}_sd"], label="a job, ± its sd", **style)
    medians = jobs[score].groupby(x, sort=is_numeric).median()
    axes.plot(medians.index, medians, "_-", markersize=12, label="median")
    if is_numeric and x.min() > 0 and x.max() >= 10 * x.min():
        axes.set_xscale("log")
    if is_numeric and len(medians) <= 8:
        axes.set_xticks(medians.index, [f"{value:g}" for value in medians.index])
        axes.minorticks_off()
    axes.set_xlabel(format_label(key))


def draw_heat_map(summary: pd.DataFrame, keys: list[str], scores: list[str]) -> Figure:
    """Draw a cell for each pair of values of the two ``keys``, in a panel for each score.

    A cell has the score's mean and standard deviation, or the cause of its job's failure.
    """
    if not scores:  # every job failed
        summary = summary.assign(score=np.nan, score_sd=np.nan)
        scores = ["score"]
    cells = summary.groupby(keys, dropna=False)
    failures = cells["failure"].first().unstack()
    row_count, column_count = failures.shape
    figure_size = (len(scores) * (2.2 + 0.8 * column_count), 1.2 + 0.55 * row_count)
    figure, panels = create_figure(1, len(scores), squeeze=False, figsize=figure_size)
    for score, axes in zip(scores, panels[0], strict=True):
        means = cells[score].mean().unstack()
        stds = cells[f"{score}_sd"].mean().unstack()
        image = axes.imshow(means, cmap="Blues", aspect="auto", origin="lower")
        for (row, column), mean in np.ndenumerate(means):
            failure = failures.iat[row, column]
            colour = "black"
            if pd.notna(failure):
                text = summarize_failure(failure)
            elif np.isnan(mean):
                text = "n/a"
            else:
                text = f"{mean:.3g}\n± {stds.iat[row, column]:.2g}"
                colour = "white" if image.norm(mean) > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
        for axis, values in ((axes.yaxis, means.index), (axes.xaxis, means.columns)):
            axis.set_ticks(range(len(values)), [format_label(value, 14) for value in values])
            axis.set_label_text(format_label(values.name))
        axes.grid(False)
        if means.notna().any(axis=None):
            figure.colorbar(image, label=score)
    return figure
