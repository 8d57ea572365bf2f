"""Limits and errors of the file system."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import xxhash

from oast_mm.errors import OutputError

MAX_NAME_BYTES = 255
_NO_SPACE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_NOT_WRITABLE_ERRORS = {errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST}


def get_cache_root() -> Path:
    return Path(os.environ.get("OAST_MM_CACHE") or platformdirs.user_cache_dir("oast_mm"))


def shorten_name(name: str, max_bytes: int) -> str:
    """Return ``name`` if it fits in ``max_bytes``, and otherwise a prefix of it followed by its digest."""
    encoded = os.fsencode(name)
    if len(encoded) <= max_bytes:
        return name
    digest = f"~{xxhash.xxh3_64_hexdigest(encoded)}"
    return encoded[: max_bytes - len(digest)].decode(errors="ignore") + digest


def append_suffix(path: Path, suffix: str) -> Path:
    """Append ``suffix``, shortening the name where the result would exceed ``MAX_NAME_BYTES``."""
    return path.with_name(shorten_name(path.name, MAX_NAME_BYTES - len(suffix)) + suffix)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OutputError` that names ``path`` and the remedy if its disk is full or not writable."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_SPACE_ERRORS:
            remedy = "free space on that disk"
        elif error.errno in _NOT_WRITABLE_ERRORS and _is_destination_error(error, path):
            remedy = "make that directory writable"
        else:
            raise
        is_cached = path.is_relative_to(get_cache_root())
        alternative = "set OAST_MM_CACHE to another directory" if is_cached else "choose another directory"
        raise OutputError(
            f"{path}: cannot be written ({error.strerror}); {remedy}, or {alternative}"
        ) from error


def _is_destination_error(error: OSError, path: Path) -> bool:
    """Distinguish a failure to write ``path`` from a failure to read an input meanwhile."""
    if not isinstance(error.filename, str | Path):
        return error.errno == errno.EROFS
    failed_path, directory = Path(error.filename).absolute(), path.absolute().parent
    return failed_path.is_relative_to(directory) or directory.is_relative_to(failed_path)
