"""Bounding boxes and connected components of boolean masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from .views import Box

# Components with a smaller relative distance are likely one partially occluded object.
_MIN_GROUP_DISTANCE = 0.25


def compute_mask_iou(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union of two boolean masks; 1 if both are empty."""
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def compute_bounding_box(mask: np.ndarray, margin: float = 0.0, min_crop_ratio: float = 0.0) -> Box | None:
    """The bounding box of a boolean mask, clipped to the frame, or None for an empty mask.

    Args:
        margin: Padding on every edge, as a fraction of the box's long edge.
        min_crop_ratio: Minimum width and height, as a fraction of the frame's short edge.
    """
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if width == 0:
        return None
    border = margin * max(width, height)
    pad_x = max(border, (min_crop_ratio * min(mask.shape) - width) / 2)
    pad_y = max(border, (min_crop_ratio * min(mask.shape) - height) / 2)
    return (
        max(0.0, (left - pad_x) / mask.shape[1]),
        max(0.0, (top - pad_y) / mask.shape[0]),
        min(1.0, (left + width + pad_x) / mask.shape[1]),
        min(1.0, (top + height + pad_y) / mask.shape[0]),
    )


def touches_box_border(mask: np.ndarray, box: Box, min_coverage: float = 0.08) -> bool:
    """Whether ``mask`` covers more than ``min_coverage`` of a box edge that is not on the frame's border."""
    left, top, right, bottom = np.round(np.multiply(box, mask.shape[::-1] * 2)).astype(int)
    crop = mask[top:bottom, left:right]
    if min(crop.shape) < 2:
        return False
    edges = (crop[:, 1], crop[1], crop[:, -2], crop[-2])
    return any(0 < limit < 1 and edge.mean() > min_coverage for limit, edge in zip(box, edges, strict=True))


def find_components(mask: np.ndarray, min_area_ratio: float, max_count: int = 8) -> list[np.ndarray]:
    """The connected components with at least ``min_area_ratio`` of the largest one's area, largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    order = np.argsort(-areas)[:max_count]
    return [labels == index + 1 for index in order if areas[index] >= min_area_ratio * areas.max()]


def group_components(
    components: Sequence[np.ndarray], min_area_ratio: float, max_count: int
) -> list[np.ndarray]:
    """Merges ``components``, sorted by decreasing area, into at most ``max_count`` masks.

    A component starts a new group if it has ``min_area_ratio`` of the first one's area and is distant from
    every existing group. Otherwise it joins the nearest group.
    """
    groups = [component.copy() for component in components[:1]]
    for component in components[1:]:
        distances = [_compute_relative_distance(component, group) for group in groups]
        is_large = component.sum() >= min_area_ratio * components[0].sum()
        if len(groups) < max_count and min(distances) > _MIN_GROUP_DISTANCE and is_large:
            groups.append(component.copy())
        else:
            groups[int(np.argmin(distances))] |= component
    return groups


def _compute_relative_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between two masks' bounding boxes, divided by the longest edge of either box."""
    boxes = np.array([cv2.boundingRect(mask.astype(np.uint8)) for mask in (first, second)])
    starts, sizes = boxes[:, :2], boxes[:, 2:]
    return float((starts.max(axis=0) - (starts + sizes).min(axis=0)).max() / sizes.max())
