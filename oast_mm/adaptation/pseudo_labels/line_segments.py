"""Ropes, chains and masts: line segments that are clear in the image but get a low teacher probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from oast_mm.ops.thin_structures import extract_ridges, make_disk
from oast_mm.registry import ADAPTATION
from oast_mm.structures.frame import Size

_REFERENCE_SIZE = 854  # all lengths are in pixels of a frame with this long edge
_MAX_WIDTH, _MIN_LENGTH, _MAX_GAP, _PROFILE_RADIUS, _MAX_OBJECT_DISTANCE, _DRAWN_WIDTH = 7, 40, 4, 10, 200, 4
_MIN_CONTRAST = 10  # gray levels
_MIN_PROBABILITY_RATIO, _MIN_CONTRAST_RATIO = 1.2, 1.8  # of a segment to its surroundings
NO_SEGMENTS = np.empty((0, 2, 2), np.int32)


@ADAPTATION.register_module()
@dataclass
class LineSegmentDetector:
    """Detects thin straight lines that point at the object, and on which the teacher is uncertain.

    Attributes:
        min_probability: The minimum teacher probability on a segment.
        min_length: Segments are kept only if their total length in the window's median frame is at least this
            fraction of the long edge. Less is most likely background, such as a fence.
    """

    min_probability: float = 0.002
    min_length: float = 0.1

    def detect_segments(self, image: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """(N, 2, 2): the endpoints of segments outside the mask, for `draw_segments`."""
        size = _get_reference_size(probability.shape)[::-1]
        gray = cv2.GaussianBlur(cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size), (0, 0), 0.8)
        contrast = np.maximum(extract_ridges(gray, _MAX_WIDTH), extract_ridges(255 - gray, _MAX_WIDTH))
        probability = cv2.resize(probability, size)
        dilated = cv2.dilate(probability, make_disk(_MAX_WIDTH))
        points = (contrast > _MIN_CONTRAST) & (dilated > self.min_probability) & (dilated <= 0.5)
        lines = cv2.HoughLinesP(
            points.astype(np.uint8), 1, np.pi / 180, round(0.8 * _MIN_LENGTH), None, _MIN_LENGTH, _MAX_GAP
        )
        lines = NO_SEGMENTS if lines is None else lines.reshape(-1, 2, 2)
        return lines[[_is_object_segment(start, end, contrast, probability, dilated) for start, end in lines]]

    def are_persistent(self, segments_by_frame: Sequence[np.ndarray]) -> bool:
        lengths = [np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1).sum() for ends in segments_by_frame]
        return bool(np.median(lengths) >= self.min_length * _REFERENCE_SIZE)


def draw_segments(segments: np.ndarray, size: Size) -> np.ndarray:
    """A float32 map that covers a frame of ``size``. Segments are about one decoder pixel wide."""
    canvas = np.zeros(_get_reference_size(size), np.float32)
    return cv2.polylines(canvas, list(segments), False, 1, _DRAWN_WIDTH)


def _get_reference_size(size: Size) -> Size:
    height, width = (max(1, round(length * _REFERENCE_SIZE / max(size))) for length in size)
    return height, width


def _is_object_segment(
    start: np.ndarray, end: np.ndarray, contrast: np.ndarray, probability: np.ndarray, dilated: np.ndarray
) -> bool:
    """Dense texture, such as a crowd or gravel, also contains lines, but they equal their surroundings."""
    center = _PROFILE_RADIUS
    tangent = (end - start) / np.hypot(*(end - start))
    offsets = np.multiply.outer(np.arange(-center, center + 1), tangent[::-1] * (-1, 1))
    strip = np.linspace(start, end, 50) + offsets[:, None]
    samples, profile = _sample_map(probability, strip), _sample_map(contrast, strip).mean(axis=1)
    background_contrast = 1 + np.mean([profile[:6], profile[-6:]])
    extension = _MAX_OBJECT_DISTANCE * tangent
    extended_line = np.linspace(start - extension, end + extension, _MAX_OBJECT_DISTANCE)[None]
    return bool(
        np.mean(samples[center] > _MIN_PROBABILITY_RATIO * np.maximum(samples[0], samples[-1])) > 0.5
        and profile[center - 1 : center + 2].max() > _MIN_CONTRAST_RATIO * background_contrast
        and _sample_map(dilated, extended_line).max() > 0.5
    )


def _sample_map(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return cv2.remap(values, positions.astype(np.float32), None, cv2.INTER_LINEAR)
