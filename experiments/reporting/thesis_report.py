"""Tables 3-1 to 3-3, Figure 3-3, and our scores beside the printed ones."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from bttkm.plotting.style import COLOURS, GREY, create_figure, format_label, save_figure

from . import printed
from .split_report import (
    BOLD_NOTE,
    ERROR,
    ERROR_TITLE,
    describe_convergence,
    describe_splits,
    get_model_label,
    make_model_cells,
    make_score_cell,
)
from .tables import BLANK, Cell, Number, Row, make_number_cell, write_table

NETWORK_MODELS = ("bttkm", "btn")
_MARKERS: dict[str, dict] = {"bttkm": {"marker": "o"}, "btn": {"marker": "s", "mfc": "white"}}
_CROSSOVER_STYLE = {"color": "black", "linestyle": ":", "linewidth": 0.9}
_DATASET_LABELS = {"energy_thesis": "Energy-9", "energy": "Energy-8"}
_SETTINGS_CAPTION = (
    "The settings of BTTKM and BTN-Kernels that differ between datasets (the thesis's Table 3-1)."
)
_MODELS_NOTE = (
    "BTN-Kernels has its published second moment for regression, and BTN (exact) the exact one; "
    "the classifier has the exact one. SP-BTN has no public code: one column is rebuilt from its "
    "description, and the other is quoted from the thesis, which took it from other splits. "
    "Energy-9 is the thesis's task, with the heating load among its nine inputs; Energy-8 is the "
    "standard one."
)
_COST_CAPTION = (
    "Size and time (the thesis's Table 3-3): parameters left after pruning, and seconds per fit on "
    "one thread, beside the printed figures. The printed seconds are from another machine and "
    "other code, and the thesis gives them for ten repetitions, except on Adult. The sizes differ "
    "because pruning depends on the initialisation, which is near the identity here and random "
    "there."
)
_COMPARISON_CAPTION = (
    "Our mean scores beside those printed in the thesis's Table 3-2. The thesis's scripts divide "
    "BTTKM's squared test error by the number of training rows; Rescaled undoes that, a factor of "
    "3. The printed NLLs of BTTKM and BTN-Kernels come from other formulas than the predictive "
    "density, and cannot be compared with ours."
)


def write_report(
    results: pd.DataFrame, hyperparameters: pd.DataFrame, output_directory: Path
) -> str:
    """Write the four tables and Figure 3-3, and return the tables as text.

    ``hyperparameters`` has a row for each dataset and model of the run.
    """
    datasets = hyperparameters["dataset"].unique()
    models = list(hyperparameters["model"].unique())
    settings_rows = [_make_settings_row(dataset, hyperparameters) for dataset in datasets]
    score_rows = [_make_score_row(dataset, models, results) for dataset in datasets]
    cost_rows = [
        _make_cost_row(dataset, model, results)
        for dataset in datasets
        for model in NETWORK_MODELS
        if model in models
    ]
    comparison_rows = [
        _make_comparison_row(dataset, model, results)
        for dataset in datasets
        for model in reversed(models)
        if model in printed.ERRORS
    ]
    score_caption = (
        f"Test scores (the thesis's Table 3-2). {describe_splits(results)} {BOLD_NOTE} "
        f"{_MODELS_NOTE}{describe_convergence(results)}"
    )
    texts = []
    for name, rows, caption in (
        ("table_3_1", settings_rows, _SETTINGS_CAPTION),
        ("table_3_2", score_rows, score_caption),
        ("table_3_3", cost_rows, _COST_CAPTION),
        ("ours_and_printed", comparison_rows, _COMPARISON_CAPTION),
    ):
        if rows := list(filter(_has_result, rows)):
            texts.append(write_table(rows, output_directory / name, caption))
    _draw_time_against_size(results, output_directory / "figure_3_3")
    return "\n\n".join(texts)


def _has_result(row: Row) -> bool:
    return any(cell != BLANK for (group, _), cell in row.items() if group)


def _get_dataset_label(dataset: str) -> str:
    return _DATASET_LABELS.get(dataset, dataset.capitalize())


def _make_quoted_cell(
    figures: printed.QuotedFigures, model: str, dataset: str, factor: float = 1
) -> Cell:
    """Return the printed mean and standard deviation times ``factor``, or `BLANK`."""
    if dataset not in figures.get(model, {}):
        return BLANK
    mean, std = figures[model][dataset]
    return Number(round(factor * mean, 4), None if std is None else round(factor * std, 4))


def _drop_std(cell: Cell) -> Cell:
    return Number(cell.value) if isinstance(cell, Number) else cell


def _make_settings_row(dataset: str, hyperparameters: pd.DataFrame) -> Row:
    row: Row = {("", "Dataset"): _get_dataset_label(dataset)}
    for pair in hyperparameters.to_dict("records"):
        if pair["dataset"] == dataset and pair["model"] in NETWORK_MODELS:
            row["", "M_max"] = make_number_cell(pair["M_max"], "g")
            for key in ("R_max", "a0", "c0"):
                row[get_model_label(pair["model"]), key] = make_number_cell(pair[key], "g")
    return row


def _make_score_row(dataset: str, models: list[str], results: pd.DataFrame) -> Row:
    row: Row = {("", "Dataset"): _get_dataset_label(dataset)}
    quoted_heading = (ERROR_TITLE, "SP-BTN (quoted)")
    for heading, cell in make_model_cells(results, dataset, models, ERROR, ERROR_TITLE).items():
        row[heading] = cell
        if heading[1] == get_model_label("spbtn"):
            row[quoted_heading] = BLANK  # reserves the column beside the rebuilt model's
    row[quoted_heading] = _make_quoted_cell(printed.ERRORS, "spbtn", dataset)
    probabilistic_models = [model for model in models if model != "tkrr"]
    return row | make_model_cells(results, dataset, probabilistic_models, "nll", "NLL")


def _make_cost_row(dataset: str, model: str, results: pd.DataFrame) -> Row:
    parameter_count, seconds = printed.COSTS[model].get(dataset, (np.nan, None))
    return {
        ("", "Dataset"): _get_dataset_label(dataset),
        ("", "Model"): get_model_label(model),
        ("Parameters", "Ours"): make_score_cell(results, dataset, model, "n_params"),
        ("Parameters", "Printed"): make_number_cell(parameter_count, ",.0f"),
        ("Seconds", "Ours"): make_score_cell(results, dataset, model, "fit_seconds"),
        ("Seconds", "Printed"): make_number_cell(seconds or np.nan, ",g"),
        ("Ours", "Error"): _drop_std(make_score_cell(results, dataset, model, ERROR)),
        ("Ours", "NLL"): _drop_std(make_score_cell(results, dataset, model, "nll")),
    }


def _make_comparison_row(dataset: str, model: str, results: pd.DataFrame) -> Row:
    rescaled_error: Cell = BLANK
    if model == "bttkm" and dataset in printed.REGRESSIONS:
        rescaled_error = _make_quoted_cell(
            printed.ERRORS, model, dataset, printed.BTTKM_RMSE_FACTOR
        )
    row: Row = {
        ("", "Dataset"): _get_dataset_label(dataset),
        ("", "Model"): get_model_label(model),
        (ERROR_TITLE, "Ours"): make_score_cell(results, dataset, model, ERROR),
        (ERROR_TITLE, "Printed"): _make_quoted_cell(printed.ERRORS, model, dataset),
        (ERROR_TITLE, "Rescaled"): rescaled_error,
        ("NLL", "Ours"): make_score_cell(results, dataset, model, "nll"),
        ("NLL", "Printed"): _make_quoted_cell(printed.NLLS, model, dataset),
    }
    return {heading: _drop_std(cell) for heading, cell in row.items()}


def _draw_time_against_size(results: pd.DataFrame, stem: Path) -> None:
    """Draw Figure 3-3, measured and as printed. A line joins the two models on one dataset."""
    figure, panels = create_figure(1, 2, figsize=(8.4, 3.6), sharex=True)
    fits = results[results["model"].isin(NETWORK_MODELS) & results["failure"].isna()]
    measured_costs = fits.groupby(["model", "dataset"])[["n_params", "fit_seconds"]].mean()
    printed_costs = pd.DataFrame(
        {
            (model, dataset): cost
            for model in NETWORK_MODELS
            for dataset, cost in printed.COSTS[model].items()
        }
    ).T
    datasets = dict.fromkeys([*printed.COSTS["btn"], *fits["dataset"]])
    colours = dict(zip(datasets, cycle(COLOURS)))
    costs_by_title = {"Ours": measured_costs, "As printed": printed_costs}
    for axes, (title, costs) in zip(panels, costs_by_title.items(), strict=True):
        for dataset, pair in costs.groupby(level=1):
            axes.plot(*pair.to_numpy().T, color=colours[dataset], linewidth=1)
        for (model, dataset), point in costs.iterrows():
            axes.plot(*point, color=colours[dataset], markersize=5, **_MARKERS[model])
        axes.axvline(printed.CROSSOVER_SIZE, **_CROSSOVER_STYLE)
        axes.set(xscale="log", yscale="log", title=title, xlabel="parameters after pruning")
        axes.margins(0.06, 0.06)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axes.minorticks_off()
    panels[0].set_ylabel("seconds per fit")
    panels[1].set_ylabel("seconds, on another machine")

    legend_styles: dict[str, dict] = {}
    for model in NETWORK_MODELS:
        legend_styles[get_model_label(model)] = {"color": GREY, "linestyle": "", **_MARKERS[model]}
    for dataset, colour in colours.items():
        legend_styles[format_label(_get_dataset_label(dataset), 20)] = {"color": colour}
    legend_styles["the thesis's\ntipping point"] = _CROSSOVER_STYLE
    handles = [Line2D([], [], label=label, **style) for label, style in legend_styles.items()]
    figure.legend(handles=handles, loc="outside right center")
    save_figure(figure, stem)
