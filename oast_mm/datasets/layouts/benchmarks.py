"""Benchmarks that need little more than their directory patterns."""

from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

from oast_mm.fileio.images import list_visible_children
from oast_mm.registry import LAYOUTS
from oast_mm.structures.video_index import Mask

from .base import Pattern, PatternLayout


@LAYOUTS.register_module()
class YouTubeVOS(PatternLayout):
    patterns = (Pattern("{split}/JPEGImages/*", "{split}/Annotations/*"),)
    split_names: ClassVar = {"val": ("valid",)}


@LAYOUTS.register_module()
class YouTubeObjects(PatternLayout):
    """Each shot is a video, named ``<class>_<video>_<shot>``."""

    patterns = (Pattern("*/data/*/shots/*/images", "*/data/*/shots/*/labels"),)


@LAYOUTS.register_module(name=["DAVSOD", "ViSal", "MCL"])
class SaliencyBenchmark(PatternLayout):
    """As bundled with DAVSOD's tool, or as DAVSOD's own download names its masks."""

    patterns = (Pattern("*/Imgs", "*/ground-truth"), Pattern("*/Imgs", "*/GT_object_level"))


@LAYOUTS.register_module()
class SegTrackV2(PatternLayout):
    """Where a video has several objects, each has a numbered directory of masks."""

    patterns = (Pattern("JPEGImages/*", "GroundTruth/*"),)

    def pair_masks(self, frames: Collection[str], directory: Path) -> dict[str, tuple[Mask, ...]]:
        masks: dict[str, tuple[Mask, ...]] = {}
        for object_directory in [child for child in list_visible_children(directory) if child.is_dir()] or [
            directory
        ]:
            for frame, files in super().pair_masks(frames, object_directory).items():
                masks[frame] = masks.get(frame, ()) + files
        return {frame: masks[frame] for frame in frames if frame in masks}
