import errno
import os

import pytest

from polytorch import InputError
from polytorch.io.files import write_whole


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_whole(tmp_path / "result", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_whole(tmp_path / "result", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_rename_that_a_virus_scanner_refuses_for_a_moment_is_repeated(tmp_path, monkeypatch):
    refusals, replace = iter([True, True, False]), os.replace

    def scanned(*paths):
        if next(refusals):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        replace(*paths)

    monkeypatch.setattr(os, "replace", scanned)
    write_whole(tmp_path / "result", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]
