"""Affine views: one transform applied to an image, its flow and its mask, and inverted on the prediction."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from oast_mm.structures.frame import Size

type Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the frame
FULL_FRAME: Box = (0.0, 0.0, 1.0, 1.0)


class UnwarpedMap(NamedTuple):
    """(H, W) float32 ``values``, and a float32 ``valid_mask`` that is 1 inside the view and 0 outside it."""

    values: np.ndarray
    valid_mask: np.ndarray


@dataclass(frozen=True)
class View:
    """Crops to ``box``, resizes to ``size``, flips horizontally, then rotates clockwise.

    An input array of any resolution is assumed to cover the full frame. Borders are replicated.

    Attributes:
        size: Output (height, width).
        box: The crop, as (left, top, right, bottom) fractions of the frame.
        flip: Whether to flip horizontally.
        angle: Rotation in degrees.
        color_factors: Multipliers of brightness, contrast and saturation; only `image` applies them.
    """

    size: Size
    box: Box = FULL_FRAME
    flip: bool = False
    angle: float = 0.0
    color_factors: tuple[float, float, float] = (1.0, 1.0, 1.0)

    def image(self, image: np.ndarray) -> np.ndarray:
        """Warps an (H, W, 3) uint8 RGB image with antialiasing, and applies ``color_factors``."""
        left, top, right, bottom = self.box
        # Bilinear warping aliases when the view's resolution is much lower than the image's.
        height = min(image.shape[0], round(1.25 * self.size[0] / (bottom - top)))
        width = min(image.shape[1], round(1.25 * self.size[1] / (right - left)))
        if 1.6 * height < image.shape[0] or 1.6 * width < image.shape[1]:
            image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        return self._adjust_color(self.warp_map(image))

    def labels(self, labels: np.ndarray) -> np.ndarray:
        """Warps an (H, W) label map with nearest-neighbor interpolation."""
        return self._warp_array(labels, cv2.INTER_NEAREST)

    def flow(self, flow: np.ndarray) -> np.ndarray:
        """Warps (h, w, 2K) flow, converting its vectors from fractions of the frame to those of the view."""
        linear = self._build_view_matrix()[:2, :2] / np.array(self.size[::-1])[:, None]
        block_diagonal = np.kron(np.eye(flow.shape[2] // 2), linear).astype(np.float32)
        return self.warp_map(flow @ block_diagonal.T)

    def warp_map(self, values: np.ndarray) -> np.ndarray:
        """Warps per-pixel values, such as probabilities, with bilinear interpolation."""
        return self._warp_array(values, cv2.INTER_LINEAR)

    def downsample_map(self, values: np.ndarray, size: Size) -> np.ndarray:
        """Applies `warp_map`, then area-averages the result to ``size``."""
        return cv2.resize(self.warp_map(values), size[::-1], interpolation=cv2.INTER_AREA)

    def unwarp_map(self, values: np.ndarray, size: Size) -> UnwarpedMap:
        """Maps an (h, w) float32 prediction from the view back to a frame of ``size``."""
        matrix, inverse = self._build_warp_matrix(size), cv2.WARP_INVERSE_MAP
        values = cv2.resize(values, self.size[::-1], interpolation=cv2.INTER_LINEAR)
        restored = cv2.warpAffine(
            values, matrix, size[::-1], flags=cv2.INTER_LINEAR | inverse, borderMode=cv2.BORDER_REPLICATE
        )
        valid = cv2.warpAffine(np.ones_like(values), matrix, size[::-1], flags=cv2.INTER_NEAREST | inverse)
        return UnwarpedMap(restored, valid)

    def _warp_array(self, array: np.ndarray, interpolation: int) -> np.ndarray:
        matrix = self._build_warp_matrix((array.shape[0], array.shape[1]))
        return cv2.warpAffine(
            array, matrix, self.size[::-1], flags=interpolation, borderMode=cv2.BORDER_REPLICATE
        )

    def _build_view_matrix(self) -> np.ndarray:
        """The 3x3 matrix from frame fractions to view pixels, both with the origin at the top-left corner."""
        left, top, right, bottom = self.box
        height, width = self.size
        scale_x = width / (right - left) * (-1 if self.flip else 1)
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        scaling = np.diag([scale_x, height / (bottom - top), 1])
        centering = _make_translation(-(left + right) / 2, -(top + bottom) / 2)
        return _make_translation(width / 2, height / 2) @ rotation @ scaling @ centering

    def _build_warp_matrix(self, source_size: Size) -> np.ndarray:
        """The 2x3 matrix from source pixel centers to view pixel centers."""
        to_fractions = np.diag([1 / source_size[1], 1 / source_size[0], 1]) @ _make_translation(0.5, 0.5)
        return (_make_translation(-0.5, -0.5) @ self._build_view_matrix() @ to_fractions)[:2]

    def _adjust_color(self, image: np.ndarray) -> np.ndarray:
        if self.color_factors == (1.0, 1.0, 1.0):
            return image
        brightness, contrast, saturation = self.color_factors
        luma = np.array([[0.299, 0.587, 0.114]] * 3)
        matrix = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * luma)
        offset = np.full((3, 1), brightness * (1 - contrast) * image.mean())
        return cv2.transform(image, np.hstack([matrix, offset]))


def _make_translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def resize_to_max_size(image: np.ndarray, max_size: int) -> np.ndarray:
    """Downscales ``image`` so that its long edge is at most ``max_size``, keeping the aspect ratio."""
    height, width = image.shape[:2]
    scale = max_size / max(height, width)
    if scale >= 1:
        return image
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    # Above scale 0.5, bilinear interpolation skips no pixel and is several times faster.
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA)
