"""The printed report: how the table was read, the scores, and the most relevant inputs."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill

import numpy as np
import pandas as pd

from bttkm.cli.arguments import format_flag
from bttkm.data.groups import Grouping, find_grouping
from bttkm.data.reader.training import TrainingTable
from bttkm.errors import Option
from bttkm.evaluation import Backtest, Evaluation, RegressionEvaluation, find_time_name
from bttkm.text import collapse_whitespace, format_count, format_list
from bttkm.typing import Array

MAX_NUMERIC_COLUMN_LINES = 60  # further numeric columns are only counted
MAX_IMPORTANCE_LINES = 10
BAR_WIDTH = 30
COVERAGE_LEVELS = np.array([0.5, 0.8, 0.9, 0.95])
_TARGET_DESCRIPTIONS = {
    "real": "a real number, of either sign",
    "positive": "a non-negative number",
    "count": "a count, a non-negative integer",
}


def _format_table(rows: Sequence[Sequence[object]], alignments: str) -> str:
    """Return ``rows`` as indented text, with each column aligned left ("<") or right (">")."""
    texts = [[collapse_whitespace(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    specs = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    lines = ["  ".join(map(format, row, specs, strict=True)) for row in texts]
    return "\n".join("  " + line.rstrip() for line in lines)


def format_table_summary(table: TrainingTable) -> str:
    """Return the size of ``table``, how each column was read, and the reader's notes."""
    columns = table.columns.replace({"column": {"": "(no name)"}})
    is_numeric = columns["read as"] == "number"
    is_omitted = is_numeric & (is_numeric.cumsum() > MAX_NUMERIC_COLUMN_LINES)
    rows = format_count(len(table.y), "row")
    inputs = format_count(table.X.shape[1], "input")
    lines = [
        f"Read {rows} with {inputs}, for {table.task}.",
        "",
        _format_table([list(columns), *columns[~is_omitted].to_numpy().tolist()], "<<><"),
    ]
    if is_omitted.any():
        lines.append(f"  and {format_count(is_omitted.sum(), 'more column')} of numbers")
    hint = "To read a column another way, name it with --number, --category, --date or --ignore."
    return "\n".join([*lines, "", *table.notes, hint])


def iter_score_sections(evaluation: Evaluation, table: TrainingTable) -> Iterator[str]:
    """Yield the sections of the report on one target that describe its fit and its scores."""
    model = evaluation.model
    if table.task == "regression":
        description = _TARGET_DESCRIPTIONS[model.target_kind_]
        yield f"The target is fitted as {description}. --target-kind overrides that."
        if len(model.wild_rows_):
            yield _format_outliers(model.wild_rows_, table)
    yield _format_member_weights(model.member_weights_)
    yield _format_validation(model.validation_, find_time_name(model, table.X), table)
    rows = format_count(len(evaluation.targets.y), "held-out row")
    if table.groups is not None:
        rows += f" of {format_count(len(np.unique(evaluation.targets.groups)), 'unseen group')}"
    yield format_scores(f"Out-of-fold scores, on {rows}", evaluation)
    if table.groups is None and (grouping := find_grouping(table)):
        yield _format_group_advice(grouping)


def iter_relevance_sections(evaluation: Evaluation) -> Iterator[str]:
    """Yield the sections on the most relevant inputs and their strongest interaction."""
    yield _format_importances(evaluation.importances)
    if len(evaluation.ranked_names) > 1:
        yield _format_interaction(evaluation.strongest_interaction)


def _format_outliers(outlier_indices: Array, table: TrainingTable) -> str:
    """Return the file's row number and the target of each row that the model left out."""
    heading = (
        f"Left out of the fit and the scores: {format_count(len(outlier_indices), 'outlier')}, "
        "with a target far beyond the rest.\n"
        "Correct a typo, pass a missing-value code to --missing, or fit with --outliers keep."
    )
    rows = [
        [f"row {table.row_numbers[index]}", f"{table.y.iloc[index]:.15g}"]
        for index in outlier_indices
    ]
    return f"{heading}\n\n{_format_table(rows, '<>')}"


def _format_member_weights(weights: Mapping[str, float]) -> str:
    names = sorted(weights, key=weights.__getitem__, reverse=True)
    entries = [f"{name} {weights[name]:.0%}" for name in names if weights[name] > 0]
    return f"Ensemble weights by member type: {', '.join(entries)}."


