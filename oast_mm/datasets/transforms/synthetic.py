"""Synthetic objects and flow, so that static images teach that the moving object is the foreground."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from oast_mm.fileio.images import read_image
from oast_mm.fileio.masks import get_foreground, read_objects
from oast_mm.ops.regions import compute_bounding_box
from oast_mm.ops.views import View
from oast_mm.registry import LAYOUTS, TRANSFORMS, ComponentConfig, build_component

from ..scenes.scene import sample_smooth_noise

_FLOW_SIZE = (64, 64)  # motion is drawn at this size; estimated flow is no sharper


@TRANSFORMS.register_module()
class PasteObject(BaseTransform):
    """Pastes the object of a random image behind the labeled one, and marks it in ``pasted``.

    `SyntheticMotion` must follow: it decides whether the new object moves and so counts as foreground.

    Args:
        source: A layout of images.
        scale: The range of the object's long edge, as a fraction of the image.
    """

    def __init__(
        self, source: ComponentConfig, prob: float = 0.3, scale: tuple[float, float] = (0.1, 0.6)
    ) -> None:
        self.entries, self.prob, self.scale = build_component(LAYOUTS, source).videos(), prob, scale

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            return results
        entry = self.entries[np.random.randint(len(self.entries))]
        mask = get_foreground(read_objects(entry.masks[entry.name]))
        if (box := compute_bounding_box(mask)) is None:
            return results
        # A view much larger than the source image shows its object small, at a random position.
        lengths = np.subtract(box[2:], box[:2])
        extent = lengths.max() / np.random.uniform(*self.scale)
        corner = np.array(box[:2]) - np.random.rand(2) * (extent - lengths)
        view = View(results["img"].shape[:2], (*corner, *(corner + extent)), flip=np.random.rand() < 0.5)
        alpha = mask.astype(np.float32)
        alpha[[0, -1]] = alpha[:, [0, -1]] = 0  # or the view would smear the border outwards
        alpha = cv2.GaussianBlur(view.warp_map(alpha), (0, 0), 0.8) * (results["gt_seg_map"] == 0)
        results["img"] = cv2.blendLinear(view.image(read_image(entry.path)), results["img"], alpha, 1 - alpha)
        results["pasted"] = alpha > 0.5
        return results


@TRANSFORMS.register_module()
class SyntheticMotion(BaseTransform):
    """Gives static images and pasted objects a flow with an estimator's errors. Draws only from ``rng``.

    Where a pasted object and an image's own object differ in motion, only the moving one is foreground.

    Args:
        drop_prob: How often a frame with one object shows no motion, so that it stays masked when it stops.
    """

    def __init__(self, drop_prob: float = 0.15) -> None:
        self.drop_prob = drop_prob

    def transform(self, results: dict) -> dict:
        rng, flow, labels = results["rng"], results["flow"], results.get("gt_seg_map")
        if labels is None:
            return results
        pasted, moving = results.pop("pasted", None), []
        dropped = pasted is None and rng.random() < self.drop_prob
        if results["is_static_image"] and not dropped:
            moving.append(labels == 1)
        if pasted is not None:
            role = rng.random()
            if role < 0.25 and results["is_static_image"]:
                moving, labels = [pasted], pasted.astype(np.uint8)
            elif role < 0.45 or not (labels == 1).any():
                moving, labels = [*moving, pasted], np.where(pasted, np.uint8(1), labels)

        speed = np.exp(rng.uniform(np.log(0.002), np.log(0.04)))
        if results["is_static_image"] or dropped:
            clutter = rng.uniform(0, 0.0008) if dropped else speed * rng.uniform(0, 0.6) ** 2
            flow = _synthesize_flow(moving, speed, clutter, flow.shape, rng)
        elif moving:
            object_speed = np.abs(flow[::8, ::8]).max() / 2 + 0.002
            flow = flow + _synthesize_flow(moving, object_speed, 0, flow.shape, rng)
        elif rng.random() < 0.5:
            flow = -flow  # the video played backwards
        results.update(flow=flow, gt_seg_map=labels)
        return results


def _sample_flow_noise(cells: int, rng: np.random.Generator) -> np.ndarray:
    return sample_smooth_noise(rng, (cells, cells), _FLOW_SIZE, 2)


def _synthesize_flow(
    masks: list[np.ndarray], speed: float, clutter: float, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Flow of ``shape``, with offsets alternately forward and backward."""
    field = clutter * (_sample_flow_noise(3, rng) + _sample_flow_noise(8, rng) * rng.random())
    for mask in masks:
        coverage = cv2.resize(mask.astype(np.float32), _FLOW_SIZE, interpolation=cv2.INTER_AREA)
        # Estimated flow bleeds past the outline in places and misses thin structures in others.
        coverage = cv2.GaussianBlur(coverage, (0, 0), rng.uniform(0.6, 2.2))
        coverage = (coverage * np.exp(0.5 * _sample_flow_noise(10, rng)[..., 0] + 0.5)).clip(0, 1)[..., None]
        bending = _sample_flow_noise(int(rng.integers(3, 12)), rng) * rng.uniform(0.1, 1.0)
        object_flow = speed * rng.uniform(0.6, 1.2) * (rng.standard_normal(2) + bending)
        field = coverage * object_flow + (1 - coverage) * field
    pairs = [(-1) ** k * field * (1 + 0.25 * _sample_flow_noise(12, rng)) for k in range(shape[2] // 2)]
    pairs = [pair + 0.4 * clutter * _sample_flow_noise(24, rng) for pair in pairs]
    return cv2.resize(np.dstack(pairs).astype(np.float32), shape[1::-1])
