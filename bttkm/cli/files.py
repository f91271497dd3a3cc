"""The input and output files that the commands share."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bttkm.atomic import check_writable
from bttkm.data.reader.files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from bttkm.data.reader.json_table import JSON_SUFFIXES
from bttkm.data.reader.new_rows import NewRows, read_new_rows
from bttkm.data.schema import Schema
from bttkm.errors import InputError
from bttkm.storage.archive import is_model_file
from bttkm.text import write_csv

TEXT_TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
OTHER_TABLE_SUFFIXES = {*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES, ".ods"}
OTHER_TABLE_SUFFIXES |= {".gz", ".bz2", ".xz", ".zst", ".zip"}


def get_reader_options(arguments: Namespace) -> dict[str, Any]:
    """Return the reader's keyword options that every command with a table has."""
    names = ("sheet", "encoding", "decimal", "date_order", "missing")
    return {name: getattr(arguments, name) for name in names}


def get_named_schema(model: Any, model_path: Path) -> Schema:
    """Return the schema of ``model``. Raise `InputError` if its inputs have no names."""
    if not hasattr(model, "feature_names_in_"):
        raise InputError(
            f"{model_path} was not fitted on a table with column names, so its inputs cannot be "
            "found in a file. Fit it on a DataFrame, or predict from Python."
        )
    return model.schema_


def get_target_models(model: Any) -> list[Any]:
    """Return one estimator for each target of ``model``."""
    return getattr(model, "estimators_", [model])


def read_rows(
    path: Path, model: Any, schema: Schema, arguments: Namespace, keep: Sequence[str] = ()
) -> NewRows:
    """Return `read_new_rows` for ``model`` with the options in ``arguments``; print its notes."""
    exposure_index = getattr(get_target_models(model)[0].model_, "exposure_index", None)
    exposure_column = None if exposure_index is None else schema.names[exposure_index]
    options = get_reader_options(arguments)
    rows = read_new_rows(path, schema, keep, exposure_column=exposure_column, **options)
    for note in rows.notes:
        print(note)
    return rows


def check_output_path(path: Path, *protected_paths: Path) -> None:
    """Raise if ``path`` cannot be written, or is or lies inside one of ``protected_paths``."""
    for other in protected_paths:
        is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(other))
        is_same_name = os.path.realpath(path) == os.path.realpath(other)
        if is_same_name or (
            path.exists() and other.exists() and (is_inside or path.samefile(other))
        ):
            raise InputError(f"Writing {path} would overwrite {other}. Choose another name.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no directory {path.parent}.")
    check_writable(path)


def check_table_output_path(path: Path, example_name: str, *protected_paths: Path) -> None:
    """Run `check_output_path`, and raise if ``path`` is a model file or names another format."""
    check_output_path(path, *protected_paths)
    has_other_suffix = path.suffix.lower() in {*OTHER_TABLE_SUFFIXES, ".npz"}
    if has_other_suffix or (path.exists() and is_model_file(path)):
        raise InputError(f"-o names a CSV file, such as {example_name}, not {path}.")


def write_table(table: pd.DataFrame, path: Path, kept_columns: pd.DataFrame | None = None) -> None:
    """Write ``kept_columns`` and ``table`` side by side: as TSV to a .tsv path, else as CSV."""
    if kept_columns is not None:
        new_names = {name: f"{name} (input)" for name in kept_columns if name in table}
        table = pd.concat([kept_columns.rename(columns=new_names), table], axis=1)
    write_csv(table, path, "\t" if path.suffix.lower() == ".tsv" else ",")
