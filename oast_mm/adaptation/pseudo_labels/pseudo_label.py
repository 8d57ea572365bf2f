"""The training target for one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from oast_mm.ops.views import View
from oast_mm.prediction.view_ensemble import WeightedView
from oast_mm.structures.frame import Frame, Size

from .consensus import ConsensusMaps
from .line_segments import NO_SEGMENTS, draw_segments

_SEGMENT_LOSS_WEIGHT = 8  # line segments have few pixels, and there are few steps


@dataclass(eq=False)
class PseudoLabel:
    """
    Attributes:
        position: The index among the window's pseudo labels.
        location_prior: Where the identity view missed the object, an (H, W) map that selects the views.
        views: The views that were averaged.
        probability: (H, W) uint8, the teacher's foreground probability in round ``label_round``.
        segments: The output of `LineSegmentDetector`, which is added to the target.
    """

    frame: Frame
    position: int
    consensus: ConsensusMaps | None = None
    location_prior: np.ndarray | None = None
    views: Sequence[WeightedView] = ()
    probability: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.uint8))
    segments: np.ndarray = field(default_factory=NO_SEGMENTS.copy)
    label_round: int | None = None

    @property
    def mask(self) -> np.ndarray:
        return self.probability > 127

    def apply_consensus(self, probability: np.ndarray) -> np.ndarray:
        return self.consensus.clip_probability(probability) if self.consensus else probability

    def get_target_and_weights(self, view: View, size: Size) -> np.ndarray:
        """(2, h, w): the label in the coordinates of ``view``, and each pixel's weight in the loss."""
        target = view.downsample_map(self.probability, size).astype(np.float32) / 255
        confidence: np.ndarray | int = 1
        segments: np.ndarray | int = 0
        if self.consensus:
            confidence = cv2.resize(view.warp_map(self.consensus.foreground_confidence), size[::-1])
        if len(self.segments):
            segments = view.downsample_map(draw_segments(self.segments, self.probability.shape), size)
        weights = 1 - target * (1 - confidence) + _SEGMENT_LOSS_WEIGHT * segments
        return np.stack([np.maximum(target, segments), weights])
