"""The byte stream of a text file: decompression, and a size check ahead of parsing."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np

from bttkm.data.reader.options import SizeLimits
from bttkm.errors import InputError
from bttkm.text import format_list

CHUNK_BYTES = 1 << 22
# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
DECOMPRESSION_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Open ``path`` for reading, decompressed as its suffix says. Raise `InputError` if corrupt."""
    suffix = path.suffix.lower()
    opener = _open_zip_member if suffix == ".zip" else _OPENERS.get(suffix, open)
    try:
        with opener(path, "rb") as stream:
            yield stream
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"{path} is damaged or cannot be read ({error}).") from None


def _open_zip_member(path: Path, mode: str) -> IO[bytes]:
    """Open the only data file of a zip archive. Directories and macOS metadata are ignored."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = list(filter(_is_data_member, archive.namelist()))
            if len(names) == 1 and not names[0].lower().endswith((".xlsx", ".xls", ".parquet")):
                return archive.open(names[0])  # the member keeps the file open
    except ValueError as error:  # a corrupt name or offset
        raise zipfile.BadZipFile(error) from None
    raise InputError(
        f"{path} must hold exactly one text file, but it holds {format_list(names) or 'none'}. "
        "Extract the table first."
    )


def _is_data_member(name: str) -> bool:
    is_metadata = "__MACOSX/" in name or PurePosixPath(name).name.startswith(".")
    return not is_metadata and not name.endswith("/")


class StreamCounts(NamedTuple):
    """The number of line breaks outside quotes, and the number of quotation marks."""

    row_count: int
    quote_count: int


def scan_stream(stream: IO[bytes], limits: SizeLimits) -> StreamCounts:
    """Count the rows and the quotation marks of ``stream``, and rewind it.

    This is far faster than parsing and takes constant memory. Raise `InputError` as soon as the
    content exceeds the byte limit.
    """
    break_counts = dict.fromkeys(b"\n\r", 0)
    quote_count = 0
    byte_count = 0
    while chunk := stream.read(CHUNK_BYTES):
        byte_count += len(chunk)
        limits.check_count("bytes", byte_count)
        characters = np.frombuffer(chunk, np.uint8)
        quote_offsets = np.flatnonzero(characters == ord('"'))
        for line_break in break_counts:
            offsets = np.flatnonzero(characters == line_break)
            preceding_quotes = quote_count + np.searchsorted(quote_offsets, offsets)
            break_counts[line_break] += int(np.count_nonzero(preceding_quotes % 2 == 0))
        quote_count += len(quote_offsets)
    stream.seek(0)
    return StreamCounts(max(break_counts.values()), quote_count)
