"""The commands `bttkm predict` and `bttkm score`."""

from argparse import Namespace
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import pandas as pd

from bttkm.cli.files import (
    check_table_output_path,
    get_named_schema,
    get_target_models,
    read_rows,
    write_table,
)
from bttkm.data.column import Column
from bttkm.data.schema import Schema
from bttkm.data.spelling import format_value
from bttkm.errors import InputError
from bttkm.estimators.loading import load
from bttkm.text import format_count, format_list
lazy from bttkm.cli.report import format_scores
lazy from bttkm.evaluation import WeightedTargets, evaluate_new_rows


def run_predict(arguments: Namespace) -> None:
    """Write one row of predictions for each data row of the table."""
    check_table_output_path(arguments.output, "predictions.csv", arguments.table, arguments.model)
    model = load(arguments.model)
    if arguments.quantile and not hasattr(model, "predict_dist"):
        raise InputError("--quantile needs a regression model with error bars.")
    schema = get_named_schema(model, arguments.model)
    rows = read_rows(arguments.table, model, schema, arguments, arguments.keep)
    tables = [
        _predict_table(target_model, rows.X, arguments.level, arguments.quantile)
        for target_model in get_target_models(model)
    ]
    if len(tables) > 1:
        names = [column.name for column in schema.targets] or range(len(tables))
        tables = [table.add_prefix(f"{name}_") for table, name in zip(tables, names, strict=True)]
    write_table(pd.concat(tables, axis=1), arguments.output, rows.kept)
    print(f"Wrote {format_count(len(rows.X), 'prediction')} to {arguments.output}")


def _predict_table(
    model: Any, X: pd.DataFrame, level: float, quantiles: list[float]
) -> pd.DataFrame:
    """Return the label and class probabilities, or the mean, std, interval and ``quantiles``."""
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        table = pd.DataFrame(probabilities, columns=[f"p_{label}" for label in model.classes_])
        table.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
        return table
    if not hasattr(model, "predict_dist"):
        return pd.DataFrame({"prediction": model.predict(X)})
    distribution = model.predict_dist(X)
    table = pd.DataFrame({"prediction": distribution.mean(), "std": distribution.std()})
    table["lower"], table["upper"] = distribution.interval(level)
    for quantile in quantiles:
        table[f"q{quantile}"] = distribution.ppf(quantile)
    return table


def run_score(arguments: Namespace) -> None:
    """Print the scores of each target of the model on the table."""
    models = get_target_models(load(arguments.model))
    if arguments.target and len(arguments.target) != len(models):
        targets = format_count(len(models), "target")
        raise InputError(f"This model has {targets}. Give --target for each.")
    names = [column.name for model in models for column in model.schema_.targets]
    if arguments.target and sorted(arguments.target) != sorted(names):
        names = arguments.target
    for model, name in zip_longest(models, names):
        _print_scores(model, arguments, name, has_multiple_targets=len(models) > 1)


def _print_scores(
    model: Any, arguments: Namespace, target_name: str | None, has_multiple_targets: bool
) -> None:
    """Score ``model`` on the rows whose column ``target_name`` has a value that it can predict."""
    schema = get_named_schema(model, arguments.model)
    target = _get_target_column(model, schema, target_name)
    schema = replace(schema, columns=(*schema.columns, target))
    X = read_rows(arguments.table, model, schema, arguments).X
    y = X.pop(target.name)
    if hasattr(model, "classes_"):
        y = y.astype(object).map(dict(zip(target.levels, model.classes_, strict=True)))
    has_target = y.notna()
    if not has_target.any():
        raise InputError(f"The target {target.name!r} has no value that the model can predict.")
    if not has_target.all():
        rows = format_count((~has_target).sum(), "row")
        print(f"Left out {rows} whose target is a missing value or an unseen label.")
    targets = WeightedTargets.from_arrays(y[has_target].infer_objects())
    subject = f"Scores of {format_list([target.name])}" if has_multiple_targets else "Scores"
    heading = f"{subject} on {format_count(len(targets.y), 'row')}"
    print(format_scores(heading, evaluate_new_rows(model, X[has_target], targets)))
    if has_multiple_targets:
        print()


def _get_target_column(model: Any, schema: Schema, name: str | None) -> Column:
    """Return the `Column` with which the target called ``name`` is read as it was in training."""
    if not hasattr(model, "predict_proba") and not hasattr(model, "predict_dist"):
        raise InputError("This model has no error bars or probabilities to score.")
    if name is None:
        raise InputError("This model does not know the name of its target. Pass --target COLUMN.")
    if name in schema.names:
        raise InputError(f"Column {name!r} is an input of this model, and not its target.")
    if hasattr(model, "classes_"):
        return Column(name, "category", levels=tuple(map(format_value, model.classes_)))
    return replace(schema.targets[0], name=name) if schema.targets else Column(name)
