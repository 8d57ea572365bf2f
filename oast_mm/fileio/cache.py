"""The cache directory, and the keys of its entries."""

import hashlib
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import xxhash

from oast_mm.errors import InputError

from .storage import get_cache_root, translate_write_errors


def get_cache_directory(cache_name: str) -> Path:
    return get_cache_root() / cache_name


def compute_digest(*values: object) -> str:
    """Return a digest of JSON-like ``values`` that is the same in every process."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=str).encode())


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_fingerprint(files: Iterable[Path]) -> str:
    """Return a digest that changes when any of ``files`` is moved, replaced or edited."""
    return compute_digest(
        [(file.resolve(), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
    )


def ensure_cached_directory(cache_name: str, key: str, fill: Callable[[Path], None]) -> Path:
    """Return a directory that ``fill`` writes once. Of concurrent processes, the first to finish wins."""
    directory = get_cache_directory(cache_name) / key
    if directory.exists():
        return directory
    with translate_write_errors(directory):
        directory.parent.mkdir(parents=True, exist_ok=True)
        temporary_directory = Path(tempfile.mkdtemp(prefix=".partial-", dir=directory.parent))
        try:
            fill(temporary_directory)
            temporary_directory.rename(directory)
        except OSError:
            if not directory.exists():
                raise
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)
    return directory


def resolve_directory(path: str | Path) -> Path:
    """Return ``path`` itself or, for a zip file, a cached directory with its contents."""
    path = Path(path)
    if path.suffix.lower() != ".zip" or not path.is_file():
        return path
    try:
        with zipfile.ZipFile(path) as archive:
            return ensure_cached_directory("archives", compute_fingerprint([path]), archive.extractall)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path}: {error}") from error
