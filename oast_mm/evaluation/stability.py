"""The temporal stability of masks."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from oast_mm.ops.flow_geometry import warp_backward
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.structures.frame import Frame


def compute_stability(masked_frames: Iterable[tuple[Frame, np.ndarray]]) -> list[float]:
    """For each step within a shot, the IoU of a frame's mask and the next one's, warped by the flow.

    The frames' first flow offset must be 1. Errors of the flow count too, so ground truth scores below 1.
    """
    scores = []
    for (frame, mask), (next_frame, next_mask) in pairwise(masked_frames):
        if frame.shot == next_frame.shot:
            warped_mask = warp_backward(next_mask.astype(np.float32), frame.flow[..., :2]) > 0.5
            scores.append(compute_mask_iou(mask, warped_mask))
    return scores
