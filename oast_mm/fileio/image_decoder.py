"""Decoding image files, including multi-frame ones, at their full bit depth."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL import TiffImagePlugin as tiff

from oast_mm.errors import InputError

from .icc import apply_gray_profile, build_srgb_transform
from .native_image import ColorSpace, NativeImage, split_alpha
from .orientation import Orientation

MAX_PIXELS = 80_000_000
_TIFF_SUFFIXES = (".tif", ".tiff")
_ANIMATION_SUFFIXES = (".png", ".webp", ".avif")
_THUMBNAIL_OR_MASK_BITS = 0b101  # of the TIFF tag NewSubfileType
_WHITE_IS_ZERO, _RGB = 0, 2  # values of the TIFF tag PhotometricInterpretation
_SEPARATE_PLANES = 2  # the value of the TIFF tag PlanarConfiguration
_FLOAT = 3  # the value of the TIFF tag SampleFormat
_ASSOCIATED_ALPHA = (1,)  # the value of the TIFF tag ExtraSamples
_DEFAULT_DURATION = Fraction(1, 10)  # browsers' duration for an animation frame that specifies 0
_TIFF_TAGS = (
    ExifTags.Base.NewSubfileType, tiff.IMAGEWIDTH, tiff.IMAGELENGTH, tiff.BITSPERSAMPLE, tiff.SAMPLEFORMAT,
    tiff.PHOTOMETRIC_INTERPRETATION, tiff.EXTRASAMPLES, tiff.ICCPROFILE, tiff.PLANAR_CONFIGURATION,
    ExifTags.Base.Orientation,
)  # fmt: skip

type TiffTags = Mapping[int, Any]


@dataclass(frozen=True)
class Page:
    """One frame of an image file.

    Attributes:
        index: Its position in the file.
        tags: The entries of its directory that decoding needs, if the file is a TIFF.
    """

    index: int = 0
    tags: TiffTags | None = None


@dataclass(frozen=True)
class DecodedPage:
    """``duration`` is in seconds, and None unless the file is an animation."""

    image: NativeImage
    duration: Fraction | None = None


def validate_pixel_count(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def translate_image_errors(path: Path) -> Iterator[None]:
    """Raise ``InputError`` for the exceptions that Pillow and OpenCV raise on malformed files."""
    try:
        yield
    except (
        OSError, EOFError, SyntaxError, ValueError, TypeError, LookupError, struct.error, cv2.error,
        Image.DecompressionBombError,
    ) as error:  # fmt: skip
        raise InputError(f"{path}: cannot be read as an image ({str(error).strip()})") from error


def list_pages(path: Path) -> list[Page]:
    """List the frames of an image file. Thumbnails, previews and a JPEG's extra images are excluded."""
    suffix = path.suffix.lower()
    with translate_image_errors(path):
        if suffix in _TIFF_SUFFIXES and (pages := _list_tiff_pages(path)):
            return pages
        if suffix in _ANIMATION_SUFFIXES:
            with Image.open(path) as image:
                if image.format != "MPO" and getattr(image, "is_animated", False):
                    first_index = int(image.info.get("default_image", False))
                    return [Page(index) for index in range(first_index, getattr(image, "n_frames", 1))]
    return [Page()]


def decode_pages(path: Path, pages: Iterable[Page]) -> Iterator[DecodedPage]:
    """Decode ``pages``, which come from ``list_pages`` and are in ascending order."""
    pages = list(pages)
    with translate_image_errors(path):
        if (tags := pages[0].tags) is not None and _exceeds_pillow_formats(tags):
            yield from (DecodedPage(_decode_tiff_page(path, page)) for page in pages)
            return
        with Image.open(path) as image:
            for page in pages:
                if page.index:
                    image.seek(page.index)
                validate_pixel_count(path, *image.size)
                native = _decode_current_page(path, image)
                duration = None
                if getattr(image, "is_animated", False) and "duration" in image.info:
                    duration = Fraction(image.info["duration"] / 1000).limit_denominator(65535)
                    duration = duration or _DEFAULT_DURATION
                yield DecodedPage(native, duration)


def is_plain_image(path: Path) -> bool:
    """Whether ``path`` is displayed as Pillow's upright RGB conversion of it. Only its header is read."""
    try:
        [page, *other_pages] = list_pages(path)
        if other_pages or page.index or (page.tags is not None and _exceeds_pillow_formats(page.tags)):
            return False
        with translate_image_errors(path), Image.open(path) as image:
            profile_mode = image.mode if image.mode in ("L", "CMYK") else "RGB"
            return not (
                image.mode.startswith(("I", "F"))
                or _is_truncated_by_pillow(image)
                or image.has_transparency_data
                or build_srgb_transform(image.info.get("icc_profile"), profile_mode)
            )
    except InputError:  # decoding reports it
        return False


def _list_tiff_pages(path: Path) -> list[Page]:
    """Pillow parses the directories even of files whose sample format it cannot decode."""
    pages: dict[int, Page] = {}
    with path.open("rb") as file:
        header = file.read(16)
        if header[:4] not in tiff.PREFIXES:
            return []
        header = header if b"+" in header[2:4] else header[:8]  # BigTIFF's header is longer
        offset = tiff.ImageFileDirectory_v2(header).next
        while offset and offset not in pages:
            tags = tiff.ImageFileDirectory_v2(header)
            file.seek(offset)
            tags.load(file)
            pages[offset] = Page(len(pages), {tag: tags[tag] for tag in _TIFF_TAGS if tag in tags})
            offset = tags.next
    return [
        page
        for page in pages.values()
        if page.tags is not None
        and not page.tags.get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK_BITS
    ]


