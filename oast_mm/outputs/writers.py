"""The output types of ``--save``. Each writer saves one video's results."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from oast_mm.fileio.images import write_image
from oast_mm.fileio.masks import write_labels
from oast_mm.fileio.native_image import ColorSpace, NativeFrame
from oast_mm.fileio.sources import FrameSource
from oast_mm.fileio.video_encoder import H264, PRORES_4444, VP9_ALPHA, Encoding, VideoEncoder
from oast_mm.outputs.base import Writer
from oast_mm.outputs.coco import CocoWriter
from oast_mm.outputs.tracks import TrackWriter
from oast_mm.structures.frame import FrameResult
from oast_mm.visualization.overlay import draw_overlay, make_cutout


class MaskWriter(Writer):
    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        if not result.has_prompt_ids:
            write_image(self.path / f"{result.name}.png", result.mask)
        else:
            write_labels(self.path / f"{result.name}.png", result.labels)


class ObjectWriter(Writer):
    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        write_labels(self.path / f"{result.name}.png", result.labels)


class ProbabilityWriter(Writer):
    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        write_image(self.path / f"{result.name}.png", result.probability_uint8)


class PngCutoutWriter(Writer):
    """Writes unsigned samples unchanged. Float and signed ones are scaled to 16 bits."""

    needs_frame = True

    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        assert frame is not None
        native = frame.native
        pixels = native.pixels if native.pixels.dtype == np.uint16 else native.normalize_pixels()
        cutout = make_cutout(pixels, result.probability, native.alpha)
        write_image(self.path / f"{result.name}.png", cutout, color_space=native.color_space)


class VideoWriter(Writer):
    needs_frame = True
    encoding: ClassVar[Encoding]

    def __init__(self, path: Path, source: FrameSource) -> None:
        super().__init__(path, source)
        self.encoder = VideoEncoder(path, source, self.encoding)

    def close(self) -> None:
        self.encoder.close()


class OverlayWriter(VideoWriter):
    suffix, encoding = ".mp4", H264

    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        assert frame is not None
        color_space = frame.native.color_space if frame.native.color_space.is_standard else ColorSpace()
        self.encoder.write_frame(draw_overlay(frame.image, result.labels), color_space, frame)


class ProResCutoutWriter(VideoWriter):
    suffix, encoding = ".mov", PRORES_4444

    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        assert frame is not None
        native = frame.native
        if native.color_space.icc_profile:  # few players read a video's ICC profile
            pixels, color_space = native.convert_to_srgb(), ColorSpace()
        else:
            pixels, color_space = native.normalize_pixels(), native.color_space
        self.encoder.write_frame(make_cutout(pixels, result.probability, native.alpha), color_space, frame)


class WebMCutoutWriter(ProResCutoutWriter):
    suffix, encoding = ".webm", VP9_ALPHA


WRITERS: dict[str, type[Writer]] = {
    "masks": MaskWriter,
    "objects": ObjectWriter,
    "tracks": TrackWriter,
    "overlay": OverlayWriter,
    "probabilities": ProbabilityWriter,
    "cutout": ProResCutoutWriter,
    "cutout-webm": WebMCutoutWriter,
    "cutout-png": PngCutoutWriter,
    "coco": CocoWriter,
}
