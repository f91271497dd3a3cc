"""The panels that show each input's importance and its effect curve."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bttkm.plotting.axes import format_date_ticks, format_linear_ticks, set_category_ticks
from bttkm.plotting.style import COLOURS, GREY, format_label

MAX_CLASS_CURVES = 6
MAX_LEVELS = 12
RUG_COUNT = 60


def draw_importances(ax: Axes, importances: pd.Series) -> None:
    """Draw a horizontal bar for each input in ``importances``."""
    positions = range(len(importances))
    bars = ax.barh(positions, importances, color=COLOURS[0], height=0.65)
    ax.bar_label(bars, [f"{importance:.1%}" for importance in importances], padding=2, fontsize=8)
    ax.set_yticks(positions, [format_label(name, 20) for name in importances.index])
    ax.set(title="Most relevant inputs", xlabel="total Sobol index, scaled to sum to 100%")
    ax.set(xlim=(0, 1.18 * importances.max() or 1), ylim=(max(len(importances), 4) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(False, axis="y")


def draw_effects(axes: list[Axes], model: Any, X: pd.DataFrame, y: pd.Series) -> None:
    """Draw the effect curve of each column of ``X`` in the matching one of ``axes``.

    No panel spans less than a fifth of the first, so that a weak effect looks flat.
    """
    for ax, (name, column) in zip(axes, X.items(), strict=True):
        column = column.dropna()
        ax.set_title(f"Effect of {format_label(name, 30)}")
        ax.axhline(0, color=GREY, linewidth=0.6)
        if column.nunique() < 2:
            ax.text(0.5, 0.6, "constant", ha="center", color=GREY, transform=ax.transAxes)
            ax.set_xticks([])
            continue
        is_binary = column.dtype.kind in "biuf" and column.nunique() == 2
        curve = model.effect_curve(name, np.unique(column) if is_binary else None)
        if column.dtype.kind == "M":
            curve = _compute_date_curve(ax, model, name, curve["value"].drop_duplicates())
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
            curve["value"] = curve["value"].dt.total_seconds()
            ax.set_xlabel("seconds")
        curves = _split_by_class(curve, y)
        if is_binary:
            values = list(np.unique(column))
            _draw_level_effects(ax, values, [f"{value:.12g}" for value in values], curves)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            _draw_category_effects(ax, column, curves)
        else:
            _draw_curves(ax, column, curves)
        min_extent = 0.1 * np.ptp(axes[0].get_ylim())
        lower, upper = ax.get_ylim()
        ax.set_ylim(min(lower, -min_extent), max(upper, min_extent))
        format_linear_ticks(ax.yaxis)
        if ax is axes[0] and len(getattr(model, "classes_", [])) > 2:
            ax.legend(ncols=2 if len(curves) > 3 else 1, frameon=True)


def _compute_date_curve(ax: Axes, model: Any, name: str, dates: pd.Series) -> pd.DataFrame:
    """Return an effect curve over the range of ``dates`` without aliasing of short cycles.

    A short range gets a finer grid. A long one gets the mean of the week that ends at each date.
    """
    grid = dates.dt.tz_localize(None).to_numpy()  # local time, as in the table
    span = grid[-1] - grid[0]
    if span < np.timedelta64(len(grid), "D"):
        grid = grid[0] + span * np.linspace(0, 1, 12 * len(grid))
        lags = np.zeros(1, "timedelta64[h]")
    else:
        lags = np.arange(0, 7 * 24, 6).astype("timedelta64[h]")
        ax.set_xlabel("weekly mean")
    curve = model.effect_curve(name, (grid[:, None] - lags).ravel())
    curve["value"] = curve["value"].dt.tz_localize(None)
    aggregations = {key: "first" if key in ("value", "label") else "mean" for key in curve}
    return curve.groupby(curve.index // len(lags)).agg(aggregations)


def _split_by_class(curve: pd.DataFrame, y: pd.Series) -> dict[str, pd.DataFrame]:
    """Return the curves by legend label: one, or one for each of the most frequent classes."""
    if "label" not in curve:
        return {"": curve}
    labels = list(curve["label"].unique())
    if y.nunique() == 2:
        labels = labels[-1:]
    frequent_labels = y.value_counts().reindex(labels).nlargest(MAX_CLASS_CURVES).index
    return {
        format_label(label, 16): curve[curve["label"] == label]
        for label in labels
        if label in frequent_labels
    }


def _draw_curves(ax: Axes, column: pd.Series, curves: dict[str, pd.DataFrame]) -> None:
    """Draw each curve with its band, and a rug at the quantiles of ``column``."""
    for colour, (label, curve) in zip(COLOURS, curves.items(), strict=False):
        x = curve["value"]
        ax.fill_between(x, curve["lower"], curve["upper"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(x, curve["effect"], color=colour, label=label)
    ax.set_xlim(ax.get_xlim())  # the rug must not extend the axis
    rug = np.sort(column.to_numpy())[np.linspace(0, len(column) - 1, RUG_COUNT).astype(int)]
    ax.vlines(rug, 0, 0.03, color=GREY, linewidth=0.5, transform=ax.get_xaxis_transform())
    if column.dtype.kind == "M":
        format_date_ticks(ax)
    else:
        format_linear_ticks(ax.xaxis, is_integer=not (rug % 1).any())


def _draw_category_effects(ax: Axes, column: pd.Series, curves: dict[str, pd.DataFrame]) -> None:
    """Draw the effects of the most frequent levels, sorted by those of the first curve."""
    frequent_levels = column.value_counts().index[:MAX_LEVELS]
    first_curve = next(iter(curves.values()))
    first_curve = first_curve[first_curve["value"].isin(frequent_levels)]
    levels = list(first_curve.sort_values("effect")["value"])
    _draw_level_effects(ax, levels, [format_label(level, 14) for level in levels], curves)
    if len(levels) < column.nunique():
        ax.set_xlabel(f"the {len(levels)} most frequent of {column.nunique():,} labels")


def _draw_level_effects(
    ax: Axes, levels: list[Any], tick_labels: list[str], curves: dict[str, pd.DataFrame]
) -> None:
    """Draw a point and an interval for each of ``levels`` in each curve."""
    for index, (label, curve) in enumerate(curves.items()):
        curve = curve.set_index("value").loc[levels]
        x = np.arange(len(levels)) + 0.6 * (index - (len(curves) - 1) / 2) / len(curves)
        colour = COLOURS[index]
        ax.vlines(x, curve["lower"], curve["upper"], color=colour, alpha=0.4, linewidth=2.5)
        ax.plot(x, curve["effect"], "o", color=colour, label=label)
    set_category_ticks(ax, tick_labels)
    ax.set_xlim(-0.5, len(levels) - 0.5)
