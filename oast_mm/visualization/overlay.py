"""Applying masks to their frames."""

import colorsys

import cv2
import numpy as np

from oast_mm.fileio.native_image import convert_depth

_FIRST_OBJECT_COLOR = (255, 40, 120)
_HUE_STEP = (3 - 5**0.5) / 2  # the golden angle, in turns
_OPACITY = 0.45
ERROR_COLORS = {
    "true positive": (150, 220, 150),
    "false positive": (255, 90, 0),
    "false negative": (0, 110, 255),
}


def get_object_color(object_id: int) -> np.ndarray:
    """Return RGB in 0..255. It depends on the id alone, and consecutive ids have distant hues."""
    hue, saturation, value = colorsys.rgb_to_hsv(*_FIRST_OBJECT_COLOR)
    return np.array(colorsys.hsv_to_rgb((hue + (object_id - 1) * _HUE_STEP) % 1, saturation, value))


def draw_overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) uint8 RGB with each object tinted in its own color and outlined.

    Args:
        labels: (H, W) object ids with 0 as background, or a boolean mask of one object.
    """
    from scipy.ndimage import find_objects  # slow to import, and unused by the default outputs

    drawn, outlines = image.copy(), []
    for object_id, box in enumerate(
        find_objects(labels.view(np.uint8) if labels.dtype == bool else labels), 1
    ):
        if box is not None:
            mask = (labels[box] == object_id).view(np.uint8)
            blend = np.hstack([np.eye(3) * (1 - _OPACITY), get_object_color(object_id)[:, None] * _OPACITY])
            cv2.copyTo(cv2.transform(image[box], blend), mask, drawn[box])
            offset = box[1].start, box[0].start
            outlines += cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]
    return cv2.drawContours(
        drawn, outlines, -1, (255, 255, 255), max(1, max(labels.shape) // 600), cv2.LINE_AA
    )


def draw_errors(image: np.ndarray, pred_mask: np.ndarray, gt_mask: np.ndarray) -> np.ndarray:
    """Return ``image`` darkened, with the regions of ``ERROR_COLORS`` tinted."""
    drawn = image // 2
    regions = (pred_mask & gt_mask, pred_mask & ~gt_mask, gt_mask & ~pred_mask)
    for region, color in zip(regions, ERROR_COLORS.values(), strict=True):
        drawn[region] = 0.3 * image[region] + 0.7 * np.array(color)
    return drawn


def make_cutout(
    image: np.ndarray, probability: np.ndarray, source_alpha: np.ndarray | None = None
) -> np.ndarray:
    """Return (H, W, 4) RGBA with straight alpha, which is soft only near the mask's boundary.

    Transparent pixels are black, so that the background cannot be recovered from the file.

    Args:
        image: (H, W, 3) uint8 or uint16 RGB. The result has the same type.
        source_alpha: The image's own (H, W) alpha channel, by which the mask's is multiplied.
    """
    opaque, depth = (255, cv2.CV_8U) if image.dtype == np.uint8 else (65535, cv2.CV_16U)
    alpha = cv2.addWeighted(probability, opaque * 4, probability, 0, opaque * -1.5, dtype=depth)
    if source_alpha is not None:
        alpha = cv2.multiply(alpha, convert_depth(source_alpha, image.dtype), scale=1 / opaque)
    return cv2.copyTo(cv2.merge([*cv2.split(image), alpha]), (alpha > 0).view(np.uint8))
