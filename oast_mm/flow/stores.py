"""Flow on disk: the toolkit's own cache, and the precomputed flow that comes with some datasets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np

from oast_mm.errors import InputError
from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.cache import compute_digest, compute_fingerprint, get_cache_directory
from oast_mm.fileio.images import IMAGE_SUFFIXES, list_files_by_stem, read_image
from oast_mm.fileio.sources import FrameSource, open_entry
from oast_mm.ops.flow_color import convert_color_to_flow
from oast_mm.structures.frame import Frame
from oast_mm.structures.video_index import VideoEntry
from oast_mm.utils.parallel import ordered_map

from .estimators import get_cache_identity
from .pipeline import FlowPipeline, Neighbors

CACHE_FORMAT = 1
# A flow image does not record its scale, so full saturation is read as this fraction of the frame's width.
_IMAGE_FLOW_SCALE = 0.03


class FlowStore(ABC):
    """The flow of one video, by frame. Change maps are cached beside it, wherever the flow comes from."""

    def __init__(self, source: FrameSource, pipeline: FlowPipeline) -> None:
        self.source, self.pipeline = source, pipeline
        weights = pipeline.estimator_cfg.get("weights")
        weights_key = compute_fingerprint([Path(weights)]) if weights and Path(weights).is_file() else None
        settings: list[object] = [
            get_cache_identity(pipeline.estimator, pipeline.estimator_cfg),
            weights_key,
            pipeline.offsets,
            pipeline.max_size,
        ]
        if pipeline.min_size or pipeline.background:
            settings += [pipeline.min_size, pipeline.background and astuple(pipeline.background)]
        key = compute_digest(source.compute_cache_key(), *settings)
        self.directory = get_cache_directory(f"flow-v{CACHE_FORMAT}") / key

    @abstractmethod
    def read_flow(self, index: int) -> np.ndarray:
        """(h, w, 2K) flow, in fractions of the frame."""

    def read_change(self, index: int) -> np.ndarray | None:
        return np.load(self._get_path(index, "-change")) if self.pipeline.background else None

    def fill_cache(self, indices: Iterable[int]) -> int:
        """Make these frames ready to read. Returns how many had to be computed."""
        missing = {index for index in indices if self._list_missing_files(index)}
        if missing:
            for frame, neighbors in self.pipeline.iterate_neighborhoods(self.source):
                if frame.index in missing:
                    self._cache_frame(frame, neighbors)
        return len(missing)

    def read_frames(self) -> Iterator[Frame]:
        """What `FlowPipeline.attach_flow` yields, with the flow taken from this store."""

        def process_frame(neighborhood: tuple[Frame, Neighbors]) -> Frame:
            frame = neighborhood[0]
            self._cache_frame(*neighborhood)
            return self.pipeline.add_flow(frame, self.read_flow(frame.index), self.read_change(frame.index))

        return ordered_map(process_frame, self.pipeline.iterate_neighborhoods(self.source))

    def _list_suffixes(self) -> list[str]:
        """Of the files that are cached for each frame."""
        return ["-change"] if self.pipeline.background else []

    def _list_missing_files(self, index: int) -> list[str]:
        return [suffix for suffix in self._list_suffixes() if not self._get_path(index, suffix).exists()]

    def _cache_frame(self, frame: Frame, neighbors: Neighbors) -> None:
        for suffix in self._list_missing_files(frame.index):
            compute = self.pipeline.compute_change if suffix else self.pipeline.compute_flow
            with write_atomically(self._get_path(frame.index, suffix)) as temporary_path:
                np.save(temporary_path, np.asarray(compute(frame, neighbors)))

    def _get_path(self, index: int, suffix: str = "") -> Path:
        return self.directory / f"{index}{suffix}.npy"


class FlowCache(FlowStore):
    """One float16 ``.npy`` file per frame, in a directory keyed by the source's files and the pipeline."""

    def read_flow(self, index: int) -> np.ndarray:
        return np.load(self._get_path(index))

    def _list_suffixes(self) -> list[str]:
        return ["", *super()._list_suffixes()]


class PrecomputedFlow(FlowStore):
    """Forward flow as ``.flo`` files or color-wheel images, named after the frames.

    Images are converted back to vectors, so that flips and rotations give the right directions. Other
    offsets assume constant velocity. The last frame may have no file, and then uses the previous frame's.
    """

    def __init__(self, source: FrameSource, pipeline: FlowPipeline, directory: Path) -> None:
        super().__init__(source, pipeline)
        if not directory.is_dir():
            raise InputError(f"{directory}: no such directory of precomputed flow")
        paths = list_files_by_stem(directory, IMAGE_SUFFIXES) | list_files_by_stem(directory, {".flo"})
        names = [file.stem for file in source.files] if source.path.is_dir() else [f.name for f in source]
        if len(names) > 1 and names[-1] not in paths:
            names[-1] = names[-2]
        if missing := [name for name in names if name not in paths]:
            raise InputError(f"{directory}: no flow for frame {missing[0]} ({len(missing)} missing in all)")
        self.files = [paths[name] for name in names]

    def read_flow(self, index: int) -> np.ndarray:
        file = self.files[index]
        if file.suffix.lower() == ".flo":
            pixels = cv2.readOpticalFlow(str(file))
            if pixels is None:
                raise InputError(f"{file}: cannot be read as Middlebury flow")
            pixels[~(np.abs(pixels) < 1e9)] = 0  # the format's marker for unknown flow
        else:
            image = read_image(file)
            pixels = convert_color_to_flow(image) * _IMAGE_FLOW_SCALE * image.shape[1]
        flow = pixels / np.array(pixels.shape[1::-1], np.float32)
        return np.concatenate([offset * flow for offset in self.pipeline.offsets], axis=2)


def open_flow(video: VideoEntry, pipeline: FlowPipeline) -> FlowStore:
    source = open_entry(video)
    if video.flow_directory:
        return PrecomputedFlow(source, pipeline, video.flow_directory)
    return FlowCache(source, pipeline)
