"""Smoothing masks along optical flow."""

from dataclasses import replace

import numpy as np

from oast_mm.ops.propagation import DIRECTIONS, PropagatedMask
from oast_mm.registry import MASK_TRANSFORMS
from oast_mm.structures.masks import FrameMasks, MaskBatch
from oast_mm.structures.window import FrameWindow
from oast_mm.utils.parallel import ordered_map


@MASK_TRANSFORMS.register_module()
class TemporalSmoothing:
    """Averages each frame's probabilities with those of the adjacent frames. It delays results by one frame.

    Args:
        weight: The weight of each adjacent frame, where the frame itself has 1.
    """

    def __init__(self, weight: float = 0.7) -> None:
        self.weight = weight
        self._context: list[FrameMasks | None] = [None]  # the last returned input, then the withheld one

    def __call__(self, masks: MaskBatch, window: FrameWindow) -> MaskBatch:
        sequence = [*self._context, *masks, *[None] * window.ends_shot]
        self._context = [None] if window.ends_shot else sequence[-2:]
        triples = zip(sequence, filter(None, sequence[1:]), sequence[2:], strict=False)
        return list(ordered_map(lambda triple: self._smooth_frame(*triple), triples))

    def _smooth_frame(
        self, previous: FrameMasks | None, current: FrameMasks, following: FrameMasks | None
    ) -> FrameMasks:
        total, weights = current.probabilities.copy(), np.ones_like(current.probabilities)
        for direction, neighbor in zip(DIRECTIONS, (previous, following), strict=True):
            for row, object_id in enumerate(current.object_ids):
                if neighbor is None or object_id not in neighbor.object_ids:
                    continue
                source = neighbor.probabilities[neighbor.object_ids.index(object_id)]
                mask = PropagatedMask.from_probability(neighbor.frame, source)
                mask = mask.propagate_to(current.frame, direction)
                probability, confidence = mask.compute_probability_and_confidence()
                total[row] += self.weight * confidence * probability
                weights[row] += self.weight * confidence
        return replace(current, probabilities=total / weights)
