"""Table cells and plots, from the results of `splits.score_entries`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy.stats import ttest_rel

from bttkm.plotting.style import COLOURS, GREY, create_figure, format_label, save_figure

from ..runner.messages import COLLAPSE_CAUSE, summarize_failure
from ..runner.splits import CALIBRATION_LEVELS
from .tables import BLANK, Cell, Number, Row, write_table

ERROR = "error"  # the score that is the RMSE or the error rate, whichever the dataset has
ERROR_TITLE = "RMSE or error rate"
SIGNIFICANCE_LEVEL = 0.05
BOLD_NOTE = (
    "A score is bold if a paired t-test over the splits separates it from every other, at 5 %."
)
# The formats of the scores that are shown without a standard deviation.
_MEAN_FORMATS = {"n_params": ",.0f", "sweeps": ".1f", "fit_seconds": ".2f", "coverage95": ".3f"}
_SCORE_TITLES = {
    "rmse": "RMSE",
    "error_rate": "Error rate",
    "nll": "NLL",
    "coverage95": "95 % coverage",
    "n_params": "Parameters",
    "sweeps": "Sweeps",
    "fit_seconds": "Seconds per fit",
}
_MODEL_LABELS = {
    "bttkm": "BTTKM",
    "btn": "BTN-Kernels",
    "btn_exact": "BTN (exact)",
    "gibbs": "BTTKM (Gibbs)",
    "spbtn": "SP-BTN (rebuilt)",
    "auto": "Auto-BTTKM",
    "released": "Auto-BTTKM (released)",
    "tkrr": "T-KRR",
    "gp": "GP",
    "gp_ard": "GP (ARD)",
    "catboost": "CatBoost",
    "catboost_quantiles": "CatBoost quantiles",
    "lightgbm": "LightGBM",
    "linear": "Linear",
    "ngboost": "NGBoost",
}


def get_model_label(model: str) -> str:
    """Return the name under which ``model`` appears in tables and figures."""
    return _MODEL_LABELS.get(model, model)


def describe_splits(results: pd.DataFrame) -> str:
    """Return the caption's sentences on the number of splits, and on any collapsed fits."""
    sentences = [f"Mean and standard deviation over {results['split'].nunique()} split(s)."]
    for (dataset, model), fits in results.groupby(["dataset", "model"], sort=False):
        collapse_count = sum(COLLAPSE_CAUSE in failure for failure in fits["failure"].dropna())
        if collapse_count:
            sentences.append(
                f"{get_model_label(model)} on {dataset} {COLLAPSE_CAUSE} in {collapse_count} of "
                f"{len(fits)}, so it has no mean."
            )
    return " ".join(sentences)


def describe_convergence(results: pd.DataFrame) -> str:
    """Return a sentence, after a space, on how many fits met ``tol``; or "" if none reports it."""
    counts = [
        f"{get_model_label(model)} {fits['converged'].astype(bool).sum()} of {len(fits)}"
        for model, fits in results.dropna(subset="converged").groupby("model", sort=False)
    ]
    return f" Fits that met their tolerance: {', '.join(counts)}." if counts else ""


def _select_scores(results: pd.DataFrame, dataset: str, model: str, score: str) -> pd.Series:
    """Return ``score`` on each split of one dataset and model."""
    rows = results[(results["dataset"] == dataset) & (results["model"] == model)]
    return rows[["rmse", "error_rate"]].max(axis=1) if score == ERROR else rows[score]


def make_score_cell(results: pd.DataFrame, dataset: str, model: str, score: str) -> Cell:
    """Return the mean of ``score`` over the splits, or the cause if any split failed.

    The mean of the remaining splits would be biased in the model's favour.
    """
    values = _select_scores(results, dataset, model, score)
    failures = results.loc[values.index, "failure"].dropna()
    if len(failures):
        has_no_split = results.loc[values.index, "split"].isna().all()
        return "no data" if has_no_split else summarize_failure("\n".join(failures))
    if values.isna().all():
        return BLANK
    mean = float(values.mean(skipna=False))
    if score in _MEAN_FORMATS:
        return Number(mean, format_spec=_MEAN_FORMATS[score])
    return Number(mean, float(values.std(ddof=0)) if len(values) > 1 else None)


