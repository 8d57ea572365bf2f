"""Listing, reading and writing image files."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from oast_mm.errors import InputError

from .image_decoder import decode_pages, list_pages, translate_image_errors, validate_pixel_count
from .native_image import ColorSpace, estimate_value_range
from .natural_order import sort_naturally

# Pillow cannot read the last four. They are listed so that such a frame is an error and is not skipped.
IMAGE_SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".tga", ".ppm", ".pgm",
    ".heic", ".heif", ".exr", ".dpx",
}  # fmt: skip


def list_visible_children(directory: Path) -> list[Path]:
    """List the entries of ``directory`` in natural order, without hidden files and archive metadata."""
    return sort_naturally(
        child for child in directory.iterdir() if not child.name.startswith((".", "__MACOSX"))
    )


def list_files_by_stem(directory: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> dict[str, Path]:
    files: dict[str, Path] = {}
    visible_files = (file for file in list_visible_children(directory) if file.suffix.lower() in suffixes)
    for file in visible_files:
        if not file.is_dir():
            if file.stem in files:
                raise InputError(f"{directory}: {files[file.stem].name} and {file.name} name the same frame")
            files[file.stem] = file
    return files


def is_multi_frame_image(path: Path) -> bool:
    """Whether ``path`` is a TIFF stack or an animation. It is False for an unreadable file."""
    try:
        return len(list_pages(path)) > 1
    except InputError:
        return False


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image with its EXIF orientation applied and its sample values unchanged."""
    with translate_image_errors(path), Image.open(path) as image:
        validate_pixel_count(path, *image.size)
        # Pillow caches the parsed tags. With the raw ones present it serializes them, which can fail.
        image.getexif()
        for key in ("exif", "Raw profile type exif"):
            image.info.pop(key, None)
        ImageOps.exif_transpose(image, in_place=True)
        yield image


def read_image(path: Path, mode: str = "RGB") -> np.ndarray:
    """Read the first frame of an image file.

    Args:
        mode: ``RGB`` gives (H, W, 3) uint8 sRGB as a viewer displays it. ``L`` is for probability maps, and
            gives (H, W) uint8 with no color management or exposure correction.
    """
    if mode == "L":
        with open_image(path) as image:
            if image.mode.startswith("I"):  # Pillow would clip 16-bit values instead of scaling them
                return (np.asarray(image) >> 8).astype(np.uint8)
            return np.array(image.convert(mode))
    [page] = decode_pages(path, list_pages(path)[:1])
    if page.image.pixels.dtype == np.uint8:
        return page.image.render_image()
    return replace(page.image, value_range=estimate_value_range([page.image.pixels])).render_image()


def write_image(path: Path, image: np.ndarray, *options: int, color_space: ColorSpace | None = None) -> None:
    """Write gray, RGB or RGBA values, or a boolean mask as 0 and 255.

    Args:
        options: OpenCV's encoder parameters.
        color_space: Is embedded in a PNG, as an ``iCCP`` or ``cICP`` chunk, unless it is standard.
    """
    if image.dtype == bool:
        image = image.astype(np.uint8) * 255
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    metadata = {}
    if color_space and color_space.icc_profile:
        metadata[cv2.IMAGE_METADATA_ICCP] = np.frombuffer(color_space.icc_profile, np.uint8)
    elif color_space and not color_space.is_standard:
        # The last two codes mean RGB and full range.
        metadata[cv2.IMAGE_METADATA_CICP] = np.array(
            [color_space.primaries, color_space.transfer, 0, 1], np.uint8
        )
    _, encoded = cv2.imencodeWithMetadata(
        path.suffix, image, list(metadata), list(metadata.values()), options
    )
    # Unlike imwrite, this reports a full disk and accepts any Unicode path.
    path.write_bytes(encoded.tobytes())
