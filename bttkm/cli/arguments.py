"""The argument parser of the `bttkm` command. It imports only the standard library."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy from importlib.metadata import version

from bttkm.errors import Option

COLUMN_FLAG_HELP = {
    "number": "read this column as numbers, with no value taken for a missing-value code",
    "category": "read this column as labels",
    "date": "read this column as dates",
    "ignore": "leave this column out",
}
_FLAG_BY_PARAMETER = {
    "n_members": "members",
    "n_jobs": "jobs",
    "random_state": "seed",
    "categorical_features": "category",
    "groups": "group",
    "exposure_column": "exposure",
    "time_column": "time",
    "monotonic_cst": "increasing or --decreasing",
    "target": "target-kind",
}
_MODEL_HELP = "a file from `bttkm fit` or from save()"
_REPEATABLE: dict[str, Any] = {"action": "append", "default": []}


def format_flag(option: Option) -> str:
    """Return the command-line form of a Python option, such as ``--decimal ,``."""
    if option.name == "kinds" and option.value:
        return " ".join(f"--{flag} {shlex.quote(name)}" for name, flag in option.value.items())
    flag = "--" + _FLAG_BY_PARAMETER.get(option.name, option.name).replace("_", "-")
    if option.value is None or option.value is True:
        return flag
    return f"{flag} {shlex.quote(str(option.value))}"


class _StoreOnce(argparse.Action):
    """Store a value, and reject a second occurrence of the flag."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice, but a model has only one.")
        setattr(namespace, self.dest, value)


class _PrintVersion(argparse.Action):
    """Like argparse's "version" action, but the slow metadata lookup runs only on request."""

    def __call__(self, parser: Any, *_: Any, **__: Any) -> None:
        print("bttkm", version("bttkm"))
        parser.exit()


def _make_integer_parser(minimum: int, maximum: int = 2**32 - 1) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not text.isdecimal() or not minimum <= int(text) <= maximum:
            message = f"must be an integer from {minimum} to {maximum}, not {text!r}"
            raise argparse.ArgumentTypeError(message)
        return int(text)

    return parse_integer


def _parse_job_count(text: str) -> int:
    return -1 if text == "-1" else _make_integer_parser(1, 1024)(text)


def _parse_probability(text: str) -> float:
    error = argparse.ArgumentTypeError(f"must lie between 0 and 1, like 0.9, not {text!r}")
    try:
        probability = float(text)
    except ValueError:
        raise error from None
    if not 0 < probability < 1:
        raise error
    return probability


def _add_reader_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("reading the table")
    add = group.add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", metavar="NAME", help="of a text file (default: UTF-8)")
    add("--decimal", choices=".,", metavar="MARK", help=". or , where 1,234 could be either")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="where 01/02/2024 could be either")
    add("--missing", metavar="TEXT", help="a marker of a missing value", **_REPEATABLE)
    return group


def _add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="FILE", help="a CSV, TSV, Excel, Parquet or JSON file")
    add("--target", action="append", required=True, metavar="COLUMN", help="a column to predict")
    add("-o", "--output", required=True, type=Path, metavar="MODEL", help="such as model.npz")
    add("--picture", type=Path, metavar="PATH", help="a .png or .pdf (default: model.report.png)")
    add("--task", choices=["regression", "classification"], help="default: from the target")
    add("--target-kind", choices=["real", "positive", "count"], help="default: from the target")
    add("--group", action=_StoreOnce, metavar="COLUMN", help="hold out equal values together")
    add("--weight", action=_StoreOnce, metavar="COLUMN", help="the weight of each row")
    add("--exposure", action=_StoreOnce, metavar="COLUMN", help="the mean is proportional to it")
    add("--time", action=_StoreOnce, metavar="COLUMN", help="a date or number that orders the rows")
    add("--increasing", metavar="COLUMN", help="predictions never fall with it", **_REPEATABLE)
    add("--decreasing", metavar="COLUMN", help="predictions never rise with it", **_REPEATABLE)
    add("--outliers", choices=["auto", "keep"], default="auto", help="keep leaves no row out")
    add("--no-backtest", action="store_true", help="skip the fit that scores the latest rows")
    add(
        "--include-training-data",
        action="store_true",
        help="store training rows and out-of-fold predictions in the model file",
    )

    add = _add_reader_arguments(parser).add_argument
    add("--letter-case", choices=["ignore", "keep"], help="whether M and m are one label")
    for flag, help_text in COLUMN_FLAG_HELP.items():
        add(f"--{flag}", metavar="COLUMN", help=help_text, **_REPEATABLE)

    parse_count = _make_integer_parser(1)
    parse_size = _make_integer_parser(2)
    add = parser.add_argument_group("the model (by default, chosen from the table)").add_argument
    add(
        "--member-types",
        nargs="+",
        action="extend",
        metavar="TYPE",
        help="any of additive, tensor_train and kernel",
    )
    add("--R-max", "--R_max", "--r-max", type=parse_count, metavar="R", help="the largest rank")
    add("--M-max", "--M_max", "--m-max", type=parse_size, metavar="M", help="features per input")
    add("--members", type=parse_size, metavar="N", help="the size of the ensemble")
    add("--max-iter", type=parse_count, metavar="N", help="the most sweeps of one member")
    add("--seed", type=_make_integer_parser(0), default=0, metavar="N", help="default: 0")
    add("--jobs", type=_parse_job_count, metavar="N", help="cores to use (default: all)")


