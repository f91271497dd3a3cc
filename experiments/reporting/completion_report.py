"""The table and the figure of the tensor completion experiment."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps

from bttkm.plotting.style import COLOURS, create_figure, format_label, save_figure
from bttkm.typing import Array

from .tables import Number, Row, make_number_cell, write_table

METHOD_LABELS = {"bayesian_als": "Bayesian ALS", "cp": "Masked CP", "tucker": "Masked Tucker"}


def write_score_table(results: pd.DataFrame, hidden_fraction: float, stem: Path) -> str:
    """Write one row per tensor and method, with the lowest RMSE in bold; return the text."""
    min_rmses = results.groupby("tensor_index")["rmse"].transform("min")
    rows: list[Row] = [
        {
            ("", "Tensor"): result.dataset,
            ("", "Shape"): result.shape,
            ("", "Method"): METHOD_LABELS[result.model],
            ("", "Ranks"): str(result.ranks),
            ("", "RMSE"): Number(result.rmse, format_spec=".4g", is_bold=result.rmse == min_rmse),
            ("", "95 % coverage"): make_number_cell(result.coverage95),
            ("", "CPU seconds"): Number(result.cpu_seconds, format_spec=".1f"),
        }
        for result, min_rmse in zip(results.itertuples(), min_rmses, strict=True)
    ]
    caption = (
        f"Scores on the {100 * hidden_fraction:g} % of the entries that were hidden at random. "
        "The intervals include the noise. Each time is on one thread, and includes the choice of "
        "the ranks."
    )
    return write_table(rows, stem, caption)


def plot_slices(results: pd.DataFrame, slices: Mapping[str, Array], stem: Path) -> None:
    """Plot a row per tensor: one slice, its observed entries, each completion, and the std."""
    tensor_groups = results.groupby("tensor_index")
    has_std = "0 std" in slices
    column_count = results["model"].nunique() + (3 if has_std else 2)
    figure_size = (0.8 + 1.7 * column_count, 0.1 + 2.05 * len(tensor_groups))
    figure, grid = create_figure(
        len(tensor_groups), column_count, figsize=figure_size, squeeze=False
    )
    colormap = colormaps["gray"].with_extremes(bad=COLOURS[5])
    for row, (index, group) in zip(grid, tensor_groups, strict=True):
        titles = {"original": "Original", "observed": "Observed\n(blue is missing)"}
        for result in group.itertuples():
            titles[result.model] = f"{METHOD_LABELS[result.model]}\nRMSE {result.rmse:.4g}"
        original = np.ma.masked_invalid(slices[f"{index} original"])
        limits = (original.min(), original.max()) if original.count() else None
        for axes, (name, title) in zip(row, titles.items(), strict=False):
            axes.imshow(slices[f"{index} {name}"], cmap=colormap, clim=limits, aspect="auto")
            axes.set_title(title, fontsize=8)
        if has_std:
            std_image = row[-1].imshow(slices[f"{index} std"], vmin=0, aspect="auto")
            row[-1].set_title(f"{METHOD_LABELS['bayesian_als']}\nstandard deviation", fontsize=8)
            figure.colorbar(std_image, ax=row[-1])
        row[0].set_ylabel(format_label(group["dataset"].iloc[0], 24))
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    save_figure(figure, stem)
