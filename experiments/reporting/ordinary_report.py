"""The tables and the plot of ``experiment=ordinary``. Ratios are to CatBoost's scores."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bttkm.plotting.style import COLOURS, GREY, create_figure, format_label, save_figure

from ..runner.messages import summarize_failure
from ..runner.ordinary_tables import CLASS_TYPES
from .split_report import get_model_label
from .tables import BLANK, Row, make_number_cell, write_table

LOG_LOSS_OFFSET = 0.01  # keeps the ratio of two log losses near zero from dominating a mean
MAX_ACCEPTED_RATIO = 1.05


class Comparison(NamedTuple):
    """A score that is reported as a ratio, and the model whose score is the denominator."""

    score: str
    title: str
    definition: str
    reference_model: str


COMPARISONS = (
    Comparison("loss", "Loss", f"RMSE, or log loss plus {LOG_LOSS_OFFSET}", "catboost"),
    Comparison("pinball", "Pinball loss", "at five quantiles", "catboost_quantiles"),
    Comparison("cpu_seconds", "CPU time", "the fit's on one thread", "catboost"),
)


def write_report(results: pd.DataFrame, output_directory: Path) -> str:
    """Write ``by_role``, ``by_kind``, ``by_table`` and ``ratios``, and return the first as text."""
    results = results.assign(role=results.get("role", "other"))
    comparisons = [_resolve_reference(results, comparison) for comparison in COMPARISONS]
    comparisons = [comparison for comparison in comparisons if _is_comparable(results, comparison)]
    results = _add_ratios(results, comparisons)
    if comparisons:
        _draw_ratios(results, comparisons, output_directory / "ratios")

    caption = "One split of each table."
    for comparison in comparisons:
        reference_label = get_model_label(comparison.reference_model)
        caption += (
            f" {comparison.title} is {comparison.definition}, over that of {reference_label}."
        )
    table_rows = _make_table_rows(results[results["model"] == results["model"].iloc[0]])
    write_table(table_rows, output_directory / "by_table", f"{caption} The first model's scores.")
    caption += (
        " A mean of ratios is geometric, over the tables that finished. The tails are the mean "
        "fractions of targets under the 5 % and over the 95 % quantile; a target on a predicted "
        "point mass counts in proportion. Total is the largest error of a predicted total."
    )
    write_table(
        _make_summary_rows(results, ["role", "kind"]), output_directory / "by_kind", caption
    )
    return write_table(_make_summary_rows(results, ["role"]), output_directory / "by_role", caption)


def _resolve_reference(results: pd.DataFrame, comparison: Comparison) -> Comparison:
    """If the reference model is not in ``results``, use the first model that has the score."""
    models = results.dropna(subset=comparison.score)["model"].tolist()
    if models and comparison.reference_model not in results["model"].tolist():
        return comparison._replace(reference_model=models[0])
    return comparison


def _is_comparable(results: pd.DataFrame, comparison: Comparison) -> bool:
    """Return whether the reference model and at least one other model have the score."""
    models = set(results.dropna(subset=comparison.score)["model"])
    return comparison.reference_model in models and len(models) > 1


def _add_ratios(results: pd.DataFrame, comparisons: list[Comparison]) -> pd.DataFrame:
    """Add the column ``SCORE_ratio`` for each score, and ``released_ratio`` for the loss.

    The ratios of a score that is not among ``comparisons`` are NaN.
    """
    is_log_loss = results["kind"].isin(CLASS_TYPES)
    results = results.assign(loss=results["loss"].mask(is_log_loss, lambda x: x + LOG_LOSS_OFFSET))

    def compute_ratios(score: str, reference_model: str) -> pd.Series:
        reference = results[results["model"] == reference_model].set_index("table")[score]
        return results[score] / results["table"].map(reference[reference > 0])

    for comparison in COMPARISONS:
        results[f"{comparison.score}_ratio"] = np.nan
    for score, _, _, reference_model in comparisons:
        results[f"{score}_ratio"] = compute_ratios(score, reference_model)
    results["released_ratio"] = compute_ratios("loss", "released")
    return results


def _make_summary_rows(results: pd.DataFrame, keys: list[str]) -> list[Row]:
    """Return a row for each model and value of ``keys``, and for "all" values of the last key."""
    if keys[-1] == "kind" or results[keys[-1]].nunique() > 1:
        results = pd.concat([results.assign(**{keys[-1]: "all"}), results])
    rows = []
    for key_values, group in results.groupby(keys, sort=False):
        for model, fits in group.groupby("model", sort=False):
            row: Row = {("", key.capitalize()): key_values[i] for i, key in enumerate(keys)}
            row["", "Model"] = get_model_label(model)
            rows.append(row | _summarize_fits(fits))
    return _drop_blank_columns(rows)


def _summarize_fits(fits: pd.DataFrame) -> Row:
    """Return the cells that summarise one model's ``fits``, which have a row for each table."""
    loss_ratios = fits["loss_ratio"].dropna()
    worse_count = (loss_ratios > MAX_ACCEPTED_RATIO).sum() if len(loss_ratios) else np.nan
    statistics = {
        ("Loss", "Mean"): (_compute_geometric_mean(loss_ratios), ".3f"),
        ("Loss", "Median"): (loss_ratios.median(), ".3f"),
        ("Loss", "Worst"): (loss_ratios.max(), ".2f"),
        ("Loss", f"Above {MAX_ACCEPTED_RATIO}"): (worse_count, "d"),
        ("Loss", "Over released"): (_compute_geometric_mean(fits["released_ratio"]), ".3f"),
        ("Pinball loss", "Mean"): (_compute_geometric_mean(fits["pinball_ratio"]), ".3f"),
        ("Pinball loss", "Worst"): (fits["pinball_ratio"].max(), ".2f"),
        ("CPU time", "Mean"): (_compute_geometric_mean(fits["cpu_seconds_ratio"]), ".2f"),
        ("CPU time", "Worst"): (fits["cpu_seconds_ratio"].max(), ".2f"),
        ("CPU time", "Seconds"): (fits["cpu_seconds"].sum(min_count=1), ",.1f"),
        ("Tails", "Lower"): (fits["lower_tail"].mean(), ".1%"),
        ("Tails", "Upper"): (fits["upper_tail"].mean(), ".1%"),
        ("", "Total"): ((fits["total"] - 1).abs().max(), ".1%"),
        ("File (MB)", "Median"): (fits["file_mb"].dropna().median(), ".2f"),
        ("File (MB)", "Largest"): (fits["file_mb"].max(), ".2f"),
    }
    row: Row = {("", "Tables"): f"{fits['failure'].isna().sum()}/{len(fits)}"}
    for heading, (value, format_spec) in statistics.items():
        row[heading] = make_number_cell(value, format_spec)
    return row


