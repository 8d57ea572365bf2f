"""Pixels at their source's bit depth and in its color space, and their conversion for display."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from PIL import Image

from oast_mm.structures.frame import Frame

from .icc import build_srgb_transform

_UINT16_MAX = 65535
_SENSOR_BIT_DEPTHS = (8, 10, 12, 14, 16)


@dataclass(frozen=True)
class ColorSpace:
    """The meaning of RGB values.

    Attributes:
        primaries: An ITU-T H.273 code.
        transfer: An ITU-T H.273 code.
        icc_profile: An RGB profile other than sRGB. It takes precedence over the codes.
    """

    primaries: int = ColorPrimaries.BT709
    transfer: int = ColorTrc.BT709
    icc_profile: bytes | None = None

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

    @property
    def is_standard(self) -> bool:
        """Whether players show the values on an sRGB display without conversion."""
        wide_gamuts = (ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432)
        return not (
            self.icc_profile
            or self.is_hdr
            or self.transfer == ColorTrc.LINEAR
            or self.primaries in wide_gamuts
        )


@dataclass(frozen=True)
class ValueRange:
    """The sample values that are displayed as black and white."""

    black: float = 0
    white: float = _UINT16_MAX


def estimate_value_range(arrays: Iterable[np.ndarray]) -> ValueRange:
    """Estimate one range for frames whose type does not define it, such as 12-bit data in uint16.

    Non-negative integers get the smallest sensor bit depth that holds them. Floats get 0 to 1 or 0 to 255
    if they roughly span that. Anything else is stretched from its minimum to its maximum.
    """
    low, high, is_float = np.inf, -np.inf, False
    for array in arrays:
        is_float = array.dtype.kind == "f"
        values = array[np.isfinite(array)] if is_float else array
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
        if array.dtype == np.uint16 and high >= 2 ** _SENSOR_BIT_DEPTHS[-2]:
            break
    if low > high:  # no finite sample
        return ValueRange()
    if is_float:
        for white, min_peak in ((1, 1 / 32), (255, 32)):
            # Resampling and grading overshoot the nominal range.
            if low >= -white / 8 and min_peak <= high <= white * 1.5:
                return ValueRange(0, white)
    elif low >= 0 and high <= _UINT16_MAX:
        return ValueRange(0, next(2**bits - 1 for bits in _SENSOR_BIT_DEPTHS if high < 2**bits))
    return ValueRange(low, high) if low < high else ValueRange(0, 1)


@dataclass(frozen=True)
class NativeImage:
    """An upright image with its source's samples.

    Attributes:
        pixels: (H, W, 3) RGB of any numeric type, not premultiplied.
        alpha: (H, W) uint8 or uint16, or None for an opaque image.
        value_range: Applies to ``pixels`` of every type but uint8.
    """

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    color_space: ColorSpace = field(default_factory=ColorSpace)
    value_range: ValueRange = field(default_factory=ValueRange)

    def normalize_pixels(self) -> np.ndarray:
        """Return (H, W, 3) uint8 or uint16 RGB in which white is the type's maximum."""
        if self.pixels.dtype == np.uint8 or (
            self.pixels.dtype == np.uint16 and self.value_range == ValueRange()
        ):
            return self.pixels
        black, white = self.value_range.black, self.value_range.white
        scaled = (self.pixels - np.float64(black)) * (_UINT16_MAX / (white - black))
        return np.nan_to_num(scaled.clip(0, _UINT16_MAX)).round().astype(np.uint16)

    def convert_to_srgb(self) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB with the ICC profile applied. Alpha is not applied."""
        pixels = convert_depth(self.normalize_pixels(), np.dtype(np.uint8))
        transform = build_srgb_transform(self.color_space.icc_profile, "RGB")
        return pixels if transform is None else np.array(transform.apply(Image.fromarray(pixels)))

    def render_image(self) -> np.ndarray:
        """Return (H, W, 3) uint8 sRGB, composited over black."""
        return composite_over_black(self.convert_to_srgb(), self.alpha)


@dataclass(kw_only=True)
class NativeFrame(Frame):
    """A full-size frame for writers: ``image`` as displayed, and ``native`` as stored."""

    native: NativeImage


def convert_depth(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert between full-range uint8 and uint16."""
    if array.dtype == dtype:
        return array
    return (array >> 8).astype(np.uint8) if dtype == np.uint8 else array.astype(np.uint16) * 257


def composite_over_black(image: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """``image`` is (H, W, 3) uint8, and ``alpha`` is (H, W) uint8 or uint16."""
    if alpha is None:
        return image
    return cv2.multiply(image, cv2.merge([convert_depth(alpha, image.dtype)] * 3), scale=1 / 255)


def split_alpha(array: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Split (H, W) gray, RGB or RGBA into (H, W, 3) RGB and an alpha channel, which is None if opaque."""
    if array.ndim == 2:
        return np.dstack([array] * 3), None
    if array.shape[2] == 3:
        return array, None
    alpha = array[..., 3]
    if alpha.dtype.kind == "f":
        alpha = (np.nan_to_num(alpha).clip(0, 1).astype(np.float32) * _UINT16_MAX).round().astype(np.uint16)
    is_opaque = alpha.min() == np.iinfo(alpha.dtype).max
    return cv2.merge(cv2.split(array)[:3]), None if is_opaque else np.ascontiguousarray(alpha)
