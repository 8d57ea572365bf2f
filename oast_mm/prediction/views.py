"""Rules that select test-time views of a frame."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oast_mm.ops.regions import compute_bounding_box, find_components, group_components
from oast_mm.ops.views import Box, View
from oast_mm.registry import VIEWS
from oast_mm.structures.frame import Size

_BOX_GRID_SIZE = 48


class ViewRule(Protocol):
    """``weight`` is the weight of each of the rule's views in the average."""

    weight: float

    def __call__(self, size: Size, coarse_mask: np.ndarray, rng: np.random.Generator, /) -> list[View]:
        """Any number of views, given the model's input size and the identity view's (H, W) probabilities."""


@VIEWS.register_module()
@dataclass
class FullFrameView:
    """The uncropped frame, flipped horizontally if ``flip``."""

    weight: float = 1.0
    flip: bool = False

    def __call__(self, size: Size, coarse_mask: np.ndarray, rng: np.random.Generator) -> list[View]:
        return [View(size, flip=self.flip)]


@VIEWS.register_module()
@dataclass
class ColorView(FullFrameView):
    """Brightness, contrast and saturation each change by up to ``strength``."""

    strength: float = 0.3

    def __call__(self, size: Size, coarse_mask: np.ndarray, rng: np.random.Generator) -> list[View]:
        brightness, contrast, saturation = 1 + rng.uniform(-self.strength, self.strength, 3)
        return [View(size, flip=self.flip, color_factors=(brightness, contrast, saturation))]


@VIEWS.register_module()
@dataclass
class ScaleView(FullFrameView):
    """A random one of ``scales``, with height and width rounded to a ``multiple`` (the backbone's stride)."""

    scales: tuple[float, ...] = (0.5, 0.75, 1.25, 1.5)
    multiple: int = 32

    def __call__(self, size: Size, coarse_mask: np.ndarray, rng: np.random.Generator) -> list[View]:
        scale = rng.choice(self.scales)
        height, width = (max(1, round(length * scale / self.multiple)) * self.multiple for length in size)
        return [View((height, width), flip=self.flip)]


@VIEWS.register_module()
@dataclass
class CropView(FullFrameView):
    """Crops around the foreground of the coarse mask; see `compute_bounding_box`.

    Attributes:
        threshold: The probability above which a pixel is foreground.
        min_threshold: In a mask of low confidence, the threshold drops to half the maximum probability, but
            not below this value, so that small objects get a crop.
        max_crops: Distant objects get one crop each, up to this count.
        min_area_ratio: A component is an object if it has this fraction of the largest one's area. Smaller
            ones join the nearest object's crop, because anything is salient in its own crop.
    """

    margin: float = 0.12
    min_crop_ratio: float = 0.2
    threshold: float = 0.4
    min_threshold: float = 0.1
    max_crops: int = 3
    min_area_ratio: float = 0.4

    def __call__(self, size: Size, coarse_mask: np.ndarray, rng: np.random.Generator) -> list[View]:
        foreground = coarse_mask > np.clip(coarse_mask.max() / 2, self.min_threshold, self.threshold)
        groups = group_components(find_components(foreground, 0.05), self.min_area_ratio, self.max_crops)
        boxes = (compute_bounding_box(group, self.margin, self.min_crop_ratio) for group in groups)
        return [View(size, _quantize_box(box), self.flip) for box in boxes if box]


def _quantize_box(box: Box) -> Box:
    """Nearly equal boxes become equal, so that the student can reuse the features of the teacher's crop."""
    left, top, right, bottom = (round(edge * _BOX_GRID_SIZE) / _BOX_GRID_SIZE for edge in box)
    return left, top, max(right, left + 1 / _BOX_GRID_SIZE), max(bottom, top + 1 / _BOX_GRID_SIZE)
