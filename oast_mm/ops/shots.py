"""Shot boundary detection."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from oast_mm.structures.frame import Frame

_THUMBNAIL_SIZE = (64, 48)
_MIN_CHANGE = 0.5
_MIN_CHANGE_RATIO = 2.5  # relative to the previous frame pair, whose change is high in a fast pan


def detect_shots(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Sets each frame's ``shot`` index, which increments at every hard cut."""
    shot, previous, previous_change = 0, None, 1.0
    for frame in frames:
        thumbnail = cv2.resize(frame.image, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        if previous is not None:
            change = _compute_dissimilarity(previous, thumbnail)
            shot += change > max(_MIN_CHANGE, _MIN_CHANGE_RATIO * previous_change)
            previous_change = change
        frame.shot, previous = shot, thumbnail
        yield frame


def _compute_dissimilarity(before: np.ndarray, after: np.ndarray) -> float:
    """1 - the maximum normalized cross-correlation over translations; robust to pans and exposure changes."""
    if max(before.std(), after.std()) < 2:  # correlation is undefined for uniform frames
        return 0.0
    center = np.ascontiguousarray(after[6:-6, 8:-8])
    return 1 - float(cv2.matchTemplate(before, center, cv2.TM_CCOEFF_NORMED).max())
