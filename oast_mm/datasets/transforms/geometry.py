"""Flip, crop and rotation, applied to the frame, its flow vectors and its mask together."""

from dataclasses import replace

import numpy as np
from mmcv.transforms import BaseTransform

from oast_mm.ops.regions import compute_bounding_box, find_components
from oast_mm.ops.views import Box, View
from oast_mm.registry import TRANSFORMS
from oast_mm.structures.frame import Size


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """Draws one `View` and applies it to ``img``, ``flow``, ``change`` and the label maps.

    Args:
        crop: The minimum fraction of each edge that an ordinary crop keeps.
        max_angle: In degrees, either way.
        zoom_prob: How often to crop loosely around the object instead, as crop refinement does.
        background_prob: How often to crop beside the object instead, to teach empty masks.
        tile_prob: How often to crop a random tile of 0.35 to 0.7 of the frame instead.
        color_strength: Brightness, contrast and saturation each change by up to this fraction.
    """

    def __init__(
        self,
        size: Size,
        flip_prob: float = 0.5,
        crop: float = 0.8,
        max_angle: float = 10.0,
        zoom_prob: float = 0.0,
        background_prob: float = 0.0,
        tile_prob: float = 0.0,
        color_strength: float = 0.0,
    ) -> None:
        self.size, self.flip_prob, self.crop, self.max_angle = (size[0], size[1]), flip_prob, crop, max_angle
        self.zoom_prob, self.background_prob, self.tile_prob = zoom_prob, background_prob, tile_prob
        self.color_strength = color_strength

    def transform(self, results: dict) -> dict:
        labels = results.get("gt_seg_map")
        object_box = None if labels is None else self._sample_object_crop(labels == 1)
        box = object_box or _sample_crop(self.crop, 1)
        view = View(
            self.size, box, np.random.rand() < self.flip_prob, np.random.uniform(-1, 1) * self.max_angle
        )
        if self.color_strength:
            view = replace(view, color_factors=tuple(1 + self.color_strength * np.random.uniform(-1, 1, 3)))
        results.update(img=view.image(results["img"]), flow=view.flow(results["flow"]))
        if results.get("change") is not None:
            results["change"] = view.warp_map(results["change"])
        for key in results.keys() & {"gt_seg_map", "gt_instance_map"}:
            results[key] = view.labels(results[key])
        return results

    def _sample_object_crop(self, mask: np.ndarray) -> Box | None:
        choice = np.random.rand()
        if choice < self.zoom_prob:
            components = find_components(mask, 0.05) if self.tile_prob else []
            if len(components) > 1 and np.random.rand() < 0.4:
                mask = components[np.random.randint(len(components))]
            box = compute_bounding_box(mask, np.random.uniform(0.1, 0.45), min_crop_ratio=0.25)
            if box:
                # A predicted box is never exact.
                lengths = np.tile(np.subtract(box[2:], box[:2]), 2)
                return tuple(np.clip(box + np.random.uniform(-0.1, 0.1, 4) * lengths, 0, 1))
        elif choice > 1 - self.tile_prob:
            return _sample_crop(0.35, 0.7)
        elif choice < self.zoom_prob + self.background_prob and (box := compute_bounding_box(mask, 0.02)):
            margins = [(0, 0, box[0], 1), (box[2], 0, 1, 1), (0, 0, 1, box[1]), (0, box[3], 1, 1)]
            candidates = [b for b in margins if min(b[2] - b[0], b[3] - b[1]) > 0.25]
            if candidates:
                return candidates[np.random.randint(len(candidates))]
        return None


def _sample_crop(min_ratio: float, max_ratio: float) -> Box:
    width, height = np.random.uniform(min_ratio, max_ratio, 2)
    left, top = np.random.uniform(0, 1 - width), np.random.uniform(0, 1 - height)
    return left, top, left + width, top + height
