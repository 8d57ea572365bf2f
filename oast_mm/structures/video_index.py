"""The locations of a video's files, as every dataset layout reports them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np


class StoredMask(Protocol):
    """A mask that is not a file of its own. ``str()`` gives its location."""

    def read(self) -> np.ndarray:
        """(H, W) uint8 labels."""


type Mask = Path | StoredMask


@dataclass(frozen=True)
class VideoEntry:
    """One video, or one static image.

    Attributes:
        name: A relative POSIX path, under which its masks and results are stored.
        path: A video file, a directory of frames, or one image.
        masks: Frame name to mask files, for the labeled frames. Several files hold an object each.
        flow_directory: Precomputed flow, one ``.flo`` file or image for each frame.
        texts: The referring expression or, where the masks have several objects, one for each.
        frames: The names of the frames to use, where a benchmark lists them.
    """

    name: str
    path: Path
    masks: dict[str, tuple[Mask, ...]] = field(default_factory=dict)
    flow_directory: Path | None = None
    texts: tuple[str, ...] = ()
    frames: tuple[str, ...] | None = None


def group_by_video(videos: Iterable[VideoEntry]) -> list[list[VideoEntry]]:
    """Group the expressions that refer to the same frames, so that their features are computed once."""
    groups: dict[tuple, list[VideoEntry]] = {}
    for video in videos:
        groups.setdefault((video.path, video.frames) if video.texts else (video.name,), []).append(video)
    return list(groups.values())