def _exceeds_pillow_formats(tags: TiffTags) -> bool:
    """Pillow truncates RGB to 8 bits, and misreads or rejects some gray sample formats."""
    bit_depth = max(tags.get(tiff.BITSPERSAMPLE, (1,)))
    if tags.get(tiff.PHOTOMETRIC_INTERPRETATION) == _RGB:
        return bit_depth > 8
    return (bit_depth, max(tags.get(tiff.SAMPLEFORMAT, (1,)))) in (
        (8, 2),
        (16, _FLOAT),
        (32, 1),
        (64, _FLOAT),
    )


def _decode_with_opencv(path: Path, page_index: int) -> np.ndarray:
    """Return (H, W) gray, RGB or RGBA of the file's sample type."""
    is_decoded, arrays = cv2.imdecodemulti(
        np.memmap(path, mode="r"), cv2.IMREAD_UNCHANGED, range=(page_index, page_index + 1)
    )
    if not is_decoded:
        raise ValueError(f"page {page_index} is corrupt or has an unsupported sample format")
    array = arrays[0]
    return array if array.ndim == 2 else np.ascontiguousarray(array[..., [2, 1, 0, 3][: array.shape[2]]])


def _read_tiff_samples(path: Path, page_index: int, tags: TiffTags) -> np.ndarray:
    """Return upright samples. OpenCV has more codecs than tifffile, but lacks planar and float16 data."""
    is_planar = tags.get(tiff.PLANAR_CONFIGURATION) == _SEPARATE_PLANES
    is_float16 = _FLOAT in tags.get(tiff.SAMPLEFORMAT, ()) and 16 in tags[tiff.BITSPERSAMPLE]
    if not is_planar and not is_float16:
        return _decode_with_opencv(path, page_index)
    import tifffile  # slow to import, and rarely needed

    array = tifffile.imread(path, key=page_index)
    array = np.moveaxis(array, 0, -1) if is_planar and array.ndim == 3 else array
    array = array.astype(np.float32) if is_float16 else array
    return Orientation.from_exif(tags.get(ExifTags.Base.Orientation)).transform_array(array)


def _decode_tiff_page(path: Path, page: Page) -> NativeImage:
    assert page.tags is not None
    validate_pixel_count(path, page.tags[tiff.IMAGEWIDTH], page.tags[tiff.IMAGELENGTH])
    pixels, alpha = split_alpha(_read_tiff_samples(path, page.index, page.tags))
    if alpha is not None and page.tags.get(tiff.EXTRASAMPLES) == _ASSOCIATED_ALPHA:
        straight = pixels * (65535 / np.maximum(alpha, 1))[..., None]
        pixels = (straight if pixels.dtype.kind == "f" else straight.clip(0, 65535).round()).astype(
            pixels.dtype
        )
    return NativeImage(pixels, alpha, _get_color_space(page.tags.get(tiff.ICCPROFILE)))


def _decode_current_page(path: Path, image: Image.Image) -> NativeImage:
    profile = image.info.get("icc_profile")
    if _is_truncated_by_pillow(image):
        array = _decode_with_opencv(path, 0)
    elif image.mode.startswith(("I", "F")):
        array = np.asarray(image)
        array = array.astype(np.uint16 if image.mode.startswith("I;16") else array.dtype)
        if isinstance(image, tiff.TiffImageFile) and array.dtype == np.uint16:
            array = ~array if image.tag_v2.get(tiff.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO else array
        array = apply_gray_profile(array, profile) if array.dtype == np.uint16 else array
    else:
        array = _convert_to_rgb(image, profile)
    orientation = Orientation.from_exif(image.getexif().get(ExifTags.Base.Orientation))
    return NativeImage(*split_alpha(orientation.transform_array(array)), _get_color_space(profile))


def _is_truncated_by_pillow(image: Image.Image) -> bool:
    """Whether ``image``, which is not loaded yet, is a color PNG or PPM of more than 8 bits."""
    if (
        image.mode not in ("RGB", "RGBA")
        or image.format not in ("PNG", "PPM")
        or getattr(image, "is_animated", False)
    ):
        return False
    arguments = getattr(image, "tile")[0].args  # noqa: B009
    return arguments[-1] > 255 if isinstance(arguments, tuple) else ";16" in arguments


def _convert_to_rgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    """Return uint8 RGB or RGBA. A gray or CMYK profile is applied, since it cannot describe the result."""
    mode = "RGBA" if image.has_transparency_data else "RGB"
    array = np.array(image if image.mode == mode else image.convert(mode))
    profile_mode = image.mode.removesuffix("A")
    if profile_mode in ("L", "CMYK") and (transform := build_srgb_transform(profile, profile_mode)):
        array[..., :3] = transform.apply(image.convert(profile_mode))
    return array


def _get_color_space(profile: bytes | None) -> ColorSpace:
    return ColorSpace(icc_profile=profile if build_srgb_transform(profile, "RGB") else None)
