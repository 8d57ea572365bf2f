"""The zip file that a referring benchmark's server takes."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.images import list_files_by_stem
from oast_mm.structures.video_index import VideoEntry

from .directory import OutputDirectory


def write_submission(output: OutputDirectory, videos: Iterable[VideoEntry]) -> Path:
    """Zip ``Annotations/<video>/<expression>/<frame>.png``, for ``videos`` only."""
    path = output.root / "submission.zip"
    with (
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for video in videos:
            for file in list_files_by_stem(output.get_path("masks", video.name)).values():
                archive.write(file, f"Annotations/{video.name}/{file.name}")
    return path
