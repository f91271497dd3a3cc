"""The command `bttkm fit`."""

import time
import warnings
from argparse import Namespace
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bttkm.cli.arguments import COLUMN_FLAG_HELP, format_flag
from bttkm.cli.files import (
    OTHER_TABLE_SUFFIXES,
    TEXT_TABLE_SUFFIXES,
    check_output_path,
    get_reader_options,
    get_target_models,
)
from bttkm.cli.report import (
    format_backtest,
    format_table_summary,
    iter_relevance_sections,
    iter_score_sections,
)
from bttkm.data.reader.training import TrainingTable, read_training_table
from bttkm.data.schema import Schema
from bttkm.data.spelling import find_columns
from bttkm.ensemble.outliers import OutlierWarning
from bttkm.errors import InputError
from bttkm.estimators.auto import AutoBTTKMClassifier, AutoBTTKMRegressor
from bttkm.evaluation import (
    Backtest,
    Evaluation,
    evaluate_out_of_fold,
    find_time_name,
    run_backtest,
)
from bttkm.text import format_list
lazy from bttkm.plotting.report import create_report_figure
lazy from bttkm.plotting.style import write_figure


class _Report(NamedTuple):
    """The table of one target, and the results that its figure shows."""

    table: TrainingTable
    evaluation: Evaluation
    backtest: Backtest | None


def run_fit(arguments: Namespace) -> None:
    """Read the table, fit and save a model, print its report, and draw one figure per target."""
    figure_paths = _check_output_paths(arguments)
    table = _read_table(arguments)
    print(format_table_summary(table), end="\n\n")
    # The report lists the outliers itself, by their row numbers in the file.
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):
        start_time = time.perf_counter()
        model = _make_estimator(arguments, table).fit(table.X, table.y, table.weight, table.groups)
        fit_seconds = time.perf_counter() - start_time
        model.schema_ = _merge_schemas(table.schema, model.schema_)
        _save_model(model, arguments)
        tables = table.split_targets()
        reports = []
        for target_model, target_table in zip(get_target_models(model), tables, strict=True):
            if len(tables) > 1:
                print(f"== Target {format_list([target_table.y.name])} ==", end="\n\n")
            reports.append(_print_report(target_model, target_table, arguments))
    print(f"Fitted in {fit_seconds:.1f} s. Wrote the model to {arguments.output}")
    for report, path in zip(reports, figure_paths, strict=True):
        _write_report_figure(report, path)


def _check_output_paths(arguments: Namespace) -> list[Path]:
    """Raise unless the model and the figures can be written. Return each target's figure path."""
    model_path = arguments.output
    first_path = arguments.picture or model_path.parent / f"{model_path.stem}.report.png"
    if model_path.suffix.lower() in TEXT_TABLE_SUFFIXES | OTHER_TABLE_SUFFIXES:
        raise InputError(f"-o names the model, such as model.npz, and {model_path} is a table.")
    if first_path.suffix.lower() not in (".png", ".pdf"):
        raise InputError(f"--picture must end in .png or .pdf, not {first_path.name!r}.")
    check_output_path(model_path, arguments.table)
    figure_paths = [first_path]
    for number in range(2, len(arguments.target) + 1):
        figure_paths.append(first_path.with_stem(f"{first_path.stem}.{number}"))
    for path in figure_paths:
        check_output_path(path, arguments.table, model_path)
    return figure_paths


def _read_table(arguments: Namespace) -> TrainingTable:
    if arguments.target_kind and arguments.task == "classification":
        raise InputError("--target-kind applies to regression, not to --task classification.")
    if arguments.exposure and arguments.task == "classification":
        raise InputError("--exposure applies to regression, not to --task classification.")
    column_types: dict[str, str] = {}
    for flag in COLUMN_FLAG_HELP:
        for name in getattr(arguments, flag):
            first_flag = column_types.setdefault(name, flag)
            if first_flag != flag:
                raise InputError(f"Column {name!r} is given to both --{first_flag} and --{flag}.")
    return read_training_table(
        arguments.table,
        arguments.target,
        task="regression" if arguments.target_kind else arguments.task,
        group=arguments.group,
        weight=arguments.weight,
        exposure_column=arguments.exposure,
        time_column=arguments.time,
        monotonic_columns=[*arguments.increasing, *arguments.decreasing],
        letter_case=arguments.letter_case,
        kinds=column_types,
        **get_reader_options(arguments),
    )


