"""Long-term motion evidence: how a frame differs from a background model of the frames around it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from oast_mm.ops.flow_geometry import estimate_homography
from oast_mm.ops.sampling import sample_uniformly
from oast_mm.ops.views import resize_to_max_size

CHANGE_CHANNELS = 3
_ALIGNMENT_SIZE = (160, 128)  # width, height
_MAX_ALIGNMENT_ERROR = 12  # gray levels; truncation keeps moving objects from deciding the alignment
# Logarithmic, so that faint changes in fog keep their precision in 8 bits.
_COMPRESSION_TABLE = np.round(255 * np.log1p(np.arange(256) / 2) / np.log1p(255 / 2)).astype(np.uint8)


@dataclass(frozen=True)
class MedianBackground:
    """The per-pixel median of reference frames, each aligned to the current frame by a homography.

    Attributes:
        max_offset: References are at most this many frames away. The flow pipeline reads as far ahead.
        reference_count: References are sampled uniformly from the frames of the shot within `max_offset`.
        max_size: The long edge at which frames are compared.
    """

    max_offset: int = 24
    reference_count: int = 8
    max_size: int = 448

    def select_offsets(self, available_offsets: Iterable[int]) -> list[int]:
        offsets = sorted(offset for offset in available_offsets if 0 < abs(offset) <= self.max_offset)
        return sample_uniformly(offsets, self.reference_count) if offsets else []

    def compute_change(self, image: np.ndarray, references: Iterable[np.ndarray]) -> np.ndarray:
        """Compare an (H, W, 3) uint8 RGB image with references of the same shape.

        Returns:
            (h, w, 3) uint8: the difference from the median; the dispersion of the references, which is high
            on water and foliage; and the fraction of `reference_count` that covers the pixel. All zero
            without references.
        """
        image = resize_to_max_size(image, self.max_size)
        thumbnail, size = _make_thumbnail(image), image.shape[1::-1]
        samples, coverage = [], np.zeros(image.shape[:2], np.uint8)
        for reference in references:
            reference = resize_to_max_size(reference, self.max_size)
            homography = _align_thumbnails(thumbnail, _make_thumbnail(reference))
            is_covered = _warp(np.ones_like(coverage), homography, size, cv2.INTER_NEAREST)
            samples.append(cv2.copyTo(_warp(reference, homography, size), is_covered, image.copy()))
            coverage += is_covered
        if not samples:
            return np.zeros_like(image)
        _sort_per_pixel(samples)
        count, outlier_count = len(samples), len(samples) // 6
        median = cv2.addWeighted(samples[(count - 1) // 2], 0.5, samples[count // 2], 0.5, 0)
        ranges = (cv2.absdiff(image, median), samples[-1 - outlier_count] - samples[outlier_count])
        channels = [cv2.LUT(np.maximum.reduce(cv2.split(values)), _COMPRESSION_TABLE) for values in ranges]
        return cv2.merge([*channels, cv2.convertScaleAbs(coverage, alpha=255 / self.reference_count)])

    def __call__(self, image: np.ndarray, neighbors: Mapping[int, np.ndarray]) -> np.ndarray:
        """`compute_change` against the references among ``neighbors``, which are images by frame offset."""
        return self.compute_change(image, (neighbors[offset] for offset in self.select_offsets(neighbors)))


def _make_thumbnail(image: np.ndarray) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _ALIGNMENT_SIZE, interpolation=cv2.INTER_AREA)


def _align_thumbnails(target: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The homography from ``target`` to ``reference`` in fractions of the frame.

    The identity is a candidate too, because on a fixed camera a fit can follow traffic or waves.
    """
    estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(1)
    flow = estimator.calc(target, reference, None) / np.array(_ALIGNMENT_SIZE, np.float32)

    def compute_error(homography: np.ndarray) -> float:
        difference = cv2.absdiff(target, _warp(reference, homography, _ALIGNMENT_SIZE))
        is_covered = _warp(np.ones_like(target), homography, _ALIGNMENT_SIZE, cv2.INTER_NEAREST)
        if is_covered.mean() < 0.25:
            return np.inf
        return cv2.mean(np.minimum(difference, _MAX_ALIGNMENT_ERROR), is_covered)[0]

    fitted = estimate_homography(flow)
    return np.eye(3) if fitted is None else min(np.eye(3), fitted, key=compute_error)


def _warp(
    values: np.ndarray, homography: np.ndarray, size: tuple[int, ...], interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Sample ``values`` through a homography in fractions of the frame. ``size`` is (width, height)."""
    to_pixels = np.array([[size[0], 0, -0.5], [0, size[1], -0.5], [0, 0, 1]])
    matrix = to_pixels @ homography @ np.linalg.inv(to_pixels)
    border = cv2.BORDER_CONSTANT if interpolation == cv2.INTER_NEAREST else cv2.BORDER_REPLICATE
    return cv2.warpPerspective(
        values, matrix, size, flags=interpolation | cv2.WARP_INVERSE_MAP, borderMode=border
    )


def _sort_per_pixel(images: list[np.ndarray]) -> None:
    """An in-place odd-even transposition sort; `np.sort` along so short an axis is many times slower."""
    for pass_index in range(len(images)):
        for index in range(pass_index % 2, len(images) - 1, 2):
            first, second = images[index : index + 2]
            images[index : index + 2] = cv2.min(first, second), cv2.max(first, second)
