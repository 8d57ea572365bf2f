"""Corrupted copies of labeled videos, for measuring robustness to domain shift."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from oast_mm.errors import ConfigError
from oast_mm.fileio.cache import compute_digest, compute_fingerprint, ensure_cached_directory
from oast_mm.fileio.images import write_image
from oast_mm.fileio.masks import get_foreground, is_16_bit_or_gray_palette, read_objects
from oast_mm.fileio.sources import open_source
from oast_mm.ops.flow_geometry import make_pixel_grid, warp_backward
from oast_mm.ops.views import resize_to_max_size
from oast_mm.registry import LAYOUTS, ComponentConfig, build_component
from oast_mm.structures.video_index import VideoEntry

from .directories import VideoFolder

_MASK_READER_VERSION = 2


def _degrade_quality(image: np.ndarray, index: int) -> np.ndarray:
    """Gray, noisy and compressed, at 320 pixels wide."""
    small = resize_to_max_size(image, 320)
    if image.ndim == 2:
        return small
    gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) + np.random.default_rng(index).normal(
        0, 4, small.shape[:2]
    )
    encoded = cv2.imencode(".jpg", gray.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)


def _downscale_and_pad(image: np.ndarray, scale: float) -> np.ndarray:
    """Downscale by ``scale``, and pad to the original size by replicating the border."""
    size = [round(side * scale) for side in image.shape[1::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    rows, columns = np.subtract(image.shape[:2], small.shape[:2])
    border = cv2.BORDER_CONSTANT if image.ndim == 2 else cv2.BORDER_REPLICATE
    return cv2.copyMakeBorder(
        small, rows // 2, rows - rows // 2, columns // 2, columns - columns // 2, border
    )


def _simulate_approach(image: np.ndarray, index: int) -> np.ndarray:
    """The scale grows with ``index``, from 0.22 to 0.6."""
    return _downscale_and_pad(image, min(0.6, 0.22 + 0.006 * index))


def _halve_size(image: np.ndarray, index: int) -> np.ndarray:
    return _downscale_and_pad(image, 0.5)


def _append_flipped_copy(image: np.ndarray, index: int) -> np.ndarray:
    return resize_to_max_size(np.hstack([image, image[:, ::-1]]), max(image.shape))


def _distort_with_waves(image: np.ndarray, index: int) -> np.ndarray:
    """Displace the lower half by moving sine waves, as water would."""
    x, y = cv2.split(make_pixel_grid(*image.shape[:2]))
    waves = np.dstack([np.sin(60 * y + 9 * x + index), np.sin(45 * y - 14 * x + 1.3 * index)])
    return warp_backward(image, 0.008 * waves * np.clip(4 * (y - 0.5), 0, 1)[..., None])


# Each takes a frame or a gray mask, and the frame's index.
_SHIFTS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "poor-camera": _degrade_quality,
    "small-object": _halve_size,
    "distant": _simulate_approach,
    "two-objects": _append_flipped_copy,
    "ripples": _distort_with_waves,
}


@LAYOUTS.register_module()
class ShiftedCopies(VideoFolder):
    """The videos of the layout ``source`` under one ``shift``, written to the cache."""

    def __init__(self, source: ComponentConfig, shift: str) -> None:
        if shift not in _SHIFTS:
            raise ConfigError(f"unknown shift '{shift}'; choose from {', '.join(_SHIFTS)}")
        videos = build_component(LAYOUTS, source).videos()
        mask_files = [file for video in videos for files in video.masks.values() for file in files]
        masks = compute_fingerprint(mask_files)
        if any(map(is_16_bit_or_gray_palette, mask_files)):
            masks = compute_digest(masks, _MASK_READER_VERSION)
        key = compute_digest(shift, [open_source(video.path).compute_cache_key() for video in videos], masks)
        root = ensure_cached_directory("shifted", key, partial(_write_copies, videos, _SHIFTS[shift]))
        super().__init__(root / "frames", root / "masks")


def _write_copies(
    videos: list[VideoEntry], shift: Callable[[np.ndarray, int], np.ndarray], root: Path
) -> None:
    for video in videos:
        frames, masks = root / "frames" / video.name, root / "masks" / video.name
        frames.mkdir(parents=True, exist_ok=True)
        masks.mkdir(parents=True, exist_ok=True)
        for frame in open_source(video.path):
            write_image(frames / f"{frame.name}.jpg", shift(frame.image, frame.index))
            if files := video.masks.get(frame.name):
                mask = get_foreground(read_objects(files)).astype(np.uint8) * 255
                write_image(masks / f"{frame.name}.png", shift(mask, frame.index) > 127)