def make_model_cells(
    results: pd.DataFrame, dataset: str, models: Sequence[str], score: str, title: str
) -> Row:
    """Return ``score`` for each of ``models``, with a significantly best error or NLL in bold."""
    cells = {model: make_score_cell(results, dataset, model, score) for model in models}
    numbers = {model: cell for model, cell in cells.items() if isinstance(cell, Number)}
    if score in (ERROR, "nll") and len(numbers) > 1 and results["split"].nunique() > 1:
        ranking = sorted(numbers, key=lambda model: numbers[model].value)
        best, *others = (_select_scores(results, dataset, model, score) for model in ranking)
        p_values = [ttest_rel(best, other).pvalue for other in others]
        numbers[ranking[0]].is_bold = all(p_value < SIGNIFICANCE_LEVEL for p_value in p_values)
    return {(title, get_model_label(model)): cell for model, cell in cells.items()}


def write_pair_table(results: pd.DataFrame, stem: Path) -> str:
    """Write the one-row table of every score of a single dataset and model, and return its text."""
    dataset, model = results.loc[0, ["dataset", "model"]]
    row: Row = {("", "Dataset"): dataset, ("", "Model"): model}
    scores = [score for score in _SCORE_TITLES if results[score].notna().any()]
    if "rmse" not in scores and "error_rate" not in scores:  # every split failed
        row["", ERROR_TITLE] = make_score_cell(results, dataset, model, ERROR)
    for score in scores:
        row["", _SCORE_TITLES[score]] = make_score_cell(results, dataset, model, score)
    caption = f"{describe_splits(results)} Each fit runs on one thread."
    return write_table([row], stem, caption + describe_convergence(results))


def draw_fits(results: pd.DataFrame, elbos: pd.DataFrame, stem: Path) -> None:
    """Draw the ELBO at each sweep and the ranks after pruning, with a line for each split."""
    if elbos.empty:
        return
    figure, (elbo_axes, rank_axes) = create_figure(1, 2)
    _draw_elbos(elbo_axes, elbos)
    _draw_ranks(rank_axes, results["ranks"].dropna())
    for axis in (elbo_axes.xaxis, rank_axes.xaxis, rank_axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    save_figure(figure, stem)


def _draw_elbos(axes: Any, elbos: pd.DataFrame) -> None:
    for _, fit in elbos.groupby("split"):
        axes.plot(fit["sweep"], fit["bound"], ".-", color=COLOURS[0], alpha=0.5, linewidth=1)
    late_elbos = elbos.loc[elbos["sweep"] > 3, "bound"]  # the first sweeps would flatten the rest
    if late_elbos.max() > late_elbos.min():
        margin = 0.08 * (late_elbos.max() - late_elbos.min())
        axes.set_ylim(late_elbos.min() - margin, late_elbos.max() + margin)
    axes.set(xlabel="sweep", ylabel="ELBO (nats)", title="Each split's ELBO")


def _draw_ranks(axes: Any, rank_texts: pd.Series) -> None:
    """Draw the ranks in each JSON text, which is one list or a list for each class."""
    networks: list[list[int]] = []
    for ranks in map(json.loads, rank_texts):
        networks += ranks if isinstance(ranks[0], list) else [ranks]
    max_shift = 0.12 if len(networks) > 1 else 0.0
    shifts = np.linspace(-max_shift, max_shift, len(networks))
    for shift, ranks in zip(shifts, networks, strict=True):
        bonds = np.arange(1, len(ranks) + 1)
        axes.plot(bonds + shift, ranks, "o-", color=COLOURS[1], alpha=0.5, linewidth=0.8)
    axes.set(xlabel="bond", ylabel="rank", title="Each split's learned ranks", ylim=(0, None))


def draw_calibration(results: pd.DataFrame, stem: Path) -> None:
    """Draw each model's observed minus nominal coverage, with a panel for each dataset."""
    pairs = results.groupby(["dataset", "model"], sort=False)
    curves = pairs[list(CALIBRATION_LEVELS)].mean(skipna=False).dropna()
    if curves.empty:
        return
    datasets = list(curves.index.unique("dataset"))
    models = list(curves.index.unique("model"))
    column_count = min(3, len(datasets))
    row_count = math.ceil(len(datasets) / column_count)
    figure, grid = create_figure(row_count, column_count, squeeze=False)
    panels = dict(zip(datasets, grid.flat, strict=False))
    for unused_panel in grid.flat[len(datasets) :]:
        unused_panel.remove()
    for dataset, panel in panels.items():
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.set(xlim=(0, 1), xlabel="nominal coverage", ylabel="observed − nominal")
        panel.set_title(format_label(dataset, 40))
    levels = list(CALIBRATION_LEVELS.values())
    lines = {}
    for (dataset, model), coverage in curves.iterrows():
        colour = COLOURS[models.index(model) % len(COLOURS)]
        (line,) = panels[dataset].plot(levels, coverage - levels, "o-", color=colour)
        lines[format_label(get_model_label(model))] = line
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    save_figure(figure, stem)
