"""Atomic writes: output goes to a hidden temporary path, which is renamed once it is complete."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .storage import shorten_name, translate_write_errors

_MAX_STEM_BYTES = 200
_TEMPORARY_NAME = re.compile(r"\.(?P<stem>.*)\.\d+\.partial(?P<suffix>\.[^.]*)?", re.DOTALL)


def remove_path(path: Path) -> None:
    """Delete a file or a directory's files. Subdirectories hold nested videos' outputs, and are kept."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
    elif any(child.is_dir() for child in path.iterdir()):
        for file in [child for child in path.iterdir() if not child.is_dir()]:
            file.unlink()
    else:  # renamed first, so that a kill cannot leave an incomplete directory under the final name
        shutil.rmtree(path.rename(_make_temporary_path(path)))


def remove_stale_temporary_files(path: Path) -> None:
    """Delete the temporary files that killed processes left for ``path``.

    The caller must be the only writer of ``path``, for example by holding its lock.
    """
    for temporary_path, destination in list_temporary_files(path.parent).items():
        if destination.name == "".join(_split_name(path)):
            _remove_temporary_path(temporary_path)


def list_temporary_files(directory: Path) -> dict[Path, Path]:
    """Map each temporary path in ``directory`` to its destination, whose name may be shortened."""
    return {
        path: directory / (match["stem"] + (match["suffix"] or ""))
        for path in directory.glob(".*.partial*")
        if (match := _TEMPORARY_NAME.fullmatch(path.name))
    }


@contextmanager
def write_atomically(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path at which to create a file or directory. On success it replaces ``path``.

    Args:
        durable: Flush the file to the disk before renaming it, so that it also survives a power failure.

    Raises:
        OutputError: If the disk is full or the directory is not writable.
    """
    temporary_path = _make_temporary_path(path)
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            if durable:
                with temporary_path.open("rb+") as file:
                    os.fsync(file.fileno())
            if temporary_path.is_dir():
                _replace_directory(temporary_path, path)
            else:
                temporary_path.replace(path)
        finally:
            with suppress(OSError):  # must not mask the error that ended the write
                _remove_temporary_path(temporary_path)


def write_json(path: Path, content: object) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _replace_directory(source: Path, destination: Path) -> None:
    remove_path(destination)
    if destination.is_dir():
        for child in list(source.iterdir()):
            child.replace(destination / child.name)
    else:
        source.replace(destination)


def _split_name(path: Path) -> tuple[str, str]:
    """Return the stem, shortened to leave room in a temporary name, and the suffix that encoders inspect."""
    suffix = path.suffix if len(os.fsencode(path.suffix)) <= 16 else ""
    return shorten_name(path.name.removesuffix(suffix), _MAX_STEM_BYTES), suffix


def _make_temporary_path(path: Path) -> Path:
    """The number is random because process ids are not unique across threads, containers or machines."""
    stem, suffix = _split_name(path)
    return path.with_name(f".{stem}.{secrets.randbits(48)}.partial{suffix}")


def _remove_temporary_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
