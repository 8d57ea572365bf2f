import errno
import re

import pytest

from oast_mm.errors import OutputError
from oast_mm.fileio.atomic import write_atomically, write_json
from oast_mm.fileio.cache import ensure_cached_directory, get_cache_directory


def test_full_disk_error_names_the_path_and_the_remedy(tmp_path):
    path = tmp_path / "a.json"
    write_json(path, 1)
    expected = f"{re.escape(str(path))}: .*No space left.*free space"
    with pytest.raises(OutputError, match=expected), write_atomically(path) as temporary_path:
        temporary_path.write_text("2")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "1\n")]


def test_unwritable_cache_error_names_the_path_and_the_variable(tmp_path, monkeypatch):
    (tmp_path / "cache").touch()
    monkeypatch.setenv("OAST_MM_CACHE", str(tmp_path / "cache"))
    expected = f"{re.escape(str(tmp_path))}.*set OAST_MM_CACHE"
    with pytest.raises(OutputError, match=expected):
        ensure_cached_directory("frames", "key", print)
    with pytest.raises(OutputError, match=expected):
        write_json(get_cache_directory("flow") / "a.json", 1)


def test_unreadable_input_is_not_reported_as_a_write_error(tmp_path):
    with pytest.raises(PermissionError), write_atomically(tmp_path / "out" / "a.json"):
        raise PermissionError(errno.EACCES, "Permission denied", str(tmp_path / "in.mp4"))
