"""An output directory, and the manifest of the files in it that the runner wrote.

A run writes into a staging directory, and is then published. The files of an earlier run are
removed only if the manifest lists them, they are unchanged, and the new run has succeeded.
"""

import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from bttkm.atomic import write_atomically
from bttkm.errors import InputError
from bttkm.text import format_count

MANIFEST_FILE = ".manifest.json"


@dataclass
class Manifest:
    """The SHA-256 digest of each file that the runner wrote, by relative path.

    ``data_files`` are those from which ``redraw=`` makes the others.
    """

    digests: dict[str, str] = field(default_factory=dict)
    data_files: list[str] = field(default_factory=list)

    @classmethod
    def read_from(cls, directory: Path) -> Self:
        """Read the manifest of ``directory``. An absent or corrupt one lists no file."""
        try:
            content = json.loads((directory / MANIFEST_FILE).read_bytes())
            digests = {
                name: digest for name, digest in content["digests"].items() if _is_inside(name)
            }
            return cls(digests, list(filter(_is_inside, content["data_files"])))
        except FileNotFoundError, ValueError, LookupError, TypeError, AttributeError:
            return cls()

    def write_to(self, directory: Path) -> None:
        """Replace the manifest of ``directory``."""
        with write_atomically(directory / MANIFEST_FILE) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(self), indent=1, sort_keys=True) + "\n")


def list_hydra_files(output_directory: Path, output_subdir: str | None) -> list[Path]:
    """Return the files that Hydra writes in ``hydra.output_subdir`` before a job starts."""
    if output_subdir is None:
        return []
    names = ("config.yaml", "hydra.yaml", "overrides.yaml")
    return [output_directory / output_subdir / name for name in names]


def check_no_overwrite(input_paths: Sequence[Path], output_paths: Iterable[Path]) -> None:
    """Raise an InputError if one of ``output_paths`` is the same file as one of ``input_paths``."""
    for path in output_paths:
        if _is_among(path, input_paths):
            raise InputError(
                f"The results would overwrite the input {path}. Rename it, or choose another "
                "directory with hydra.run.dir= or hydra.sweep.dir=."
            )


def copy_file(source: Path, destination: Path) -> None:
    """Copy ``source`` to ``destination`` atomically, creating its parent directories."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(destination) as temporary_path:
        shutil.copyfile(source, temporary_path)


class StagedOutputs:
    """Files that are written in ``directory``, and then published in ``output_directory``.

    None of ``input_paths`` is ever overwritten or removed.
    """

    def __init__(self, output_directory: Path, input_paths: Sequence[Path] = ()) -> None:
        output_directory.mkdir(parents=True, exist_ok=True)
        self.output_directory = output_directory
        self.input_paths = input_paths
        self.directory = Path(tempfile.mkdtemp(prefix="unpublished_", dir=output_directory))

    def publish_files(
        self,
        *,
        should_remove_stale: bool,
        data_files: Sequence[str] = (),
        other_paths: Iterable[Path] = (),
    ) -> int:
        """Move the staged files into the output directory, and record them in its manifest.

        ``other_paths`` are files of this run that are there already, such as Hydra's. The earlier
        run's remaining files are removed if ``should_remove_stale``, and otherwise stay in the
        manifest. Return how many of them remain.
        """
        staged_paths = [path for path in self.directory.rglob("*") if path.is_file()]
        paths = [self.output_directory / path.relative_to(self.directory) for path in staged_paths]
        try:
            check_no_overwrite(self.input_paths, paths)
        except InputError as error:
            raise InputError(f"{error} They were left in {self.directory}.") from None
        for staged_path, path in zip(staged_paths, paths, strict=True):
            copy_file(staged_path, path)
        self.remove_staging()

        digests = {
            path.relative_to(self.output_directory).as_posix(): _compute_digest(path)
            for path in [*paths, *other_paths]
            if path.is_file() and path.is_relative_to(self.output_directory)
        }
        stale_digests = self._find_stale_files(digests)
        if should_remove_stale:
            for name in stale_digests:
                self._remove_file(name)
            stale_digests = {}
        Manifest(stale_digests | digests, list(data_files)).write_to(self.output_directory)
        return len(stale_digests)

    def remove_staging(self) -> None:
        """Remove the staging directory."""
        shutil.rmtree(self.directory)

    def _find_stale_files(self, new_digests: dict[str, str]) -> dict[str, str]:
        """Return the digests of the unchanged outputs that this run did not write or read."""
        stale_digests = {}
        for name, digest in Manifest.read_from(self.output_directory).digests.items():
            path = self.output_directory / name
            if name in new_digests or not path.is_file() or _is_among(path, self.input_paths):
                continue
            if _compute_digest(path) == digest:
                stale_digests[name] = digest
        return stale_digests

    def _remove_file(self, name: str) -> None:
        """Remove the output ``name``, and the subdirectories that this leaves empty."""
        (self.output_directory / name).unlink()
        with suppress(OSError):  # the first directory that is not empty ends the loop
            for parent in Path(name).parents[:-1]:
                (self.output_directory / parent).rmdir()


def report_stale_files(stale_count: int, output_directory: Path) -> None:
    """Tell the user that a failed run has left ``stale_count`` earlier files beside its own."""
    if stale_count:
        print(
            f"{output_directory} keeps {format_count(stale_count, 'file')} of an earlier run, "
            "because this one did not succeed.",
            file=sys.stderr,
        )


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _is_among(path: Path, other_paths: Sequence[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in other_paths)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
