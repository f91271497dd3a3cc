"""From the keys under ``dataset`` to a table: a benchmark, a UCI table or a user's file."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from bttkm.data import read_training_table
from bttkm.data.benchmarks import LabeledTable, fetch_uci_table, load_benchmark
from bttkm.data.reader.options import ReadOptions
from bttkm.errors import InputError, Option

from .config import resolve_user_path

FILE_KEYS = ["target", "task", *(option.name for option in fields(ReadOptions))]


def load_dataset(config: Mapping[str, Any], one_hot: bool = True) -> tuple[str, LabeledTable]:
    """Return the name and the contents of the table that the keys in ``config`` describe.

    A file is read as ``bttkm fit`` reads it. ``one_hot`` applies to the benchmarks alone.
    """
    name = str(config["name"])
    settings = {
        key: value
        for key, value in config.items()
        if value not in (None, [], {}) and key not in ("name", "thesis")
    }
    source_key = next((key for key in ("benchmark", "id", "path") if key in settings), None)
    if source_key is None:
        raise InputError(f"dataset={name} needs dataset.{'id' if 'id' in config else 'path'}")
    source = settings.pop(source_key)
    for key in settings:
        if source_key == "benchmark" or key not in FILE_KEYS:
            raise InputError(f"dataset.{key} is not a setting of dataset={name}")
    if source_key == "benchmark":
        return name, load_benchmark(source, one_hot)

    options = _convert_to_text(settings)
    if source_key == "id":
        path, options = _prepare_uci_table(source, options)
    else:
        path = resolve_user_path(source)
    if "target" not in options:
        raise InputError(f"dataset={name} needs dataset.target")
    try:
        table = _read_file(path, **options)
    except InputError as error:
        target = settings.get("target", "")
        if isinstance(target, str):
            raise
        raise InputError(
            f"{error} The config's dataset.target was read as the value {target}. Quote it if the "
            "column is spelled differently, as in target: '2019_20'."
        ) from error
    return {"file": path.name, "uci": path.stem}.get(name, name), table


def _convert_to_text(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the reader's options as text. YAML reads a name such as 2020 as a number."""
    missing_markers = settings.get("missing", [])
    column_types = settings.get("kinds", {})
    if not isinstance(missing_markers, list) or not isinstance(column_types, dict):
        raise InputError("dataset.missing must be a list, and dataset.kinds a mapping")
    options: dict[str, Any] = {key: str(value) for key, value in settings.items()}
    options["missing"] = [str(marker) for marker in missing_markers]
    options["kinds"] = {str(name): column_type for name, column_type in column_types.items()}
    return options


def _prepare_uci_table(uci_id: object, options: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
    """Return the table's file, and ``options`` with a target and the non-inputs ignored."""
    if type(uci_id) is not int or uci_id < 1:
        raise InputError(f"dataset.id must be the number of a UCI table, not {uci_id}")
    table = fetch_uci_table(uci_id)
    default_target = table.targets[0] if table.targets else _read_last_column_name(table.path)
    target = options.get("target", default_target)
    ignored = {name: "ignore" for name in table.targets + table.identifiers if name != target}
    return table.path, options | {"target": target, "kinds": ignored | options["kinds"]}


def expand_path_pattern(pattern: str) -> list[Path]:
    """Return the file ``pattern``, the CSV files in that directory, or the glob's matches."""
    path = resolve_user_path(pattern)
    if path.is_dir():
        return sorted([*path.glob("*.csv"), *path.glob("*.csv.gz")])
    if path.exists():
        return [path]
    return sorted(Path(path.anchor).glob(str(path.relative_to(path.anchor))))


def find_table_files(patterns: Sequence[str]) -> dict[str, Path]:
    """Return the files that match the ``patterns`` of the key ``tables``, by file name."""
    paths: dict[str, Path] = {}
    for pattern in patterns:
        matches = expand_path_pattern(pattern)
        if not matches:
            raise InputError(f"tables: no file matches {resolve_user_path(pattern)}")
        for path in matches:
            if paths.setdefault(path.name, path) != path:
                raise InputError(f"tables: two files are called {path.name}")
    return paths


def read_target_last(path: Path, task: str | None) -> LabeledTable:
    """Read a comma-separated file, gzipped or not, whose last column is the target."""
    return _read_file(path, _read_last_column_name(path), task)


def _read_last_column_name(path: Path) -> str:
    try:
        return pd.read_csv(path, nrows=0).columns[-1]
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path.name}, as a comma-separated file: {error}") from error


def _read_file(path: Path, target: str, task: str | None = None, **options: Any) -> LabeledTable:
    """Read ``path`` with `read_training_table`, and print its notes and the omitted columns."""
    try:
        table = read_training_table(path, target, task, **options)
    except InputError as error:
        raise InputError(error.format_message(_format_dataset_option)) from error
    notes = list(table.notes)
    for column in table.columns.to_dict("records"):
        if column["read as"] == "left out":
            notes.append(f"Left out {column['column']!r}: {column['values']}")
    for note in notes:
        print(f"{path.name}: {note}", file=sys.stderr)
    return LabeledTable(table.X, table.y, table.task)


def _format_dataset_option(option: Option) -> str:
    """Return a reader's option as the command line spells it."""
    if option.name == "kinds" and option.value:
        return " ".join(f"+dataset.kinds.{name}={value}" for name, value in option.value.items())
    return f"dataset.{option.name}" + ("" if option.value is None else f"={option.value}")
