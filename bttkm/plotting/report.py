"""The layout of the one-page report figure."""

import math
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bttkm.evaluation import Backtest, ClassificationEvaluation, Evaluation
from bttkm.plotting.axes import format_linear_ticks
from bttkm.plotting.backtest import draw_backtest
from bttkm.plotting.diagnostics import (
    draw_confusion_matrix,
    draw_interval_calibration,
    draw_lift,
    draw_outliers,
    draw_predictions,
    draw_reliability,
    is_count_or_cost,
)
from bttkm.plotting.effects import draw_effects, draw_importances
from bttkm.plotting.style import GREY, create_figure, format_label
from bttkm.plotting.surface import draw_surface
from bttkm.text import format_count

COLUMN_COUNT = 3
MAX_LOWER_PANELS = 6  # the lift chart, the effects and the interaction
MAX_IMPORTANCE_BARS = 10
CAPTION = (
    "An effect is how the prediction moves with one input, averaged over the others, with its "
    "95% band. It shows association, not cause. The scales differ."
)


@matplotlib.rc_context()
def create_report_figure(
    evaluation: Evaluation,
    X: pd.DataFrame,
    y: pd.Series,
    split_name: str = "Out-of-fold",
    backtest: Backtest | None = None,
) -> Figure:
    """Return the report of ``evaluation``, whose rows the title calls ``split_name``.

    ``X`` holds the inputs under the schema's names, and ``y`` is the named target.
    """
    interaction = evaluation.strongest_interaction
    interaction_count = 0 if interaction is None else 1
    lift_count = 1 if is_count_or_cost(evaluation) else 0
    ranked_names = evaluation.ranked_names or list(evaluation.importances.index)
    names = [name for name in ranked_names if X[name].nunique() > 1] or ranked_names[:1]
    names = names[: MAX_LOWER_PANELS - interaction_count - lift_count]
    panel_count = lift_count + len(names) + interaction_count
    first_lower_row = 1 if backtest is None else 2
    row_count = first_lower_row + math.ceil(panel_count / COLUMN_COUNT)
    figure, axes = create_figure(
        row_count,
        COLUMN_COUNT,
        figsize=(11.7, 1.4 + 2.3 * row_count),
        height_ratios=[1.3] + [1.0] * (row_count - 1),
    )
    figure.set_layout_engine("constrained", h_pad=0.1, w_pad=0.1)
    figure.suptitle(_format_title(evaluation, y, split_name), fontsize=12)
    figure.supxlabel(CAPTION, fontsize=8, color=GREY)

    target_label = format_label(y.name, 30)
    outlier_indices = evaluation.outlier_indices
    if isinstance(evaluation, ClassificationEvaluation):
        classes = evaluation.model.classes_
        quantity = (
            f"log-odds of {format_label(classes[1], 12)}" if len(classes) == 2 else "log-odds"
        )
        draw_confusion_matrix(axes[0, 0], evaluation)
        draw_reliability(axes[0, 1], evaluation)
    else:
        quantity = target_label
        draw_predictions(axes[0, 0], evaluation, target_label)
        if len(outlier_indices):
            means = evaluation.model.predict(X.iloc[outlier_indices])
            draw_outliers(axes[0, 0], y.to_numpy()[outlier_indices], means)
        draw_interval_calibration(axes[0, 1], evaluation)
    draw_importances(axes[0, 2], evaluation.importances[:MAX_IMPORTANCE_BARS])
    if backtest is not None:
        draw_backtest(_merge_panels(figure, list(axes[1])), backtest, target_label, outlier_indices)

    panels = list(axes[first_lower_row:].flat)
    if panel_count == 1:
        panels = [_merge_panels(figure, panels)]
    if lift_count:
        draw_lift(panels[0], evaluation, target_label)
    effect_panels = panels[lift_count : lift_count + len(names)]
    draw_effects(effect_panels, evaluation.model, X[names], y)
    for panel in effect_panels:
        if panel is effect_panels[0] or panel.get_subplotspec().is_first_col():
            panel.set_ylabel(f"change in {quantity}")
    if interaction is not None:
        panel = panels[panel_count - 1]
        inputs = (interaction["input_a"], interaction["input_b"])
        colorbar_axes = draw_surface(panel, evaluation.model, *inputs, interaction.get("label"))
        format_linear_ticks(colorbar_axes.yaxis)
        panel.set_title(f"Strongest interaction ({interaction['index']:.1%})")
    for panel in panels[panel_count:]:
        panel.remove()
    return figure


def _merge_panels(figure: Figure, panels: list[Any]) -> Axes:
    """Replace ``panels``, one row of the grid of ``figure``, with one panel of the full width."""
    row_index = panels[0].get_subplotspec().rowspan.start
    grid = panels[0].get_gridspec()
    for panel in panels:
        panel.remove()
    return figure.add_subplot(grid[row_index, :])


def _format_title(evaluation: Evaluation, y: pd.Series, split_name: str) -> str:
    """Return two lines: the size of the table, and the error beside the baseline's."""
    inputs = format_count(len(evaluation.importances), "input")
    rows = format_count(len(y), "row")
    if len(evaluation.outlier_indices):
        rows += f" ({format_count(len(evaluation.outlier_indices), 'outlier')} left out)"
    errors = evaluation.format_errors()
    baseline = format_label(evaluation.baseline_name, 20)
    title = (
        f"{format_label(y.name, 50)}, from {inputs} and {rows}\n"
        f"{split_name} {evaluation.error_name} {errors.model}, against {errors.baseline} for the "
        f"baseline ({baseline})"
    )
    return title if evaluation.is_better_than_baseline() else f"{title}: not significantly better"
