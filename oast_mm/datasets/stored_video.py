"""Random access to a video's frames, flow and masks."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from oast_mm.errors import InputError
from oast_mm.fileio.cache import ensure_cached_directory
from oast_mm.fileio.images import list_files_by_stem, read_image, write_image
from oast_mm.fileio.masks import merge_objects, read_objects
from oast_mm.fileio.sources import FrameSource
from oast_mm.flow.background import CHANGE_CHANNELS
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.flow.stores import open_flow
from oast_mm.structures.video_index import Mask, VideoEntry

JPEG_OPTIONS = (
    cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
)  # fmt: skip


class StoredVideo:
    """A video file is decoded into the cache once, because seeking in it is slow and not always exact."""

    def __init__(self, entry: VideoEntry, pipeline: FlowPipeline) -> None:
        self.entry, self.pipeline = entry, pipeline
        self.flow = open_flow(entry, pipeline)
        self.files = _list_frame_files(self.flow.source)
        self.is_static_image = len(self.files) == 1
        indices = {file.stem: index for index, file in enumerate(self.files)}
        if unmatched := [files[0] for name, files in entry.masks.items() if name not in indices]:
            raise InputError(
                f"{unmatched[0]}: {entry.path} has only {len(self.files)} frames, numbered from 0"
            )
        self.labeled_indices = sorted(indices[name] for name in entry.masks)

    def read_frame(self, index: int) -> np.ndarray:
        return read_image(self.files[index])

    def read_motion(self, index: int) -> np.ndarray:
        if self.is_static_image:
            return np.zeros((2, 2, 2 * len(self.pipeline.offsets)), np.float32)
        return self.pipeline.compute_motion(self.flow.read_flow(index).astype(np.float32))

    def read_change(self, index: int) -> np.ndarray | None:
        if self.is_static_image:
            return np.zeros((2, 2, CHANGE_CHANNELS), np.uint8) if self.pipeline.background else None
        return self.flow.read_change(index)

    def read_object_ids(self, index: int, image: np.ndarray) -> np.ndarray:
        return read_frame_labels(self.entry.masks[self.files[index].stem], image)

    def read_labels(self, index: int, image: np.ndarray) -> np.ndarray:
        return read_merged_labels(self.entry.masks[self.files[index].stem], image)


def read_merged_labels(files: Sequence[Mask], image: np.ndarray) -> np.ndarray:
    """The mask of ``image``, (h, w) uint8 with the objects merged: 0, 1 or ``VOID``."""
    objects = read_frame_labels(files, image)
    return merge_objects(objects)


def read_frame_labels(files: Sequence[Mask], image: np.ndarray) -> np.ndarray:
    """The (h, w) object ids of ``image``."""
    objects = read_objects(files)
    # Some benchmarks keep smaller masks than frames, but other proportions mean a wrong file.
    if abs(np.log(objects.shape[1] / objects.shape[0] * image.shape[0] / image.shape[1])) > 0.05:
        raise InputError(
            f"{files[0]}: is {objects.shape[1]}x{objects.shape[0]}, "
            f"but its frame is {image.shape[1]}x{image.shape[0]}"
        )
    return objects


def _list_frame_files(source: FrameSource) -> list[Path]:
    if source.has_frame_files:
        return source.files

    def decode_frames(directory: Path) -> None:
        for frame in source:
            write_image(directory / f"{frame.name}.jpg", frame.image, *JPEG_OPTIONS)
        if source.damage:
            raise InputError(f"{source.path}: {source.damage}")

    return list(
        list_files_by_stem(
            ensure_cached_directory("frames", source.compute_cache_key(), decode_frames)
        ).values()
    )