def _format_validation(validation: str, time_name: str | None, table: TrainingTable) -> str:
    """Return the model's ``validation_``, and which rows its folds hold out."""
    held_out = "random rows" if table.groups is None else "whole groups"
    if validation != "time":
        description = f"Each fold holds out {held_out}."
    elif time_name is None:
        description = (
            "Consecutive rows have correlated residuals, so each fold holds out a contiguous block."
        )
    else:
        description = (
            f"Forecasts past the last {format_list([time_name])} are selected on forward-chained "
            f"folds. The out-of-fold scores hold out {held_out}, and apply within its range."
        )
    return fill(f"Validation: {validation}. {description}", 100, break_on_hyphens=False)


def _format_importances(importances: pd.Series) -> str:
    rows = [
        [name, f"{importance:.1%}", "#" * round(BAR_WIDTH * importance)]
        for name, importance in importances[:MAX_IMPORTANCE_LINES].items()
    ]
    return "Most relevant inputs:\n\n" + _format_table(rows, "<><")


def _format_interaction(interaction: pd.Series | None) -> str:
    if interaction is None:
        return "The model has no appreciable interaction between two inputs."
    quantity = "the prediction"
    if "label" in interaction:
        quantity = f"the log-odds of {format_list([interaction['label']])}"
    inputs = f"{format_list([interaction['input_a']])} with {format_list([interaction['input_b']])}"
    return (
        f"Strongest interaction: {inputs}, {interaction['index']:.1%} of the variance of "
        f"{quantity} (95% interval: {interaction['lower']:.1%} to {interaction['upper']:.1%})."
    )


def _format_group_advice(grouping: Grouping) -> str:
    explanation = (
        f"Column {format_list([grouping.name])} looks like a group: within each of its "
        f"{grouping.group_count:,} values, the rows agree on "
        f"{format_list(grouping.constant_inputs, 3)}. The scores above hold for more rows of the "
        "same groups, and may be far too optimistic for new ones."
    )
    flag = collapse_whitespace(format_flag(Option("groups", grouping.name)))
    return f"{fill(explanation, 100)}\nTo predict for new groups, fit with {flag}"


def format_backtest(backtest: Backtest, table: TrainingTable) -> str:
    """Return the scores of ``backtest``, under a heading that says where the table was split."""
    rows = format_count(len(backtest.evaluation.targets.y), "row")
    if backtest.time_name is None:
        subject = f"last {rows} of the file"
        cutoff = f"row {table.row_numbers[backtest.is_earlier][-1]}"
    else:
        subject = f"latest {rows} by {format_list([backtest.time_name])}"
        time = backtest.times[backtest.is_earlier].max()
        cutoff = f"{time:.12g}" if isinstance(time, float) else str(time).removesuffix(" 00:00:00")
    heading = f"Scores on the {subject}, from a fit to those up to {cutoff}"
    return format_scores(heading, backtest.evaluation)


def format_scores(heading: str, evaluation: Evaluation) -> str:
    """Return the error and log loss of the model and the baseline, and the model's coverage."""
    errors = evaluation.format_errors()
    model_loss, baseline_loss = (
        "" if np.isnan(loss) else f"{loss:.3f}" for loss in evaluation.compute_log_losses()
    )
    loss_rows = [
        ["", evaluation.error_name, "log loss (NLL)"],
        ["this model", errors.model, model_loss],
        [f"baseline: always {evaluation.baseline_name}", errors.baseline, baseline_loss],
    ]
    is_regression = isinstance(evaluation, RegressionEvaluation)
    levels = [f"{level:.0%}" for level in COVERAGE_LEVELS]
    coverages = [f"{coverage:.1%}" for coverage in evaluation.compute_coverage(COVERAGE_LEVELS)]
    coverage_rows = [
        ["intervals of" if is_regression else "label sets of", *levels],
        ["cover", *coverages],
    ]
    sections = [
        f"{heading} (lower is better):",
        _format_table(loss_rows, "<>>"),
        _format_table(coverage_rows, "<" + ">" * len(levels)),
    ]
    if not evaluation.is_better_than_baseline():
        sections.append("The model is no better than the baseline, allowing for sampling error.")
    return "\n\n".join(sections)