def _add_model_and_table(parser: argparse.ArgumentParser, table_help: str) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("table", type=Path, metavar="FILE", help=table_help)
    _add_reader_arguments(parser)


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    _add_model_and_table(parser, "a table with the model's inputs, in any order")
    add = parser.add_argument
    add("-o", "--output", required=True, type=Path, metavar="CSV", help="such as predictions.csv")
    add("--level", type=_parse_probability, default=0.95, help="of the interval (default: 0.95)")
    quantile_help = "add this quantile as a column, such as q0.9"
    add("--quantile", type=_parse_probability, metavar="P", help=quantile_help, **_REPEATABLE)
    add("--keep", metavar="COLUMN", help="copy it to the output", **_REPEATABLE)


def _add_score_arguments(parser: argparse.ArgumentParser) -> None:
    _add_model_and_table(parser, "a table with the model's inputs and its target")
    parser.add_argument("--target", action="append", metavar="COLUMN", help="default: as in fit")


def _add_explain_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=_MODEL_HELP)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("table", nargs="?", type=Path, metavar="FILE", help="the rows to explain")
    add("--effects", action="store_true", help="write the effect of each level or value instead")
    _add_reader_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, type=Path, metavar="CSV", help="such as why.csv")
    add("--background", type=Path, metavar="FILE", help="rows to compare with (default: training)")
    add("--keep", metavar="COLUMN", help="copy it to the output", **_REPEATABLE)


def _add_suggest_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help=_MODEL_HELP)
    add("-o", "--output", required=True, type=Path, metavar="CSV", help="such as next.csv")
    add("-n", type=_make_integer_parser(1), default=1, metavar="N", help="points (default: 1)")
    add("--goal", choices=["explore", "min", "max"], default="explore", help="default: explore")
    add("--bounds", nargs=3, metavar=("INPUT", "LOW", "HIGH"), help="its range", **_REPEATABLE)
    add("--levels", nargs="+", metavar=("INPUT", "VALUE"), help="its allowed values", **_REPEATABLE)
    add("--target", action=_StoreOnce, metavar="COLUMN", help="one of multiple targets")
    add("--seed", type=_make_integer_parser(0), default=0, metavar="N", help="default: 0")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. The chosen one is stored as ``command``."""
    parser = argparse.ArgumentParser(
        prog="bttkm", description="Predictions with error bars from your own table."
    )
    parser.add_argument(
        "--version", action=_PrintVersion, nargs=0, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    epilog = "Repeat an option to name more targets, columns, missing values, quantiles or bounds."
    for name, add_arguments, summary in [
        ("fit", _add_fit_arguments, "fit a model, score it, and draw a one-page report"),
        ("predict", _add_predict_arguments, "write one prediction for each row of a table"),
        ("score", _add_score_arguments, "score a model on a table whose target is known"),
        ("explain", _add_explain_arguments, "write each row's Shapley values, or the effect table"),
        ("suggest", _add_suggest_arguments, "write the next design points to evaluate"),
    ]:
        add_arguments(commands.add_parser(name, help=summary, description=summary, epilog=epilog))
    return parser
