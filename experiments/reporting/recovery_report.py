"""Figure 3-1, and the table of how often the true ranks and features were recovered."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from bttkm.plotting.style import COLOURS, create_figure, save_figure

from .tables import Number, Row, write_table

METHOD_LABELS = {"plain_": "Plain updates", "": "Gauge step"}  # by the prefix of their columns


def write_recovery_table(results: pd.DataFrame, noise_std: float, stem: Path) -> str:
    """Write the counts of exact recoveries, with a row for each training size and method."""
    rows = []
    for row_count, trials in results.groupby("n_train"):
        for prefix, label in METHOD_LABELS.items():
            row: Row = {
                ("", "N"): Number(row_count, format_spec="d"),
                ("", "Method"): label,
                ("", "Trials"): Number(len(trials), format_spec="d"),
            }
            exact_masks = {
                "Ranks": trials[prefix + "found_ranks"] == trials["true_ranks"],
                "Features": trials[prefix + "found_features"] == trials["true_features"],
                "Both": trials[prefix + "recovered"],
            }
            for title, is_exact in exact_masks.items():
                row["Exact", title] = Number(int(is_exact.sum()), format_spec="d")
            row["", "Median test RMSE"] = Number(trials[prefix + "rmse"].median())
            rows.append(row)
    caption = (
        "Trials in which the ranks and features of a random tensor train were found exactly. Both "
        "methods have the same starts and pruning rules; the gauge step comes with the fixed-point "
        f"update of the feature precisions. The noise alone gives an RMSE of {noise_std:.3g}."
    )
    return write_table(rows, stem, caption)


def draw_precisions(trial: pd.Series, stem: Path) -> None:
    """Draw each core's grid of λ × δ before pruning, by method, and outline the true sizes."""
    true_left_ranks = [1, *json.loads(trial["true_ranks"])]
    true_features = json.loads(trial["true_features"])
    grids_by_method = {}
    for prefix, label in METHOD_LABELS.items():
        precisions = json.loads(trial[prefix + "unpruned_precisions"])
        grids_by_method[label] = [_compute_log_grid(*pair) for pair in precisions]
    core_count = len(true_features)
    figure_size = (0.7 + 2.1 * core_count, 5.3)
    figure, panels = create_figure(len(grids_by_method), core_count, figsize=figure_size)
    maxima = [grid.max() for grids in grids_by_method.values() for grid in grids]
    colour_scale = Normalize(0.0, max(1.0, *maxima))
    for row, (label, grids) in zip(panels, grids_by_method.items(), strict=True):
        for index, (axes, grid) in enumerate(zip(row, grids, strict=True)):
            image = _draw_grid(axes, grid, colour_scale, index + 1)
            axes.set_title(f"{label}, core {index + 1}", fontsize=9)
            outline = Rectangle(
                (-0.5, -0.5),
                width=len(true_features[index]),
                height=true_left_ranks[index],
                fill=False,
                color=COLOURS[1],
                linewidth=2.2,
            )
            axes.add_patch(outline).set(clip_on=False, zorder=3)
    colour_label = r"$\log_{10}\,\lambda\,\delta$ above the core's smallest; light is switched off"
    figure.colorbar(image, ax=panels, shrink=0.8, label=colour_label)
    outline_label = f"true ranks and features (N = {trial['n_train']})"
    figure.legend([outline], [outline_label], loc="outside lower center")
    save_figure(figure, stem)


def _compute_log_grid(rank_precisions: list[float], feature_precisions: list[float]) -> np.ndarray:
    """Return log10(λ δ) above its minimum. A bond's components have no order, so λ is sorted."""
    grid = np.log10(np.outer(np.sort(rank_precisions), feature_precisions))
    return grid - grid.min()


def _draw_grid(axes: Any, grid: np.ndarray, colour_scale: Normalize, core_number: int) -> Any:
    """Draw ``grid``, of shape (components, features), with its values, and return the image."""
    image = axes.imshow(grid, cmap="Blues_r", norm=colour_scale)
    for (row, column), value in np.ndenumerate(grid):
        colour = "white" if colour_scale(value) < 0.45 else "black"
        axes.text(column, row, f"{value:.1f}", ha="center", va="center", fontsize=7, color=colour)
    for axis, count in zip((axes.yaxis, axes.xaxis), grid.shape, strict=True):
        axis.set_ticks(range(count), range(1, count + 1))
    axes.set_xlabel(rf"feature ($\delta_{{{core_number}}}$)")
    axes.set_ylabel(rf"component ($\lambda_{{{core_number}}}$)" if len(grid) > 1 else "")
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color="#BBBBBB")
    return image
