"""The text files that come with datasets: split lists, expressions and annotations."""

import json
from pathlib import Path, PureWindowsPath
from typing import Any

import charset_normalizer

from oast_mm.errors import InputError

from .images import IMAGE_SUFFIXES


def read_text(path: Path) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252. Ref-DAVIS17 itself mixes encodings."""
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path}: cannot be decoded as text; save it as UTF-8")
    return str(text)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: not JSON ({error})") from error


def read_split_list(path: Path) -> list[str]:
    """Return the video names in a list of names, or of DAVIS-2016's frame and mask paths."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    entries = [PureWindowsPath(line) for line in lines if line]  # accepts both path separators
    names = [
        (entry.suffix.lower() in IMAGE_SUFFIXES and entry.parent.name) or entry.as_posix()
        for entry in entries
    ]
    if not names:
        raise InputError(f"{path}: lists no videos")
    return list(dict.fromkeys(names))


def validate_path_component(name: object, origin: Path) -> str:
    """Return ``name``, read from the file ``origin``, after checking that it is a single path component."""
    if str(name) in ("", ".", "..") or set(str(name)) & set("/\\:\0"):
        raise InputError(f"{origin}: {name!r} cannot be the name of a file or directory")
    return str(name)
