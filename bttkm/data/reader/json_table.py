"""JSON and JSON Lines files: a list of records, or an object of columns."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bttkm.data.parsing.cells import Cells
from bttkm.data.reader.options import SizeLimits
from bttkm.data.reader.sheet import Sheet
from bttkm.data.reader.streams import open_decompressed
from bttkm.data.spelling import normalize_text
from bttkm.errors import InputError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_json(path: Path, has_lines: bool, limits: SizeLimits) -> Sheet:
    """Read the table in ``path``. With ``has_lines``, each line is a record.

    A key that a record lacks is a missing value. A column of lists or objects is skipped.
    """
    with open_decompressed(path) as stream:
        content = stream.read(limits.json_bytes + 1)
    limits.check_count("json_bytes", len(content))
    texts = content.splitlines() if has_lines else [content]
    documents = []
    for line_index, text in enumerate(texts):
        try:
            documents += [json.loads(text)] if text.strip() else []
        except (ValueError, RecursionError) as error:
            line_number = line_index + getattr(error, "lineno", 1)
            raise InputError(
                f"{path} is not valid JSON in line {line_number}: {getattr(error, 'msg', error)}. "
                "A file with one record on each line needs the suffix .jsonl."
            ) from None
    frame = _build_frame(documents if has_lines or not documents else documents[0], path, limits)
    sheet = Sheet([], [], 1 + np.arange(len(frame)))
    for key, values in frame.items():
        name = normalize_text(str(key))
        if any(isinstance(value, list | dict) for value in values):
            sheet.notes.append(f"Skipped the column {name!r}, which holds lists or objects.")
            continue
        sheet.names.append(name)
        sheet.columns.append(Cells.from_values(name, values.to_numpy(), first_row=1))
    if sheet.notes and not sheet.names:
        raise _make_layout_error(path)
    return sheet


def _build_frame(document: Any, path: Path, limits: SizeLimits) -> pd.DataFrame:
    """Return a list of records, or an object of lists or of indexed columns, as a data frame."""
    is_record_list = isinstance(document, list)
    if not is_record_list and not isinstance(document, dict):
        raise _make_layout_error(path)
    parts = document if is_record_list else list(document.values())
    if all(isinstance(part, dict) for part in parts):
        part_length = len(set().union(*parts))
    elif not is_record_list and all(isinstance(part, list) for part in parts):
        part_length = len(parts[0])
        if any(len(part) != part_length for part in parts):
            raise _make_layout_error(path)
    else:
        raise _make_layout_error(path)
    limits.check_count("columns", part_length if is_record_list else len(parts))
    limits.check_count("cells", part_length * len(parts))
    return pd.DataFrame(document, dtype=object)


def _make_layout_error(path: Path) -> InputError:
    return InputError(
        f'{path} must hold a list of records, as in [{{"x": 1, "y": 2}}], '
        'or columns of equal length, as in {"x": [1], "y": [2]}.'
    )
