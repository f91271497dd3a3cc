"""The commands `bttkm explain` and `bttkm suggest`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from bttkm.cli.files import check_table_output_path, get_named_schema, read_rows, write_table
from bttkm.errors import InputError, Option
from bttkm.estimators.loading import load
from bttkm.text import format_count


def run_explain(arguments: Namespace) -> None:
    """Write the Shapley values of each data row of the table, or else the effect table."""
    if arguments.effects:
        _write_effect_table(arguments)
    else:
        _write_shapley_values(arguments)


def _write_effect_table(arguments: Namespace) -> None:
    """Write ``model.get_effect_table()``, with the scale of each effect as the last column."""
    if arguments.background or arguments.keep:
        raise InputError("--background and --keep apply to the rows of a table, not to --effects.")
    check_table_output_path(arguments.output, "effects.csv", arguments.model)
    model = load(arguments.model)
    if not hasattr(model, "get_effect_table"):
        raise InputError("--effects needs a regression or classification model.")
    table = model.get_effect_table()
    scale = table.attrs["scale"]
    if isinstance(scale, list):
        scale = table["target"].map(dict(zip(table["target"].unique(), scale, strict=True)))
    write_table(table.assign(scale=scale), arguments.output)
    inputs = format_count(table["input"].nunique(), "input")
    print(f"Wrote the effects of {inputs} to {arguments.output}")


def _write_shapley_values(arguments: Namespace) -> None:
    input_paths = filter(None, (arguments.table, arguments.model, arguments.background))
    check_table_output_path(arguments.output, "why.csv", *input_paths)
    model = load(arguments.model)
    schema = get_named_schema(model, arguments.model)
    rows = read_rows(arguments.table, model, schema, arguments, arguments.keep)
    background = None
    if arguments.background:
        background = read_rows(arguments.background, model, schema, arguments).X
    output_column = "label" if hasattr(model, "classes_") else "target"
    table = _flatten_explanation(model.explain(rows.X, background), output_column)
    kept_columns = rows.kept.iloc[table.index].reset_index(drop=True)
    write_table(table.reset_index(drop=True), arguments.output, kept_columns)
    print(f"Wrote the explanations of {format_count(len(rows.X), 'row')} to {arguments.output}")


def _flatten_explanation(explanation: Any, output_column: str) -> pd.DataFrame:
    """Return one line for each row and output of an `Explanation`, indexed by the row.

    With multiple outputs, the column ``output_column`` names each. An added column whose name is an
    input's gets a trailing underscore.
    """
    input_names = list(explanation.data)
    output_count = len(explanation.outputs)
    values = np.atleast_3d(explanation.values).swapaxes(1, 2).reshape(-1, len(input_names))
    stds = np.atleast_3d(explanation.std).swapaxes(1, 2).reshape(-1, len(input_names))
    row_indices, output_indices = np.divmod(np.arange(len(values)), output_count)
    bases = np.broadcast_to(explanation.base, output_count)[output_indices]
    added_columns = [
        ("scale", np.broadcast_to(explanation.scale, output_count)[output_indices]),
        ("base", bases),
        ("prediction", bases + values.sum(axis=1)),
        *((f"{name}_std", std) for name, std in zip(input_names, stds.T, strict=True)),
    ]
    if output_count > 1:
        output_names = np.array(explanation.outputs, object)[output_indices]
        added_columns.insert(0, (output_column, output_names))
    columns = dict(zip(input_names, values.T, strict=True))
    for name, column in added_columns:
        while name in columns:
            name += "_"
        columns[name] = column
    return pd.DataFrame(columns, row_indices)


def run_suggest(arguments: Namespace) -> None:
    """Write the design points that ``model.suggest`` proposes within the bounds and levels."""
    check_table_output_path(arguments.output, "next.csv", arguments.model)
    model = load(arguments.model)
    if not hasattr(model, "suggest"):
        raise InputError("suggest needs a regression model with error bars.")
    bounds: dict[str, Any] = {name: (lower, upper) for name, lower, upper in arguments.bounds}
    bounds |= {name: set(levels) for name, *levels in arguments.levels}
    if len(bounds) < len(arguments.bounds) + len(arguments.levels):
        raise InputError("An input is given twice to --bounds and --levels.")
    if not all(bounds.values()):
        raise InputError("--levels takes an input and then its values, as in --levels town Ede.")
    try:
        points = model.suggest(
            arguments.n, arguments.goal, bounds, arguments.seed, arguments.target
        )
    except InputError as error:  # format_flag would write the option "target" as --target-kind
        pieces = ["--target" if piece == Option("target") else piece for piece in error.args]
        raise InputError(*pieces) from None
    write_table(points, arguments.output)
    print(f"Wrote {format_count(len(points), 'design point')} to {arguments.output}")
