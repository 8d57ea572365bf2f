"""Propagating masks between frames along optical flow."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from oast_mm.errors import ConfigError
from oast_mm.structures.frame import Frame

from .flow_geometry import warp_backward

type Direction = Literal[1, -1]  # 1 is forward in time

DIRECTIONS: tuple[Direction, ...] = (1, -1)
_GRAY_TOLERANCE = 12.0  # the photometric error, in gray levels, at which confidence is 1/e


def propagate_map(values: np.ndarray, flow: np.ndarray, direction: Direction) -> np.ndarray:
    """Move (H, W) or (H, W, C) float32 ``values`` by one frame in ``direction``.

    Args:
        flow: The destination frame's (h, w, 2K) flow, for offsets that begin with (1, -1).
    """
    if flow.shape[2] < 4:
        raise ConfigError(
            "TemporalSmoothing and inference.key_frames.gap need flow.offsets to begin with (1, -1)"
        )
    return warp_backward(values, flow[..., 2:4] if direction == 1 else flow[..., :2])


@dataclass(frozen=True, eq=False)
class PropagatedMask:
    """A mask together with its source image, which shows where the propagation failed.

    Attributes:
        channels: (H, W, 2) float32: the source frame in gray and its probabilities, warped to ``frame``.
    """

    frame: Frame
    channels: np.ndarray

    @classmethod
    def from_probability(cls, frame: Frame, probability: np.ndarray) -> PropagatedMask:
        return cls(frame, cv2.merge([_convert_to_gray(frame), probability]))

    def propagate_to(self, frame: Frame, direction: Direction) -> PropagatedMask:
        """``frame`` is adjacent to the current one."""
        return PropagatedMask(frame, propagate_map(self.channels, frame.flow, direction))

    def compute_probability_and_confidence(self) -> tuple[np.ndarray, np.ndarray]:
        """Both are (H, W). Confidence is low where the images differ, through occlusion or wrong flow."""
        gray, probability = cv2.split(self.channels)
        error = cv2.blur(cv2.absdiff(gray, _convert_to_gray(self.frame)), (5, 5))
        return probability, cv2.exp(error / -_GRAY_TOLERANCE)


def _convert_to_gray(frame: Frame) -> np.ndarray:
    return cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY).astype(np.float32)
