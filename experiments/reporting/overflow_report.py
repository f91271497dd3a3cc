"""Figure 3-2, and the table of failures."""

from pathlib import Path
from typing import Any

import pandas as pd

from bttkm.plotting.style import COLOURS, GREY, create_figure, save_figure

from .tables import Number, Row, write_table

MODEL_LABELS = {"btn": "BTN-Kernels", "bttkm": "BTTKM", "bttkm_stable": "BTTKM, centred prior"}
THESIS_MAX_INPUTS = 150  # the range that panel (a) shows
_COLOURS = dict(zip(("bttkm", "btn", "bttkm_stable"), COLOURS, strict=False))
_MARKERS = {"btn": "s", "bttkm": "o", "bttkm_stable": "^"}
# The largest decimal exponent of each floating-point type, and the style of its line.
_FLOAT_RANGES = {"float32": (38, ":"), "float64": (308, "-.")}
_CAPTION = (
    "Failed fits in double precision, by the covariance that the cores start with. An overflow (o) "
    "is a value too large for a double, and an underflow (u) a first Gram too small for one. A "
    "singular Gram (s) cannot be factorised. A collapse (c) is a core that the updates take to a "
    "norm under 1e-30. Error is the median training RMSE over the target's standard deviation: at "
    "1 the model only predicts the mean."
)


def write_failure_table(results: pd.DataFrame, stem: Path) -> str:
    """Write the count of each type of failure, with a row for each number of inputs D."""
    rows = []
    for input_count, trials in results.groupby("D"):
        row: Row = {("", "D"): Number(input_count, format_spec=",d")}
        row["", "Trials"] = Number(trials["trial"].nunique(), format_spec="d")
        is_stable = trials["model"] == "bttkm_stable"
        for (variance, model), fits in trials[~is_stable].groupby(["start_variance", "model"]):
            heading = (f"Start: {_describe_start(variance)}", MODEL_LABELS[model])
            row[heading] = _format_failure_counts(fits)
        if is_stable.any():
            fits = trials[is_stable]
            row["Centred prior", "Failures"] = f"{_format_failure_counts(fits)} of {len(fits)}"
            row["Centred prior", "Error"] = Number(fits["train_error"].median(), format_spec=".2f")
        rows.append(row)
    return write_table(rows, stem, _CAPTION)


def _describe_start(variance: float) -> str:
    return f"covariance {variance:g} I" if variance else "no covariance"


def _format_failure_counts(fits: pd.DataFrame) -> str:
    """Return the counts by the first letter of the outcome, as in "3 c + 2 o"."""
    counts = fits.loc[fits["failed"], "outcome"].str[0].value_counts().sort_index()
    return " + ".join(f"{count} {letter}" for letter, count in counts.items()) or "0"


def draw_failures(results: pd.DataFrame, stem: Path) -> None:
    """Draw the failure rate, the initial magnitude and the error against the number of inputs."""
    figure, panels = create_figure(3, 1, figsize=(8.0, 8.2), height_ratios=(3, 3, 2))
    failure_axes, magnitude_axes, error_axes = panels
    for (model, variance), fits in results.groupby(["model", "start_variance"], sort=False):
        style = _get_line_style(model, variance)
        failure_percentages = 100 * fits.groupby("D")["failed"].mean()
        if failure_percentages.index.min() <= THESIS_MAX_INPUTS:
            failure_percentages = failure_percentages.loc[:THESIS_MAX_INPUTS]
        label = MODEL_LABELS[model]
        if model != "bttkm_stable":
            label += f", {_describe_start(variance)}"
        failure_axes.plot(failure_percentages, label=label, **style)
        magnitude_axes.plot(fits.groupby("D")["log10_magnitude"].median(), markersize=2.5, **style)
        errors = fits[~fits["failed"]].groupby("D")["train_error"].median()
        error_axes.plot(errors, markersize=2.5, **style)
    failure_axes.set(ylabel="failed trials (%)", ylim=(-3, 103))
    magnitude_axes.set(xscale="log", ylabel=r"$\log_{10}$ of the first core's Gram per row")
    error_axes.set(
        xscale="log", ylabel="training RMSE over\nthe target's deviation", ylim=(0, None)
    )
    error_axes.axhline(1, color=GREY, linewidth=0.9, label="predicting the mean")
    _draw_bounds(magnitude_axes, results)
    titles = (
        "(a) Failures",
        "(b) Median magnitude at each model's start",
        "(c) Median error of the fits that did not fail",
    )
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, loc="left")
        axes.set_xlabel("inputs D")
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.legend(loc="center left", bbox_to_anchor=(1.0, 0.5), handlelength=3)
    failure_axes.get_legend().set_title("In all three panels", {"size": 8})
    save_figure(figure, stem)


def _get_line_style(model: str, variance: float) -> dict[str, Any]:
    style: dict[str, Any] = {
        "color": _COLOURS[model],
        "linestyle": "--" if variance else "-",
        "marker": _MARKERS[model],
        "markerfacecolor": "white" if variance else "auto",
    }
    if model == "btn" and not variance:  # the two networks then start alike, and the lines overlap
        style["linewidth"] = 2.8
    return style


def _draw_bounds(axes: Any, results: pd.DataFrame) -> None:
    """Draw the medians of equation 2-48's bounds on the means, and the floating-point ranges."""
    for model, fits in results.dropna(subset="log10_upper").groupby("model"):
        medians = fits.groupby("D")[["log10_lower", "log10_upper"]].median()
        axes.fill_between(
            medians.index,
            medians["log10_lower"],
            medians["log10_upper"],
            label=f"bounds of 2-48, {MODEL_LABELS[model]}",
            facecolor=(_COLOURS[model], 0.08),
            edgecolor=_COLOURS[model],
            linewidth=0.4,
        )
    for dtype, (exponent, linestyle) in _FLOAT_RANGES.items():
        style = {"color": GREY, "linestyle": linestyle, "linewidth": 0.9}
        axes.axhline(exponent, label=rf"range of {dtype}, $10^{{\pm {exponent}}}$", **style)
        axes.axhline(-exponent, **style)
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:,g}".replace("-", "\N{MINUS SIGN}"))
