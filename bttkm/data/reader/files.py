"""Dispatch from a path to the reader of its format."""

import re
from pathlib import Path

from bttkm.data.reader.delimited import read_delimited
from bttkm.data.reader.json_table import JSON_SUFFIXES, read_json
from bttkm.data.reader.options import ReadOptions, SizeLimits
from bttkm.data.reader.records import select_records
from bttkm.data.reader.sheet import Sheet
from bttkm.data.reader.workbook import read_workbook
from bttkm.errors import InputError
lazy from bttkm.data.reader.parquet import read_parquet

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
_CODEC_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zip", ".snappy")
_UNSUPPORTED_SUFFIX = (
    r"\.(xlsb|ods|numbers|html?|xml|pdf|docx?|npy|npz|mat|pkl|pickle|feather|arrow|orc|avro|h5|hdf5"
    r"|dta|sav|sas7bdat|rds|rda|rdata|sqlite3?|db|zst|7z|rar|tgz|tar(\.\w+)?)$"
)


def read_sheet(
    path: Path,
    required_names: list[str],
    options: ReadOptions,
    limits: SizeLimits,
    preferred_separator: str = "",
) -> Sheet:
    """Return the data rows of the table in ``path`` whose header has ``required_names``.

    A directory is read as a partitioned Parquet data set.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        _check_file(path)
    suffix = path.suffix.lower()
    format_suffix = Path(path.stem).suffix.lower() if suffix in _CODEC_SUFFIXES else suffix
    if path.is_dir() or format_suffix in PARQUET_SUFFIXES:
        sheet = read_parquet(path, limits).with_missing_markers(options.missing)
    elif format_suffix in JSON_SUFFIXES:
        has_lines = format_suffix != ".json"
        sheet = read_json(path, has_lines, limits).with_missing_markers(options.missing)
    else:
        if suffix in WORKBOOK_SUFFIXES:
            sheet = read_workbook(path, required_names, options.sheet, limits)
        else:
            encoding = options.encoding
            sheet = read_delimited(path, required_names, encoding, preferred_separator, limits)
        sheet = select_records(sheet.with_missing_markers(options.missing))
    if not len(sheet.row_numbers):
        raise InputError("The table has a header but no rows of data.")
    return sheet


def _check_file(path: Path) -> None:
    """Raise `InputError` for a device, an empty file or an unsupported format."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    if match := re.search(_UNSUPPORTED_SUFFIX, path.name.lower()):
        raise InputError(f"{path} is a {match[0]} file. Save the table as .csv, .xlsx or .parquet.")
