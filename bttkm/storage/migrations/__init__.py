"""The released versions of the model file. Each is upgraded to the next, from header to header."""

from collections.abc import Callable
from typing import Any

from bttkm.storage.archive import Archive
from bttkm.storage.migrations import legacy_models, version_1, version_2

legacy_models.register_records()


def upgrade_archive(archive: Archive, basis: Callable[..., Any] | None) -> Archive:
    """Return ``archive`` in the current version. ``basis`` is the user's basis function, if any."""
    if archive.header["version"] == 1:
        archive = version_1.upgrade_archive(archive, basis)
    if archive.header["version"] == 2:
        archive = version_2.upgrade_archive(archive)
    return archive
