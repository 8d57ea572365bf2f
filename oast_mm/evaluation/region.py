"""The DAVIS measures: region similarity J and boundary accuracy F."""

import math

import cv2
import numpy as np

from oast_mm.ops.regions import compute_mask_iou

_TOLERANCE = 0.008  # of the diagonal


def compute_j_and_f(pred_mask: np.ndarray, gt_mask: np.ndarray) -> tuple[float, float]:
    """Return J and F in 0..1, for (H, W) boolean masks."""
    radius = math.ceil(_TOLERANCE * math.hypot(*gt_mask.shape))
    left, top, width, height = cv2.boundingRect((pred_mask | gt_mask).view(np.uint8))
    # No boundary pixel lies further than one pixel outside the two masks.
    window = np.s_[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]
    pred_mask, gt_mask = pred_mask[window], gt_mask[window]
    return compute_mask_iou(pred_mask, gt_mask), _compute_boundary_accuracy(pred_mask, gt_mask, radius)


def compute_recall(scores: np.ndarray) -> float:
    return float(np.mean(scores > 0.5))


def compute_decay(scores: np.ndarray) -> float:
    """Return the mean of the first quarter of ``scores`` minus that of the last."""
    edges = np.floor(np.linspace(1, len(scores), 5) + 0.5).astype(int) - 1
    return float(scores[: edges[1] + 1].mean() - scores[edges[3] :].mean())


def _pack_boundary(mask: np.ndarray, stride: int) -> int:
    """Pixels that differ from their right, lower or lower-right neighbor, as bits in rows of ``stride``.

    One long integer makes each shift of the whole image a single quick operation.
    """
    height, width = mask.shape
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 0, 1, 0, stride - width, cv2.BORDER_REPLICATE)
    bits = int.from_bytes(np.packbits(padded, bitorder="little").tobytes(), "little")
    inside = int.from_bytes(((1 << width) - 1).to_bytes(stride // 8, "little") * height, "little")
    return ((bits ^ bits >> 1) | (bits ^ bits >> stride) | (bits ^ bits >> stride + 1)) & inside


def _dilate_packed(bits: int, stride: int, radius: int) -> int:
    """Dilate by a disk of ``radius``, one row of the disk at a time, shortest first."""
    row_dilated, dilated, half_width = bits, 0, 0
    for row in range(radius, -1, -1):
        while half_width < math.isqrt(radius * radius - row * row):
            row_dilated, half_width = row_dilated | row_dilated << 1 | row_dilated >> 1, half_width + 1
        dilated |= row_dilated << row * stride | row_dilated >> row * stride
    return dilated


def _compute_boundary_accuracy(pred_mask: np.ndarray, gt_mask: np.ndarray, radius: int) -> float:
    # The padding bits keep the dilation of one row out of the next.
    stride = 8 * math.ceil((gt_mask.shape[1] + radius) / 8)
    pred_boundary, gt_boundary = _pack_boundary(pred_mask, stride), _pack_boundary(gt_mask, stride)
    if not (pred_boundary and gt_boundary):
        return float(pred_boundary == gt_boundary)
    precision, recall = (
        (_dilate_packed(other, stride, radius) & boundary).bit_count() / boundary.bit_count()
        for boundary, other in ((pred_boundary, gt_boundary), (gt_boundary, pred_boundary))
    )
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
