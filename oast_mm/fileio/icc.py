"""Converting pixels with an embedded ICC profile to sRGB."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

_PROBE_LEVELS = np.arange(0, 256, 15, dtype=np.uint8)
_SRGB_TOLERANCE = 1  # in 8-bit levels; vendors' sRGB profiles differ by rounding


@lru_cache(maxsize=16)
def build_srgb_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Build the transform from Pillow's ``mode`` (``L``, ``RGB`` or ``CMYK``) to 8-bit sRGB.

    Returns:
        None if ``profile`` is equivalent to sRGB, and also if it is absent, corrupt or for another mode,
        because viewers then assume sRGB.
    """
    if not profile:
        return None
    try:
        transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colors = np.stack(np.meshgrid(*[_PROBE_LEVELS] * 3), axis=-1).reshape(1, -1, 3)
    probe = Image.fromarray(colors).convert(mode)
    difference = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(difference).max() > _SRGB_TOLERANCE else None


def apply_gray_profile(gray: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Convert (H, W) uint16 values to the sRGB tone curve, at the same depth."""
    if (transform := build_srgb_transform(profile, "L")) is None:
        return gray
    levels = np.arange(256, dtype=np.uint8)
    curve = np.asarray(transform.apply(Image.fromarray(levels[None])))[0, :, 1]
    return np.interp(gray, levels * 257.0, curve * 257.0).round().astype(np.uint16)
