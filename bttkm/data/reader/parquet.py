"""Parquet files and Hive-partitioned directories, whose columns keep their types."""

import io
import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet, types

from bttkm.data.frames import cast_wide_integers, convert_arrow_array
from bttkm.data.parsing.cells import Cells
from bttkm.data.parsing.patterns import TEXT
from bttkm.data.reader.options import SizeLimits
from bttkm.data.reader.sheet import Sheet
from bttkm.data.spelling import normalize_text
from bttkm.errors import InputError

_TEXT_TYPES = (
    pa.string(),
    TEXT,
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, limits: SizeLimits) -> Sheet:
    """Read a Parquet file, or all those under a directory with their ``key=value`` columns."""
    file_paths = _list_partitions(path) if path.is_dir() else [path]
    skipped_types: dict[str, pa.DataType] = {}
    try:
        _check_sizes(file_paths, limits)
        tables = [_read_partition(file_path, path, skipped_types) for file_path in file_paths]
        table = pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]
        metadata = tables[0].schema.pandas_metadata or {"columns": [], "index_columns": []}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or not a Parquet file ({error}).") from None
    pandas_types = {entry["name"]: entry for entry in metadata["columns"]}
    sheet = Sheet([], [], 1 + np.arange(len(table)), index_names=metadata["index_columns"])
    for field, array in zip(table.schema, table, strict=True):
        name = normalize_text(field.name)
        try:
            sheet.columns.append(_convert_column(name, array, pandas_types.get(field.name, {})))
            sheet.names.append(name)
        except pa.ArrowInvalid:  # binary data that is not UTF-8
            skipped_types[field.name] = field.type
    for name, data_type in skipped_types.items():
        sheet.notes.append(f"Skipped the column {name!r}, whose type is {data_type}.")
    return sheet


def _list_partitions(directory: Path) -> list[Path]:
    """Return the Parquet files under ``directory``, without markers such as _SUCCESS and .crc."""
    file_paths = []
    for path in sorted(directory.rglob("*")):
        parts = path.relative_to(directory).parts
        is_hidden = any(part.startswith((".", "_")) and "=" not in part for part in parts)
        if path.is_file() and not is_hidden and _is_parquet(path):
            file_paths.append(path)
    if not file_paths:
        raise InputError(f"{directory} is a directory with no Parquet files. Name a file.")
    return file_paths


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".parquet", ".pq") or file.read(4) == b"PAR1"


def _open_file(path: Path, limits: SizeLimits | None = None) -> parquet.ParquetFile:
    """Open ``path``. Arrow cannot open polars' 128-bit integers, so polars narrows them first."""
    try:
        return parquet.ParquetFile(path, coerce_int96_timestamp_unit="us")
    except pa.ArrowNotImplementedError as error:
        if not find_spec("polars"):
            raise InputError(
                f"{path} needs polars to be read ({error}): pip install polars"
            ) from None
    frame = nw.scan_parquet(path, backend="polars")
    if limits:
        limits.check_count(
            "cells", frame.select(nw.len()).collect().item() * len(frame.collect_schema())
        )
    buffer = io.BytesIO()
    cast_wide_integers(frame.collect()).write_parquet(buffer)
    return parquet.ParquetFile(buffer)


def _check_sizes(file_paths: list[Path], limits: SizeLimits) -> None:
    """Raise `InputError` if the files together exceed a limit, before any is loaded whole."""
    totals: Counter[str] = Counter()
    for path in file_paths:
        with _open_file(path, limits) as file:
            metadata = file.metadata
            row_groups = map(metadata.row_group, range(metadata.num_row_groups))
            totals["cells"] += metadata.num_rows * metadata.num_columns
            totals["stored_bytes"] += sum(group.total_byte_size for group in row_groups)
            limits.check_count("columns", len(file.schema_arrow))
            limits.check_count("cells", totals["cells"])
            limits.check_count("bytes", totals["stored_bytes"])
            # A repeated text is stored once, so its decoded size is known only by decoding it.
            text_names = [field.name for field in file.schema_arrow if field.type in _TEXT_TYPES]
            batch_size = min(1 + metadata.num_rows // 1000, 128)
            for batch in file.iter_batches(batch_size, columns=text_names) if text_names else ():
                totals["text_bytes"] += batch.nbytes
                limits.check_count("bytes", totals["text_bytes"])


def _read_partition(path: Path, root: Path, skipped_types: dict[str, pa.DataType]) -> pa.Table:
    """Read the supported columns of ``path``, and add a text column for each partition key.

    The types of the other columns are added to ``skipped_types``.
    """
    with _open_file(path) as file:
        fields = list(file.schema_arrow)
        skipped_types |= {
            field.name: field.type for field in fields if not _is_supported(field.type)
        }
        table = file.read([field.name for field in fields if _is_supported(field.type)])
    for directory_name in path.relative_to(root).parent.parts:
        key, equals_sign, value = map(unquote, directory_name.partition("="))
        if equals_sign and key not in table.column_names:
            scalar = pa.scalar(None if value == _NULL_PARTITION else value, TEXT)
            table = table.append_column(key, pa.repeat(scalar, len(table)))
    return table


def _is_supported(data_type: pa.DataType) -> bool:
    if getattr(data_type, "extension_name", "") == "pandas.period":
        return True
    predicates = (types.is_null, types.is_primitive, types.is_decimal, types.is_dictionary)
    return data_type in _TEXT_TYPES or any(predicate(data_type) for predicate in predicates)


def _convert_column(name: str, array: pa.ChunkedArray, pandas_type: dict[str, Any]) -> Any:
    """Return `Cells` for text, and otherwise an array of the type that pandas' metadata gives."""
    if array.type in _TEXT_TYPES:
        return Cells.from_values(name, array.cast(TEXT), first_row=1)
    if period := re.fullmatch(r"period\[(.+)\]", pandas_type.get("numpy_type", "")):
        ordinals = array.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
        return pd.PeriodIndex.from_ordinals(ordinals, freq=period[1]).to_timestamp().to_numpy()
    values = convert_arrow_array(array)
    return pd.Categorical(values) if pandas_type.get("pandas_type") == "categorical" else values
