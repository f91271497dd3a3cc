"""Tick formatting that the panels of a figure share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator, NullLocator

from bttkm.text import format_number
from bttkm.typing import Array

LOG_MARGIN = 1.3  # the factor by which a logarithmic axis extends beyond the data
# matplotlib fails on a tick outside the years 1 to 9999.
DATE_AXIS_RANGE = date2num(np.array(["0002", "9000"], "datetime64[D]"))


def format_linear_ticks(axis: Axis, is_integer: bool = False) -> None:
    """Use a few round ticks, and write large ones as 1,200,000 instead of with an offset of 1e6."""
    lower, upper = axis.get_view_interval()
    is_large = 1e4 <= max(-lower, upper) < 1e10 and upper - lower > 10
    bin_count = 5 if is_large else 6
    locator = MaxNLocator(bin_count, steps=[1, 2, 5, 10], integer=is_integer, min_n_ticks=3)
    axis.set_major_locator(locator)
    if is_large:
        axis.set_major_formatter("{x:,.0f}")


def format_date_ticks(ax: Axes) -> None:
    """Label the x axis with a few concise dates, and limit it to `DATE_AXIS_RANGE`."""
    ax.set_xlim(*np.clip(ax.get_xlim(), *DATE_AXIS_RANGE))
    locator = AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def set_category_ticks(ax: Axes, labels: list[str]) -> None:
    """Put ``labels`` at x = 0, 1, ..., rotated if they would overlap."""
    would_overlap = len(labels) * (max(map(len, labels)) + 1) > 45
    rotation: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(labels)), labels, **(rotation if would_overlap else {}))


def set_log_scales(ax: Axes, targets: Array, plotted_values: Array) -> None:
    """Give both axes one logarithmic scale that spans ``plotted_values``.

    If ``targets`` has zeros, the scale has a short linear part that includes 0.
    """
    minimum, maximum = np.quantile(plotted_values[plotted_values > 0], [0.005, 1])
    has_zeros = not targets.all()
    scale: dict[str, Any]
    if has_zeros:
        if targets.any():
            minimum = np.quantile(targets[targets > 0], 0.05)
        minimum = 10 ** np.floor(np.log10(minimum))
        scale = {"value": "symlog", "linthresh": minimum, "linscale": 0.5}
        limits = (-0.3 * minimum, maximum * LOG_MARGIN)
    else:
        minimum = min(minimum, targets.min())
        scale = {"value": "log"}
        limits = (minimum / LOG_MARGIN, maximum * LOG_MARGIN)
    ax.set_xscale(**scale)
    ax.set_yscale(**scale)

    mantissas = [1, 2, 5] if maximum < 100 * minimum else [1]
    exponents = np.arange(np.floor(np.log10(minimum)), np.log10(maximum) + 1)
    ticks = np.outer(10**exponents, mantissas).ravel()
    ticks = ticks[(minimum / LOG_MARGIN <= ticks) & (ticks <= limits[1])]
    ticks = np.append([0] if has_zeros else [], ticks[:: 1 + len(ticks) // 7])
    would_overlap = len(ticks) * len(format_number(ticks.max(initial=0))) > 36
    x_ticks = ticks[::2] if would_overlap else ticks
    for axis, axis_ticks in ((ax.xaxis, x_ticks), (ax.yaxis, ticks)):
        axis.set_ticks(axis_ticks, list(map(format_number, axis_ticks)))
        axis.set_minor_locator(NullLocator())
    ax.set(xlim=limits, ylim=limits)
