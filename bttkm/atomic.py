"""Writing a file so that a reader never sees half of it."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file with the suffix of ``path``, which it replaces on success.

    A replaced file keeps its permissions and, where allowed, its owner and group. A symbolic
    link keeps pointing to it. An `OSError` names ``path``, and never the temporary file.
    """
    with _create_temporary_file(path) as (temporary_path, target_path):
        yield temporary_path
        if target_path.exists():
            _copy_owner(target_path, temporary_path)
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `OSError` that `write_atomically` would start with, and leave ``path`` as it is."""
    with _create_temporary_file(path):
        pass


def _copy_owner(source: Path, copy: Path) -> None:
    """Give ``copy`` the group and owner of ``source``, as far as this user may.

    The same mode under another group would grant access to other users.
    """
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(copy, -1, source.stat().st_gid)
            os.chown(copy, source.stat().st_uid, -1)


@contextmanager
def _create_temporary_file(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a new empty file beside the target of ``path``, and that target with links resolved."""
    target_path = Path(os.path.realpath(path))
    temporary_path = target_path.parent / f".{uuid4().hex}{Path(path).suffix}"
    try:
        if target_path.exists() and not target_path.is_file():
            raise OSError(errno.EINVAL, "It is a directory or a device, not a file")
        temporary_path.touch(0o600 if target_path.exists() else 0o666, exist_ok=False)
        try:
            yield temporary_path, target_path
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        internal_names = (str(temporary_path), str(target_path))
        if error.filename is not None and str(error.filename) not in internal_names:
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