def _make_estimator(arguments: Namespace, table: TrainingTable) -> Any:
    """Return the unfitted ensemble. The reader's categories are declared as such."""
    category_names = [column.name for column in table.schema.columns if column.kind == "category"]
    parameters = {
        "n_members": arguments.members,
        "R_max": arguments.R_max,
        "M_max": arguments.M_max,
        "max_iter": arguments.max_iter,
        "categorical_features": category_names or None,
        "time_column": _find_input_name(table, arguments.time),
        "monotonic_cst": _get_monotonic_constraints(arguments, table) or None,
        "n_jobs": arguments.jobs,
        "verbose": True,
        "random_state": arguments.seed,
    }
    if arguments.member_types:
        parameters["member_types"] = ",".join(arguments.member_types).split(",")
    if table.task == "classification":
        if arguments.exposure:
            raise InputError("--exposure applies to regression. Pass --task regression.")
        return AutoBTTKMClassifier(**parameters)
    parameters["exposure_column"] = _find_input_name(table, arguments.exposure)
    target_type = arguments.target_kind or "auto"
    return AutoBTTKMRegressor(target=target_type, outliers=arguments.outliers, **parameters)


def _find_input_name(table: TrainingTable, name: str | None) -> str | None:
    """Return the schema's spelling of the input ``name``, or None for None."""
    if name is None:
        return None
    (index,) = find_columns(table.schema.names, [name], " Only the inputs are listed.")
    return table.schema.names[index]


def _get_monotonic_constraints(arguments: Namespace, table: TrainingTable) -> dict[Any, int]:
    """Return ``monotonic_cst``: 1 for each input of --increasing, -1 for each of --decreasing."""
    increasing = {_find_input_name(table, name): 1 for name in arguments.increasing}
    decreasing = {_find_input_name(table, name): -1 for name in arguments.decreasing}
    if conflicts := increasing.keys() & decreasing.keys():
        raise InputError(
            f"{format_list(conflicts)} is given to both --increasing and --decreasing."
        )
    return increasing | decreasing


def _merge_schemas(file_schema: Schema, fitted_schema: Schema) -> Schema:
    """Return the file's notation, units and date orders, with the levels that the model has.

    The two differ in their levels if a label occurs only in rows of zero weight.
    """
    columns = tuple(
        fitted_column if fitted_column.empty or fitted_column.kind == "category" else file_column
        for file_column, fitted_column in zip(
            file_schema.columns, fitted_schema.columns, strict=True
        )
    )
    return replace(file_schema, columns=columns)


def _save_model(model: Any, arguments: Namespace) -> None:
    """Save ``model`` without the settings that concern only this run."""
    saved_model = copy(model).set_params(verbose=False, n_jobs=None)
    saved_model.save(arguments.output, include_training_data=arguments.include_training_data)


def _print_report(model: Any, table: TrainingTable, arguments: Namespace) -> _Report:
    """Print each section of the report on one target, as soon as it is computed."""
    evaluation = evaluate_out_of_fold(model, table.X, table.y, table.weight, table.groups)
    for section in iter_score_sections(evaluation, table):
        print(section, end="\n\n")
    has_time_order = model.validation_ == "time" or find_time_name(model, table.X) is not None
    backtest = None
    if has_time_order and not arguments.no_backtest:
        backtest = _print_backtest(model, table)
    for section in iter_relevance_sections(evaluation):
        print(section, end="\n\n")
    return _Report(table, evaluation, backtest)


def _print_backtest(model: Any, table: TrainingTable) -> Backtest | None:
    """Run the backtest, and print its scores or why there are none."""
    failure = "The latest rows are not scored"
    try:
        backtest = run_backtest(model, table.X, table.y, table.weight, table.groups)
    except InputError as error:
        cause = error.format_message(format_flag)
        print(f"{failure}, as the earlier ones cannot be fitted. {cause}", end="\n\n")
        return None
    if backtest is None:
        print(f"{failure}, as there are too few rows or dates.", end="\n\n")
    else:
        print(format_backtest(backtest, table), end="\n\n")
    return backtest


def _write_report_figure(report: _Report, path: Path) -> None:
    table = report.table
    with warnings.catch_warnings(record=True) as caught_warnings:
        figure = create_report_figure(report.evaluation, table.X, table.y, backtest=report.backtest)
        write_figure(figure, path)
    if any("missing from" in str(warning.message) for warning in caught_warnings):
        print("The figure has boxes for characters that its fonts lack. Install Noto Sans CJK.")
    print(f"Wrote the figure to {path}")
