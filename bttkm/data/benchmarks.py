"""The UCI benchmark sets: where each is stored, and how it becomes inputs and a target."""

import multiprocessing
import os
from lzma import LZMAError
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple
lazy from urllib.request import urlopen

import numpy as np
import pandas as pd
lazy import ucimlrepo

from bttkm.atomic import write_atomically
from bttkm.errors import InputError

PACKAGE_DIRECTORY = Path(__file__).with_name("tables")


class DatasetUnavailable(InputError):
    """The table is not on this machine and cannot be downloaded, or its file is invalid."""


class LabeledTable(NamedTuple):
    """Inputs, their target, and the task: "regression" or "classification"."""

    X: pd.DataFrame
    y: pd.Series
    task: str


class UciTable(NamedTuple):
    """The CSV file of a UCI table, and the columns that UCI calls targets and identifiers."""

    path: Path
    targets: list[str]
    identifiers: list[str]


class Source(NamedTuple):
    """A table as UCI publishes it, with its targets last."""

    file_name: str
    shape: tuple[int, int]
    numeric_column_count: int


class Benchmark(NamedTuple):
    """The first ``input_count`` columns of ``source`` predict the next one."""

    source: Source
    input_count: int
    task: str = "regression"


_ENERGY = Source("energy.csv", (768, 10), 10)
BENCHMARKS = {
    "yacht": Benchmark(Source("yacht.csv", (308, 7), 7), 6),
    "energy": Benchmark(_ENERGY, 8),
    "energy_thesis": Benchmark(_ENERGY, 9),
    "concrete": Benchmark(Source("concrete.csv", (1030, 9), 9), 8),
    "airfoil": Benchmark(Source("airfoil.csv", (1503, 6), 6), 5),
    "spambase": Benchmark(Source("spambase.csv", (4601, 58), 58), 57, "classification"),
    "adult": Benchmark(Source("adult.csv", (48842, 15), 6), 14, "classification"),
}


def load_benchmark(name: str, one_hot: bool = True) -> LabeledTable:
    """Return the complete rows of the benchmark set ``name``.

    Only adult has categories. ``one_hot`` codes them as the thesis does, dropping each first
    level, which gives 96 columns; without it they stay 14 columns.
    """
    if name not in BENCHMARKS:
        raise InputError(f"dataset must be one of {', '.join(BENCHMARKS)}, not {name}")
    benchmark = BENCHMARKS[name]
    frame = _read_source(benchmark.source)
    text_columns = frame.select_dtypes(exclude="number").columns
    for column in text_columns:  # adult has "?" for missing, and a dot after a third of its labels
        frame[column] = frame[column].str.strip(" .").replace("?", np.nan)
    frame = frame.dropna().reset_index(drop=True).astype(dict.fromkeys(text_columns, "category"))
    X = frame.iloc[:, : benchmark.input_count]
    if one_hot:
        X = pd.get_dummies(X, drop_first=True).astype(float)
    return LabeledTable(X, frame.iloc[:, benchmark.input_count], benchmark.task)


def get_cache_directory() -> Path:
    """Return the directory of downloaded tables, under ``XDG_CACHE_HOME`` or ``~/.cache``."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bttkm"


def fetch_uci_table(uci_id: int, timeout: float = 120.0) -> UciTable:
    """Return the UCI table ``uci_id``, downloading it within ``timeout`` seconds if necessary.

    It is looked for as ``uci_N.csv`` in ``BTTKM_DATA`` and in the user's cache, and otherwise
    downloaded into that cache. A file that the user saved has no targets or identifiers.
    """
    file_name = f"uci_{uci_id}.csv"
    user_paths = (directory / file_name for directory in _list_user_directories())
    path = next(filter(Path.is_file, user_paths), get_cache_directory() / file_name)
    roles_path = path.with_suffix(".roles.csv")
    if not path.is_file():
        try:
            roles_content, table_content = _download_within(uci_id, timeout)
        except Exception as error:  # ucimlrepo lets network, JSON and CSV errors through
            raise DatasetUnavailable(
                f"UCI's table {uci_id} could not be downloaded ({error}). Save "
                f"https://archive.ics.uci.edu/static/public/{uci_id}/data.csv as {file_name} in "
                f"{path.parent}, or in a directory named by the BTTKM_DATA environment variable."
            ) from error
        path.parent.mkdir(parents=True, exist_ok=True)
        for destination, content in ((roles_path, roles_content), (path, table_content)):
            with write_atomically(destination) as temporary_path:
                temporary_path.write_bytes(content)
    if not roles_path.is_file():
        return UciTable(path, [], [])
    roles = pd.read_csv(roles_path, dtype=str, keep_default_na=False).set_index("name")["role"]
    return UciTable(path, list(roles.index[roles == "Target"]), list(roles.index[roles == "ID"]))


def _list_user_directories() -> list[Path]:
    directory = os.environ.get("BTTKM_DATA")
    return [Path(directory).expanduser()] if directory else []


def _download_within(uci_id: int, timeout: float) -> tuple[bytes, bytes]:
    """Call `_download_table` on a thread that can be abandoned, since ucimlrepo has no timeout."""
    with ThreadPool(1) as pool:
        try:
            return pool.apply_async(_download_table, (uci_id,)).get(timeout)
        except multiprocessing.TimeoutError:
            raise TimeoutError(f"no answer in {timeout:g} s") from None


def _download_table(uci_id: int) -> tuple[bytes, bytes]:
    """Return the CSV contents of the table's variable roles, and of the table itself."""
    response = ucimlrepo.fetch_ucirepo(id=uci_id)
    roles_content = response.variables.to_csv(index=False).encode()
    frame = response.data.original
    if frame.select_dtypes(exclude="number").notna().all(axis=None):
        return roles_content, frame.to_csv(index=False).encode()
    # ucimlrepo parses labels such as NA and None as missing values. Only UCI's file has them.
    with urlopen(response.metadata.data_url) as file:
        return roles_content, file.read()


def _read_source(source: Source) -> pd.DataFrame:
    """Read and validate the file of ``source``, from ``BTTKM_DATA`` or else from the package."""
    candidate_paths = (
        directory / (source.file_name + suffix)
        for directory in [*_list_user_directories(), PACKAGE_DIRECTORY]
        for suffix in ("", ".xz")
    )
    path = next(filter(Path.is_file, candidate_paths))
    try:
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""]).dropna(how="all")
        _check_source_frame(frame, source)
    except (ValueError, LZMAError, EOFError) as error:
        raise DatasetUnavailable(
            f"{path}: {error}. It must be comma-separated, with a header, then {source.shape[0]} "
            f"rows of {source.shape[1]} columns, targets last. Remove it to use the package's copy."
        ) from error
    return frame


def _check_source_frame(frame: pd.DataFrame, source: Source) -> None:
    if frame.shape != source.shape:
        raise InputError("it has {} rows and {} columns".format(*frame.shape))
    numbers = frame.select_dtypes("number")
    if numbers.shape[1] != source.numeric_column_count:
        raise InputError(
            f"{numbers.shape[1]} of its columns hold numbers, not {source.numeric_column_count}"
        )
    if not np.isfinite(numbers.to_numpy(float)).all():
        raise InputError("some of its numbers are missing or infinite")
