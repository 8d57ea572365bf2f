"""Transforms of a clip and its referring expression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from oast_mm.ops.text import swap_left_right
from oast_mm.ops.views import FULL_FRAME, Box, View
from oast_mm.registry import TRANSFORMS, ComponentConfig, build_component


@TRANSFORMS.register_module()
@dataclass
class RandomClipView(BaseTransform):
    """Applies one random flip, crop and resize to all frames. A flip swaps "left" and "right" in ``text``.

    Attributes:
        scales: Candidate short-edge sizes.
        max_size: Upper bound of the long edge.
        static_image_max_angle: Maximum rotation, in degrees, of each repetition of a static image.
        static_image_max_shift: Its maximum translation, as a fraction of the frame.
    """

    scales: Sequence[int] = (288, 320, 352, 392, 416, 448, 480, 512)
    max_size: int = 640
    flip_prob: float = 0.5
    crop_prob: float = 0.5
    static_image_max_angle: float = 20.0
    static_image_max_shift: float = 0.1

    def transform(self, results: dict) -> dict:
        image_size = np.array(results["img"][0].shape[1::-1])
        box = _sample_crop_box(image_size) if np.random.rand() < self.crop_prob else FULL_FRAME
        crop_size = np.subtract(box[2:], box[:2]) * image_size
        scale = min(np.random.choice(self.scales) / crop_size.min(), self.max_size / crop_size.max())
        width, height = (crop_size * scale).round().astype(int).tolist()
        views = [View((height, width), box, np.random.rand() < self.flip_prob)] * len(results["img"])
        if results["is_static_image"]:
            views = [views[0], *map(self._jitter_view, views[1:])]
            views = [views[index] for index in np.random.permutation(len(views))]
        results["img"] = [view.image(image) for view, image in zip(views, results["img"], strict=True)]
        results["gt_seg_map"] = [
            view.labels(mask) for view, mask in zip(views, results["gt_seg_map"], strict=True)
        ]
        results["text"] = swap_left_right(results["text"]) if views[0].flip else results["text"]
        return results

    def _jitter_view(self, view: View) -> View:
        shift = np.tile(np.random.uniform(-self.static_image_max_shift, self.static_image_max_shift, 2), 2)
        return replace(
            view, box=tuple(view.box + shift), angle=np.random.uniform(-1, 1) * self.static_image_max_angle
        )


def _sample_crop_box(image_size: np.ndarray) -> Box:
    """A crop of 384 to 600 pixels per edge, from the frame resized to a short edge of 400, 500 or 600."""
    scaled = image_size * np.random.choice([400, 500, 600]) / image_size.min()
    crop_size = np.random.uniform(384, np.minimum(600, scaled)) / scaled
    start = np.random.uniform(0, 1 - crop_size)
    return start[0], start[1], start[0] + crop_size[0], start[1] + crop_size[1]


@TRANSFORMS.register_module()
class PerFrameTransform(BaseTransform):
    """Applies an image ``transform`` to each frame with independent random parameters."""

    def __init__(self, transform: ComponentConfig) -> None:
        self.wrapped = build_component(TRANSFORMS, transform)

    def transform(self, results: dict) -> dict:
        return results | dict(img=[self.wrapped(dict(img=image))["img"] for image in results["img"]])


@TRANSFORMS.register_module()
class PackClipInputs(BaseTransform):
    """Packs (T, H, W, 3) ``inputs`` and a `SegDataSample` with ``text``, ``gt_sem_seg`` and ``boxes``."""

    def transform(self, results: dict) -> dict:
        masks = (np.stack(results["gt_seg_map"]) == 1).view(np.uint8)
        # ReferFormer's box coordinates are inclusive.
        boxes = [(x, y, x + w - 1, y + h - 1) for x, y, w, h in map(cv2.boundingRect, masks)]
        sample = SegDataSample(
            metainfo=dict(text=results["text"]),
            gt_sem_seg=PixelData(data=torch.from_numpy(masks)),
            boxes=torch.tensor(boxes, dtype=torch.float32),
        )
        return dict(inputs=torch.from_numpy(np.stack(results["img"])), data_samples=sample)