def _compute_geometric_mean(ratios: pd.Series) -> float:
    return gmean(ratios.dropna()) if ratios.notna().any() else np.nan


def _make_table_rows(fits: pd.DataFrame) -> list[Row]:
    """Return a row for each of one model's ``fits``."""
    rows: list[Row] = [
        {
            ("", "Table"): fit["table"],
            ("", "Role"): fit["role"],
            ("", "Kind"): fit["kind"],
            ("Ratio", "Loss"): (
                make_number_cell(fit["loss_ratio"], ".2f")
                if pd.isna(fit["failure"])
                else summarize_failure(fit["failure"])
            ),
            ("Ratio", "Over released"): make_number_cell(fit["released_ratio"], ".2f"),
            ("Ratio", "Pinball"): make_number_cell(fit["pinball_ratio"], ".2f"),
            ("Ratio", "CPU"): make_number_cell(fit["cpu_seconds_ratio"], ".2f"),
            ("Tails", "Lower"): make_number_cell(fit["lower_tail"], ".1%"),
            ("Tails", "Upper"): make_number_cell(fit["upper_tail"], ".1%"),
            ("", "Total"): make_number_cell(fit["total"], ".2f"),
            ("", "Seconds"): make_number_cell(fit["cpu_seconds"], ".1f"),
            ("", "MB"): make_number_cell(fit["file_mb"], ".2f"),
        }
        for fit in fits.to_dict("records")
    ]
    return _drop_blank_columns(rows)


def _drop_blank_columns(rows: list[Row]) -> list[Row]:
    headings = [heading for heading in rows[0] if any(row[heading] != BLANK for row in rows)]
    return [{heading: row[heading] for heading in headings} for row in rows]


def _draw_ratios(results: pd.DataFrame, comparisons: list[Comparison], stem: Path) -> None:
    """Draw a dot for each table and model, by role and target type, in a panel for each score."""
    categories = results["kind"]
    if results["role"].nunique() > 1:
        categories = results["role"] + ": " + results["kind"]
    category_names = sorted(categories.unique())
    positions = categories.map(category_names.index).astype(float)
    models = list(results["model"].unique())
    figure_size = (2.4 * (1 + len(comparisons)), 1.6 + 0.55 * len(category_names))
    figure, _ = create_figure(1, len(comparisons), figsize=figure_size, sharey=True)
    panels = figure.axes
    for axes, (score, title, _, reference_model) in zip(panels, comparisons, strict=True):
        axes.axvline(1, color=GREY, linewidth=0.8)
        for index, model in enumerate(models):
            is_drawn = (results["model"] == model) & (model != reference_model)
            offset = 0.7 * ((index + 0.5) / len(models) - 0.5)
            axes.plot(
                results.loc[is_drawn, f"{score}_ratio"],
                positions[is_drawn] + offset,
                "o",
                label=format_label(get_model_label(model)),
                color=COLOURS[index % len(COLOURS)],
                alpha=0.7,
                markersize=3.5,
            )
        axes.set_xscale("log", base=10 if score == "cpu_seconds" else 2)
        lower_limit, upper_limit = axes.get_xlim()
        if upper_limit < 5 * lower_limit:
            axes.set_xscale("linear")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel(f"{title} over {format_label(get_model_label(reference_model))}")
    panels[0].set_yticks(range(len(category_names)), map(format_label, category_names))
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2 + len(panels)
    )
    save_figure(figure, stem)
