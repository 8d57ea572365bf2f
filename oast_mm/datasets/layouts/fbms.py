"""FBMS-59, whose masks come in two generations."""

import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

from oast_mm.fileio.images import IMAGE_SUFFIXES, list_visible_children
from oast_mm.registry import LAYOUTS
from oast_mm.structures.video_index import Mask

from .base import Pattern, PatternLayout, pair_by_name


@LAYOUTS.register_module()
class FBMS(PatternLayout):
    """Every labeled region counts as foreground."""

    patterns = (Pattern("{split}/*", "{split}/*/GroundTruth"),)
    split_names: ClassVar = {
        "train": ("Trainingset",),
        "val": ("Testset", "test"),
        "test": ("Testset", "val"),
    }

    def pair_masks(self, frames: Collection[str], directory: Path) -> dict[str, tuple[Mask, ...]]:
        files = [
            f
            for f in list_visible_children(directory)
            if f.suffix.lower() in IMAGE_SUFFIXES and "PROB" not in f.name
        ]
        # Beside the newer `_gt.ppm` masks, the `.pgm` files are not masks.
        masks = [file for file in files if file.stem.endswith("_gt")] or files
        frame_by_mask = _read_frame_names(directory, {mask.name for mask in masks})
        return pair_by_name(frames, {frame_by_mask.get(m.name, m.stem.removesuffix("_gt")): m for m in masks})


def _read_frame_names(directory: Path, masks: Collection[str]) -> dict[str, str]:
    """The definition file names each mask and then its frame, which may be numbered differently."""
    text = " ".join(file.read_text(encoding="latin-1") for file in directory.glob("*.dat"))
    names = re.findall(r"\S+\.(?:pgm|ppm|jpg|png)\b", text)
    return {mask: Path(frame).stem for mask, frame in pairwise(names) if mask in masks and frame not in masks}
