"""The Middlebury color wheel: hue encodes a vector's direction and saturation its magnitude."""

import cv2
import numpy as np
import torch

# Red, yellow, green, cyan, blue, magenta, red, and their positions on the wheel of 54 steps.
_COLORS = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1], [1, 0, 0]])
_HUE_POSITIONS = np.array([0, 15, 21, 25, 36, 49, 55]) / 54
_TABLE_SIZE = 1024
_TABLE = np.stack(
    [np.interp(np.linspace(0, 1, _TABLE_SIZE), _HUE_POSITIONS, channel) for channel in _COLORS.T], axis=1
)


def compute_flow_magnitudes(flow: torch.Tensor) -> torch.Tensor:
    """(B, K, H, W) magnitudes of (B, 2K, H, W) vectors. Avoids ``hypot``, which ONNX lacks."""
    squares = flow * flow
    return (squares[:, 0::2] + squares[:, 1::2]).sqrt()


def convert_flow_to_color(flow: torch.Tensor) -> torch.Tensor:
    """(B, 2, H, W) vectors to (B, 3, H, W) RGB in [0, 1]. Magnitude 0 is white; 1 or more is saturated."""
    position = torch.atan2(flow[:, 1], flow[:, 0]) / (2 * torch.pi) % 1
    hue = flow.new_tensor(_TABLE)[(position * (_TABLE_SIZE - 1)).round().long()].permute(0, 3, 1, 2)
    magnitude = compute_flow_magnitudes(flow).clamp(max=1)
    return 1 - magnitude * (1 - hue)


def convert_color_to_flow(image: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 RGB to (H, W, 2) vectors of magnitude at most 1."""
    hue, magnitude, _ = cv2.split(cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2HSV))
    angle = 2 * np.pi * np.interp(hue, np.linspace(0, 360, len(_HUE_POSITIONS)), _HUE_POSITIONS)
    return np.dstack([magnitude * np.cos(angle), magnitude * np.sin(angle)]).astype(np.float32)
