"""Structures narrower than the decoder's pixels, to which it gives only a low probability."""

import cv2
import numpy as np

_WIDTHS_PER_FRAME = 80  # a structure is thin if this many fit along the frame's long edge


def make_disk(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def extract_ridges(values: np.ndarray, width: int) -> np.ndarray:
    """The top-hat filter: the height of the (H, W) map's structures that are narrower than ``width``."""
    return cv2.morphologyEx(values, cv2.MORPH_TOPHAT, make_disk(width))


def enhance_thin_structures(probability: np.ndarray, ridge_threshold: float) -> np.ndarray:
    """Amplify ridges that are connected to the object, so that a height of ``ridge_threshold`` gives 0.5."""
    width = max(probability.shape) // _WIDTHS_PER_FRAME | 1
    ridges = extract_ridges(probability, width)
    enhanced = np.maximum(probability, np.minimum(ridges / (2 * ridge_threshold), 1))
    # The top-hat filter is zero where a ridge meets the object, so dilation bridges that gap.
    count, components = cv2.connectedComponents(
        cv2.dilate((enhanced > 0.3).astype(np.uint8), make_disk(width))
    )
    is_connected = np.bincount(components[probability > 0.5], minlength=count) > 0
    return np.where(is_connected[components], enhanced, probability)
