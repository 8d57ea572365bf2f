"""Synthetic clips, for running training and testing without a download."""

from pathlib import Path

import cv2
import numpy as np

from oast_mm.fileio.cache import compute_digest, ensure_cached_directory
from oast_mm.fileio.images import write_image
from oast_mm.fileio.sources import format_frame_name
from oast_mm.registry import LAYOUTS
from oast_mm.structures.frame import Size

from .directories import VideoFolder


@LAYOUTS.register_module()
class GeneratedClips(VideoFolder):
    """A bright textured ellipse that crosses a darker textured background.

    Args:
        frames: The length of the first clip. Each further clip is one frame longer.
        tint: Factors for red, green and blue, to create a domain shift between two sets.
    """

    def __init__(
        self,
        clips: int = 4,
        frames: int = 6,
        size: Size = (64, 96),
        seed: int = 0,
        tint: tuple[float, float, float] = (1.0, 1.0, 1.0),
    ) -> None:
        def write_clips(root: Path) -> None:
            for clip in range(clips):
                rng = np.random.default_rng([seed, clip])
                _draw_clip(root, f"clip{clip}", frames + clip, size, np.array(tint), rng)

        root = ensure_cached_directory(
            "generated", compute_digest("ellipses", clips, frames, size, seed, tint), write_clips
        )
        super().__init__(root / "frames", root / "masks")


def _make_texture(size: Size, low: int, high: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.uniform(low, high, (size[0] // 4, size[1] // 4, 3))
    return cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_LINEAR)


def _draw_clip(
    root: Path, name: str, length: int, size: Size, tint: np.ndarray, rng: np.random.Generator
) -> None:
    background, surface = _make_texture(size, 0, 150, rng), _make_texture(size, 110, 255, rng)
    extent = np.array(size[::-1])
    start, end = rng.uniform(0.3, 0.7, (2, 2)) * extent
    axes, angle = (rng.uniform(0.17, 0.3, 2) * min(size)).astype(int).tolist(), rng.uniform(0, 180)
    for directory in ("frames", "masks"):
        (root / directory / name).mkdir(parents=True)
    for index, center in enumerate(np.linspace(start, end, length).astype(int).tolist()):
        mask = cv2.ellipse(np.zeros(size, np.uint8), center, axes, angle, 0, 360, 1, -1) > 0
        image = np.where(mask[..., None], np.roll(surface, center, axis=(1, 0)), background) * tint
        write_image(
            root / "frames" / name / f"{format_frame_name(index)}.png", image.clip(0, 255).astype(np.uint8)
        )
        write_image(root / "masks" / name / f"{format_frame_name(index)}.png", mask)
