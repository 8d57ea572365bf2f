"""Synthetic scenes in which only a referring expression identifies the target."""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from oast_mm.fileio.cache import compute_digest, ensure_cached_directory
from oast_mm.fileio.images import write_image
from oast_mm.fileio.masks import write_labels
from oast_mm.fileio.sources import format_frame_name
from oast_mm.registry import LAYOUTS

from .referring import RefYouTubeVOS

_COLORS = dict(red=(230, 50, 50), green=(50, 210, 60), blue=(70, 100, 250), yellow=(235, 225, 50))
_POSITIONS = ("left", "middle", "right")
_EXPOSURE = np.linspace(-0.5, 0.5, 7)  # the shutter is open for one frame interval


@LAYOUTS.register_module()
class GeneratedScenes(RefYouTubeVOS):
    """Three ellipses side by side. One moves up or down, with the blur that a camera would give it.

    Each scene has the expressions ``colour`` ("the red one"), ``place`` ("the one on the left") and
    ``motion`` ("the moving one").

    Args:
        kind: Keep only one of the three.
    """

    def __init__(
        self, clips: int = 8, frames: int = 3, size: tuple[int, int] = (64, 96), seed: int = 0, kind: str = ""
    ) -> None:
        def write_scenes(root: Path) -> None:
            scenes = {
                f"scene{n}": _write_scene(
                    root / "all", f"scene{n}", frames, size, np.random.default_rng([seed, n]), kind
                )
                for n in range(clips)
            }
            index = root / self.index_pattern.format(split="all")
            index.parent.mkdir(parents=True)
            index.write_text(json.dumps(dict(videos=scenes)), encoding="utf-8")

        super().__init__(
            ensure_cached_directory(
                "generated", compute_digest("scenes", clips, frames, size, seed, kind), write_scenes
            ),
            "all",
        )


def _write_scene(
    root: Path, name: str, length: int, size: tuple[int, int], rng: np.random.Generator, kind: str
) -> dict:
    colors, (color_target, position_target, moving) = (
        rng.permutation(list(_COLORS))[:3],
        rng.integers(3, size=3),
    )
    for directory in ("JPEGImages", "Annotations"):
        (root / directory / name).mkdir(parents=True)
    for index, (image, labels) in enumerate(
        _render_frames([_COLORS[c] for c in colors], int(moving), length, size, rng)
    ):
        write_image(root / "JPEGImages" / name / f"{format_frame_name(index)}.png", image)
        write_labels(root / "Annotations" / name / f"{format_frame_name(index)}.png", labels)
    position = "in the middle" if position_target == 1 else f"on the {_POSITIONS[position_target]}"
    expressions = dict(
        colour=dict(exp=f"the {colors[color_target]} one", obj_id=str(color_target + 1)),
        place=dict(exp=f"the one {position}", obj_id=str(position_target + 1)),
        motion=dict(exp="the moving one", obj_id=str(moving + 1)),
    )
    return dict(
        frames=list(map(format_frame_name, range(length))),
        expressions={kind: expressions[kind]} if kind else expressions,
    )


def _render_frames(
    colors: list[tuple[int, int, int]],
    moving: int,
    length: int,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    height, width = size
    background = cv2.resize(rng.uniform(0, 90, (height // 8, width // 8, 3)), (width, height))
    x, y = (np.arange(3) + rng.uniform(0.42, 0.58, 3)) * width / 3, rng.uniform(0.3, 0.7, 3) * height
    axes = (rng.uniform(0.09, 0.14, (3, 2)) * width).astype(int).tolist()
    speed = (np.arange(3) == moving) * rng.choice([-1, 1]) * height * 0.4 / length

    def render_labels(time: float) -> np.ndarray:
        labels = np.zeros(size, np.uint8)
        for k in range(3):
            cv2.ellipse(labels, (round(x[k]), round(y[k] + speed[k] * time)), axes[k], 0, 0, 360, k + 1, -1)
        return labels

    palette = np.array([(0, 0, 0), *colors])
    for time in np.arange(length) - (length - 1) / 2:
        subframes = [render_labels(time + offset) for offset in _EXPOSURE]
        image = np.mean(
            [np.where(labels[..., None], palette[labels], background) for labels in subframes], axis=0
        )
        yield image.astype(np.uint8), render_labels(time)
