"""Replacing a file."""

import errno
import os
import stat

import pytest

from bttkm.atomic import check_writable, write_atomically

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@requires_posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_and_a_link_are_kept(tmp_path, mode):
    target = tmp_path / "target"
    link = tmp_path / "link.csv"
    target.write_text("old")
    target.chmod(mode)
    link.symlink_to("target")
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
        assert (get_mode(temporary_path), temporary_path.suffix, target.read_text()) == (
            0o600,
            ".csv",
            "old",
        )
    assert (link.is_symlink(), target.read_text(), get_mode(target)) == (True, "new", mode)


@pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="needs permission to change a file's owner"
)
def test_the_owner_and_group_are_kept(tmp_path):
    (path := tmp_path / "theirs").touch()
    os.chown(path, 1234, 5678)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 5678, "new")


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with write_atomically(tmp_path / "new"):
        pass
    assert get_mode(tmp_path / "new") == get_mode(tmp_path / "usual")


def test_a_failure_names_the_users_path_and_leaves_nothing(tmp_path):
    with pytest.raises(FileNotFoundError) as failure:
        check_writable(tmp_path / "nowhere/a.csv")
    assert failure.value.filename == str(tmp_path / "nowhere/a.csv")
    with pytest.raises(OSError, match="No space.*a.csv"), write_atomically(tmp_path / "a.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    check_writable(tmp_path / "a.csv")
    assert list(tmp_path.iterdir()) == []


@requires_posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a file"):
        check_writable(tmp_path / "pipe")
