"""The container of a model file: a zip archive of a JSON header and flat ``.npy`` arrays."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bttkm.atomic import write_atomically
from bttkm.errors import InputError
from bttkm.resources import get_available_memory
from bttkm.serialization import CorruptModelError, require

HEADER_MEMBER = "bttkm_model"
ZIP_HEADER_BYTES = 30  # before the name of the first member
# Weights hardly compress, and a triangular factor is half zeros.
MAX_COMPRESSION_RATIO = 100
UNCHECKED_BYTES = 1e8  # of uncompressed size, for which any ratio is accepted
# Every error that a file's values can cause in the reader or in the model's first prediction.
CORRUPTION_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    CorruptModelError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


class Archive(NamedTuple):
    """A model file's JSON ``header``, and the flat ``arrays`` that it refers to by name."""

    header: dict[str, Any]
    arrays: Mapping[str, np.ndarray]


def write_archive(archive: Archive, path: str | os.PathLike[str]) -> None:
    """Write ``archive`` to ``path`` atomically, with the header as its first member."""
    text = json.dumps(archive.header, separators=(",", ":"), allow_nan=False)
    members = {HEADER_MEMBER: np.frombuffer(text.encode(), np.uint8), **archive.arrays}
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_file:
            for name, array in members.items():
                with zip_file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def read_archive(path: Path) -> Archive:
    """Read ``path``. Raise `InputError` if it is foreign, truncated or too large to decompress."""
    if not is_model_file(path):
        cause = "empty" if path.stat().st_size == 0 else "not a bttkm model file"
        raise InputError(f"{path} is {cause}.")
    max_byte_count = min(
        MAX_COMPRESSION_RATIO * path.stat().st_size + UNCHECKED_BYTES, get_available_memory()
    )
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as npz_file:
            byte_count = sum(entry.file_size for entry in npz_file.zip.infolist())
            require(byte_count <= max_byte_count, f"it decompresses to {byte_count / 1e9:,.1f} GB")
            arrays = dict(npz_file)
        header = json.loads(arrays.pop(HEADER_MEMBER).tobytes())
        version = header["version"]
        require(type(version) is int and version > 0, f"its version is {version!r:.40}")
        require(not header.get("basis") or header["basis"]["name"], "its basis has no name")
    except (*CORRUPTION_ERRORS, OSError) as error:
        raise InputError(f"{path} is a truncated or damaged model file ({error}).") from error
    return Archive(header, arrays)


def is_model_file(path: Path) -> bool:
    """Return whether ``path`` starts as a model file does, even if it is truncated."""
    with path.open("rb") as file:
        prefix = file.read(ZIP_HEADER_BYTES + len(HEADER_MEMBER))
    return prefix.startswith(b"PK") and prefix.endswith(HEADER_MEMBER.encode())
