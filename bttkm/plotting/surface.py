"""The heat map of the joint effect of two inputs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from bttkm.estimators.bounds import get_input_index
from bttkm.plotting.effects import MAX_LEVELS
from bttkm.plotting.style import format_label
from bttkm.typing import Array

NUMERIC_TICK_COUNT = 4
MAX_DISCRETE_VALUES = 6  # of a number that gets one cell and one tick for each value


def draw_surface(ax: Axes, model: Any, input_a: Any, input_b: Any, label: Any = None) -> Axes:
    """Draw ``model.effect_surface`` for the class ``label``, and return the colour bar's axes.

    A category shows its `MAX_LEVELS` most frequent levels.
    """
    schema = model.schema_
    input_indices = [get_input_index(schema, input_a), get_input_index(schema, input_b)]
    levels = [_select_grid(model, index) for index in input_indices]
    surface = model.effect_surface(*input_indices, *levels)
    quantity = "prediction"
    if "label" in surface:
        surface = surface[surface["label"] == (model.classes_[-1] if label is None else label)]
        quantity = "log-odds"
    grids = [surface["value_a"].drop_duplicates(), surface["value_b"].drop_duplicates()]
    effects = surface["effect"].to_numpy().reshape(len(grids[0]), -1).T
    image = ax.imshow(effects, "RdBu_r", CenteredNorm(), origin="lower", aspect="auto")
    colorbar_axes = ax.inset_axes((1.02, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=colorbar_axes, label=f"change in {quantity}")
    ax.grid(False)
    for axis, grid, index in zip((ax.xaxis, ax.yaxis), grids, input_indices, strict=True):
        axis.set_ticks(*_select_ticks(grid, schema.column_types[index]))
        axis.set_label_text(format_label(schema.names[index], 30))
    if schema.categorical[input_indices[0]] and len(grids[0]) > NUMERIC_TICK_COUNT:
        ax.tick_params("x", labelrotation=90)
    return colorbar_axes


def _select_ticks(grid: pd.Series, column_type: str) -> tuple[Array, list[str]]:
    """Return the ticks of an axis whose cell i shows ``grid.iloc[i]``, and their labels."""
    indices = np.arange(len(grid))
    if column_type == "category" or (grid.dtype.kind != "M" and len(grid) <= MAX_DISCRETE_VALUES):
        return indices, _format_ticks(grid, column_type)
    if grid.dtype.kind in "mM":
        indices = np.unique(np.linspace(0, len(grid) - 1, NUMERIC_TICK_COUNT).round().astype(int))
        return indices, _format_ticks(grid.iloc[indices], column_type)
    locator = MaxNLocator(NUMERIC_TICK_COUNT, steps=[1, 2, 5, 10], min_n_ticks=3)
    values = np.asarray(locator.tick_values(grid.min(), grid.max()))
    values = values[(grid.min() <= values) & (values <= grid.max())]
    return np.interp(values, grid, indices), _format_ticks(pd.Series(values), column_type)


def _format_ticks(values: pd.Series, column_type: str) -> list[str]:
    if column_type == "date":  # strftime fails beyond the year 9999
        return [str(value).split()[0] for value in values]
    is_number = column_type == "number" and values.dtype.kind != "m"
    return [format_label(f"{value:,.8g}" if is_number else value, 12) for value in values]


def _select_grid(model: Any, input_index: int) -> pd.Series | None:
    """Return a category's most frequent levels, a discrete number's values, or else None."""
    if not model.model_.background:
        return None
    marginal = model.model_.background.get_marginal(input_index)
    if not model.schema_.categorical[input_index]:
        values = np.unique(marginal.values[~np.isnan(marginal.values)])
        is_discrete = 2 <= len(values) <= MAX_DISCRETE_VALUES
        return model.schema_.decode_column(values, input_index) if is_discrete else None
    codes = marginal.values[np.argsort(-marginal.weights, kind="stable")]
    return model.schema_.decode_column(np.sort(codes[codes >= 0][:MAX_LEVELS]), input_index)
