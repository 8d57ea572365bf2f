"""Reading and writing label images, in the forms that benchmarks and annotation tools use.

A label image is an (H, W) unsigned integer array in which 0 is the background and other values are object
ids, except that the largest value of its dtype (``VOID`` for uint8) marks unlabeled pixels.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from oast_mm.errors import InputError
from oast_mm.structures.video_index import Mask

from .image_decoder import translate_image_errors
from .images import open_image

VOID = 255
# More distinct gray levels or colors than this come from soft edges or compression, and are not object ids.
_MAX_LEVELS = 32
# A 16-bit image with more distinct values, or with a value that is white in 8 bits, holds intensities.
_MAX_IDS_PER_FRAME, _WHITE_16_BIT = 1024, 0xFF00


def read_labels(path: Mask) -> np.ndarray:
    """Return a label image: uint16 for a 16-bit file with ids from 255 up, and otherwise uint8."""
    if not isinstance(path, Path):
        return path.read()
    with open_image(path) as image:
        if image.mode == "P":
            indices, palette = np.array(image), np.reshape(image.getpalette() or [], (-1, 3))
            # With a palette of grays alone, index 255 is the white of a grayscale mask, and is not void.
            is_grayscale = indices.max() == 255 and not np.ptp(palette, axis=1).any()
            return _convert_gray(indices) if is_grayscale else indices
        if image.mode.startswith("I"):
            return _convert_16_bit(np.asarray(image).clip(0, 0xFFFF).astype(np.uint16))
        if image.format == "JPEG":
            return (np.asarray(image.convert("RGB")).max(axis=2) > 127).astype(np.uint8)
        if image.mode in ("1", "L"):
            return _convert_gray(np.asarray(image if image.mode == "L" else image.convert("L")))
        return _convert_colors(np.array(image.convert("RGBA")), white_background=path.stem.endswith("_gt"))


def read_objects(paths: Sequence[Mask]) -> np.ndarray:
    """Return the label image of one file or, for several files, one with an object for each."""
    labels = read_labels(paths[0])
    if len(paths) > 1:
        labels = get_foreground(labels).astype(np.uint8 if len(paths) < VOID else np.uint16)
        for object_id, path in enumerate(paths[1:], start=2):
            mask = get_foreground(read_labels(path))
            if mask.shape != labels.shape:
                raise InputError(f"{path}: its size differs from that of {paths[0]}")
            labels[mask] = object_id
    return labels


def is_16_bit_or_gray_palette(path: Path) -> bool:
    """Whether the mask has a form whose ids release 0.3.0 read as intensities. Only its header is read."""
    with translate_image_errors(path), Image.open(path) as image:
        if image.mode == "P" and image.palette:
            return all(len(set(color[:3])) == 1 for color in image.palette.colors)
        return image.mode.startswith("I")


def write_labels(path: Path, object_ids: np.ndarray) -> None:
    """Write (H, W) ``object_ids`` with DAVIS's palette or, if any reaches ``VOID``, as 16-bit grayscale."""
    if (max_id := int(object_ids.max())) >= _WHITE_16_BIT:
        raise ValueError(f"{path}: object id {max_id} is over the limit of {_WHITE_16_BIT - 1}")
    image = Image.fromarray(object_ids.astype(np.uint8 if max_id < VOID else np.uint16))
    if max_id < VOID:
        image.putpalette(build_davis_palette().tobytes())
    image.save(path)


def build_davis_palette() -> np.ndarray:
    """Return (256, 3) uint8 RGB. An index's bits are dealt to the channels, most significant bit first."""
    indices = np.arange(256)[:, None]
    planes = [(indices >> 3 * bit + np.arange(3) & 1) << 7 - bit for bit in range(3)]
    return np.sum(planes, axis=0).astype(np.uint8)


def get_valid_mask(labels: np.ndarray) -> np.ndarray:
    """Return the (H, W) bool mask of the pixels that are not void."""
    return labels != np.iinfo(labels.dtype).max


def get_foreground(labels: np.ndarray) -> np.ndarray:
    """Return the (H, W) bool union of all objects."""
    return (labels > 0) & get_valid_mask(labels)


def merge_objects(labels: np.ndarray) -> np.ndarray:
    """Return a uint8 label image with the values 0, 1 and ``VOID``."""
    return np.where(get_valid_mask(labels), labels > 0, np.uint8(VOID))


def _convert_16_bit(values: np.ndarray) -> np.ndarray:
    max_value = values.max()
    if max_value < VOID:
        return values.astype(np.uint8)
    if max_value < _WHITE_16_BIT and np.count_nonzero(np.bincount(values.ravel())) <= _MAX_IDS_PER_FRAME:
        return values
    return _convert_gray((values >> 8).astype(np.uint8))


def _convert_gray(gray: np.ndarray) -> np.ndarray:
    if not cv2.hasNonZero(cv2.inRange(gray, 1, 254)):  # the usual case, at a third of a histogram's cost
        return gray >> 7
    levels = np.flatnonzero(cv2.calcHist([gray], [0], None, [256], [0, 256]))
    intermediate_levels = levels[(levels > 0) & (levels < 255)]
    if len(levels) > _MAX_LEVELS:
        return (gray > 127).astype(np.uint8)
    if intermediate_levels.max() <= _MAX_LEVELS:  # object ids, beside which 255 is void
        return gray.copy()
    interior = cv2.erode(np.isin(gray, intermediate_levels).astype(np.uint8), np.ones((3, 3), np.uint8))
    if not interior.any():  # a thin gray border is a soft edge, whereas a gray region is an object
        return (gray > 127).astype(np.uint8)
    return np.where(gray == 255, 254, gray).astype(np.uint8)


def _convert_colors(rgba: np.ndarray, white_background: bool) -> np.ndarray:
    rgb, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < 128 and (rgb == rgb[0, 0]).all():  # the mask is in the alpha channel alone
        return (alpha > 127).astype(np.uint8)
    rgb = rgb * (alpha[..., None] > 127)
    is_gray = (rgb == rgb[..., :1]).all()
    if is_gray and not (white_background and rgb.min() == 255):
        return _convert_gray(np.ascontiguousarray(rgb[..., 0]))
    codes = rgb.astype(np.int32) @ np.array([65536, 256, 1], np.int32)
    colors, counts = np.unique(codes, return_counts=True)
    white = 0xFFFFFF
    white_background = colors[-1] == white and (white_background or colors[counts.argmax()] == white)
    if len(colors) > _MAX_LEVELS:
        return ((255 - rgb if white_background else rgb).max(axis=2) > 127).astype(np.uint8)
    object_colors = colors[colors != (white if white_background else 0)]
    object_ids = np.searchsorted(object_colors, codes) + 1
    return np.where(np.isin(codes, object_colors), object_ids, 0).astype(np.uint8)
