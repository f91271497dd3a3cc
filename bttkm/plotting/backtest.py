"""The panel that shows a forecast of the latest rows beside the earlier ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.ticker import PercentFormatter

from bttkm.evaluation import Backtest, ClassificationEvaluation, WeightedTargets
from bttkm.plotting.axes import format_date_ticks, format_linear_ticks
from bttkm.plotting.style import COLOURS, GREY, format_label
from bttkm.text import format_count
from bttkm.typing import Array

MAX_FORECAST_POINTS = 400
MAX_BIN_COUNT = 40  # of the later rows
MIN_BIN_ROWS = 5
MIN_CLASS_BIN_ROWS = 20
BLUE, ORANGE = COLOURS[:2]


def draw_backtest(ax: Axes, backtest: Backtest, target_label: str, outlier_indices: Array) -> None:
    """Plot the target over time, the forecast of the later rows, and the times of the outliers.

    A single series shows each row and its 95% interval. Any other table shows means in time bins.
    """
    evaluation = backtest.evaluation
    is_date = backtest.times.dtype.kind == "M"
    times = _convert_times(backtest.times)
    earlier_times = times[backtest.is_earlier]
    later_times = times[backtest.is_later]
    is_single_series = len(np.unique(later_times)) == len(later_times) <= MAX_FORECAST_POINTS
    bin_times = earlier_times, later_times
    if is_date and np.ptp(later_times) > MAX_BIN_COUNT:
        bin_times = _round_to_weeks(earlier_times, later_times)
    if isinstance(evaluation, ClassificationEvaluation):
        _draw_class_frequencies(ax, evaluation, *bin_times)
    elif is_single_series:
        _draw_series(ax, evaluation, earlier_times, later_times)
        ax.set_ylabel(target_label)
    else:
        _draw_target_means(ax, evaluation, *bin_times)
        ax.set_ylabel(f"mean {target_label}")
    ax.axvline(earlier_times.max(), color=GREY, linestyle="--", linewidth=0.8)
    if len(outlier_indices):
        ax.plot(
            times[outlier_indices],
            np.full(len(outlier_indices), 0.04),
            "x",
            color=ORANGE,
            transform=ax.get_xaxis_transform(),
            label="left out",
        )
    lower, upper = ax.get_ylim()
    ax.set_ylim(lower, upper + 0.15 * (upper - lower))  # for the legend
    ax.margins(x=0.01)
    if is_date:
        format_date_ticks(ax)
    else:
        format_linear_ticks(ax.xaxis)
    errors = evaluation.format_errors()
    ax.set_title(
        f"Backtest on the last {format_count(len(later_times), 'row')}: {evaluation.error_name} "
        f"{errors.model}, against {errors.baseline} for the baseline"
    )
    ax.set_xlabel("row" if backtest.time_name is None else format_label(backtest.time_name, 30))
    ax.legend(loc="upper left", ncols=4, frameon=True, edgecolor="none")


def _convert_times(times: pd.Series) -> Array:
    """Return ``times`` as floats: matplotlib's date numbers in local time, or plain numbers."""
    if times.dtype.kind == "M":
        return date2num(times.dt.tz_localize(None).to_numpy())
    return (times.dt.total_seconds() if times.dtype.kind == "m" else times).to_numpy(float)


def _round_to_weeks(earlier_days: Array, later_days: Array) -> tuple[Array, Array]:
    """Return the middle of each day's week, where a week starts at the first of ``later_days``.

    Bins of a few days would alias a weekly pattern into a slower wave that the data do not have.
    """
    start = later_days.min()
    earlier_weeks, later_weeks = ((days - start) // 7 for days in (earlier_days, later_days))
    return start + 7 * earlier_weeks + 3, start + 7 * later_weeks + 3


def _draw_series(ax: Axes, evaluation: Any, earlier_times: Array, later_times: Array) -> None:
    times = np.concatenate([earlier_times, later_times])
    y = np.concatenate([evaluation.baseline_targets.y, evaluation.targets.y])
    order = np.argsort(times)
    ax.plot(times[order], y[order], color="black", linewidth=0.7, label="actual")
    order = np.argsort(later_times)
    lower, upper = evaluation.predictions.interval(0.95)
    x = later_times[order]
    ax.plot(x, evaluation.predictions.mean()[order], color=BLUE, linewidth=1.1, label="predicted")
    ax.fill_between(
        x, lower[order], upper[order], color=BLUE, alpha=0.2, linewidth=0, label="95% interval"
    )
    format_linear_ticks(ax.yaxis)


def _draw_target_means(ax: Axes, evaluation: Any, earlier_times: Array, later_times: Array) -> None:
    bin_size = max(MIN_BIN_ROWS, len(later_times) // MAX_BIN_COUNT)
    earlier = _average_in_bins(earlier_times, evaluation.baseline_targets, bin_size)
    later = _average_in_bins(later_times, evaluation.targets, bin_size)
    predictions = evaluation.targets._replace(y=evaluation.predictions.mean())
    _draw_means(ax, earlier, later, _average_in_bins(later_times, predictions, bin_size))
    format_linear_ticks(ax.yaxis)


def _draw_class_frequencies(
    ax: Axes, evaluation: ClassificationEvaluation, earlier_times: Array, later_times: Array
) -> None:
    """Plot the frequency of the second of two classes, or else of the most frequent class."""
    classes = evaluation.model.classes_
    index = 1 if len(classes) == 2 else evaluation.class_frequencies.argmax()
    bin_size = max(MIN_CLASS_BIN_ROWS, len(later_times) // MAX_BIN_COUNT)

    def average_indicator(times: Array, targets: WeightedTargets) -> pd.DataFrame:
        return _average_in_bins(times, targets._replace(y=targets.y == classes[index]), bin_size)

    probabilities = evaluation.targets._replace(y=evaluation.predictions[:, index])
    _draw_means(
        ax,
        average_indicator(earlier_times, evaluation.baseline_targets),
        average_indicator(later_times, evaluation.targets),
        _average_in_bins(later_times, probabilities, bin_size),
    )
    ax.set_ylabel(f"frequency of {format_label(classes[index], 20)}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _average_in_bins(times: Array, targets: WeightedTargets, bin_size: int) -> pd.DataFrame:
    """Return the weighted mean ``time`` and ``y`` of about ``bin_size`` consecutive rows.

    Rows with equal times share a bin.
    """
    bin_count = max(len(times) // bin_size, 1)
    bins = np.searchsorted(np.sort(times), times) * bin_count // len(times)
    terms = pd.DataFrame({"time": times, "y": targets.y, "weight": 1.0})
    sums = terms.mul(targets.weights, axis=0).groupby(bins).sum()
    return sums.div(sums["weight"], axis=0)


def _draw_means(
    ax: Axes, earlier: pd.DataFrame, later: pd.DataFrame, predicted: pd.DataFrame
) -> None:
    actual = pd.concat([earlier, later])
    ax.plot(actual["time"], actual["y"], ".-", color="black", linewidth=0.7, label="actual")
    ax.plot(predicted["time"], predicted["y"], ".-", color=BLUE, label="predicted")
