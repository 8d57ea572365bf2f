"""The masks of referring datasets, which are stored within other files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from pycocotools import mask as coco_mask

from oast_mm.errors import InputError

from .images import open_image
from .masks import read_labels


class RunLengthEncoding(TypedDict):
    size: list[int]  # height, width
    counts: list[int] | str | bytes  # a list is uncompressed


type Segmentation = list[list[float]] | RunLengthEncoding  # the list holds polygons


@dataclass(frozen=True, slots=True)
class ObjectInFile:
    """One object of a label image."""

    path: Path
    object_id: int

    def read(self) -> np.ndarray:
        return (read_labels(self.path) == self.object_id).view(np.uint8)

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True, slots=True)
class CocoMask:
    """The union of COCO polygons or RLE masks, any of which may be None, on the image at ``frame``."""

    frame: Path
    segmentations: Sequence[Segmentation | None]

    def read(self) -> np.ndarray:
        with open_image(self.frame) as image:
            union = np.zeros((image.height, image.width), np.uint8)
        segmentation: Any
        for segmentation in filter(None, self.segmentations):
            if isinstance(segmentation, list):
                # Fewer than three points enclose no area, and pycocotools would read two points as a box.
                if not (polygons := [polygon for polygon in segmentation if len(polygon) >= 6]):
                    continue
                segmentation = coco_mask.merge(coco_mask.frPyObjects(polygons, *union.shape))
            elif tuple(segmentation["size"]) != union.shape:
                raise InputError(f"{self}: has {segmentation['size']} rows and columns, unlike its frame")
            elif isinstance(segmentation["counts"], list):
                segmentation = coco_mask.frPyObjects(segmentation, *union.shape)
            union |= coco_mask.decode(segmentation)
        return union

    def __str__(self) -> str:
        return f"the mask of {self.frame}"
