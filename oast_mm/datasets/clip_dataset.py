"""Clips with a referring expression, for training a referring model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch.utils.data import Dataset

from oast_mm.errors import ConfigError, InputError
from oast_mm.fileio.images import read_image
from oast_mm.fileio.sources import open_entry
from oast_mm.ops.views import View
from oast_mm.registry import DATASETS, LAYOUTS, TRANSFORMS, ComponentConfig, build_component
from oast_mm.structures.video_index import VideoEntry

from .seeding import SeededIndex, run_pipeline
from .stored_video import read_merged_labels

_MAX_ATTEMPTS = 100


@dataclass(frozen=True)
class _ClipAnchor:
    source_index: int
    video: VideoEntry
    frame_index: int


@DATASETS.register_module()
class ClipDataset(Dataset):
    """One sample per referring expression and anchor frame. A static image is repeated to form a clip.

    The pipeline receives the lists ``img`` (RGB) and ``gt_seg_map``, plus ``text`` and ``is_static_image``.

    Args:
        sources: Layout configs.
        frames: Clip length, which is also the stride between anchors among the labeled frames.
    """

    metainfo: ClassVar = dict(classes=("background", "object"))

    def __init__(
        self, sources: Sequence[ComponentConfig], pipeline: Sequence[ComponentConfig], frames: int = 5
    ) -> None:
        self.clip_length = frames
        self.pipeline = [build_component(TRANSFORMS, transform) for transform in pipeline]
        self.items: list[_ClipAnchor] = []
        for source_index, source in enumerate(sources):
            videos = [video for video in build_component(LAYOUTS, source).videos() if video.masks]
            if not videos or any(len(video.texts) != 1 for video in videos):
                raise ConfigError(f"{source['type']}: training needs masks, and one expression per entry")
            self.items += [
                _ClipAnchor(source_index, video, index)
                for video in videos
                for index in range(0, len(video.masks), frames)
            ]

    def get_source_indices(self, sources: Sequence[int]) -> list[int]:
        return [index for index, item in enumerate(self.items) if item.source_index in sources]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: int | SeededIndex) -> dict[str, object]:
        """Resamples a random index if the augmented clip does not contain the object."""
        index, seed = key if isinstance(key, SeededIndex) else (key, key)
        rng = np.random.default_rng(seed)
        for _ in range(_MAX_ATTEMPTS):
            sample = run_pipeline(
                self.pipeline, self._read_clip(self.items[index], rng), int(rng.integers(2**32))
            )
            if sample["data_samples"].gt_sem_seg.data.any():
                return sample
            index = int(rng.integers(len(self)))
        raise InputError(f"the masks of {_MAX_ATTEMPTS} consecutive training clips are empty")

    def _read_clip(self, item: _ClipAnchor, rng: np.random.Generator) -> dict[str, object]:
        video, anchor = item.video, item.frame_index
        files, labeled_names = {file.stem: file for file in open_entry(video).files}, list(video.masks)
        names = [
            labeled_names[index]
            for index in sample_clip_indices(anchor, len(labeled_names), self.clip_length, rng)
        ]
        images = [read_image(files[name]) for name in names]
        masks = [
            View(image.shape[:2]).labels(read_merged_labels(video.masks[name], image))
            for name, image in zip(names, images, strict=True)
        ]
        text = " ".join(video.texts[0].lower().split())
        return dict(img=images, gt_seg_map=masks, text=text, is_static_image=len(labeled_names) == 1)


def sample_clip_indices(anchor: int, length: int, count: int, rng: np.random.Generator) -> list[int]:
    """``count`` sorted indices: ``anchor``, one within 3 frames in each direction, and distant ones.

    Indices may repeat.
    """
    local_indices = np.clip(
        [anchor, anchor - rng.integers(1, 4), anchor + rng.integers(1, 4)], 0, length - 1
    )[:count]
    candidates, global_count = (
        [*range(local_indices.min()), *range(local_indices.max(), length)],
        count - len(local_indices),
    )
    candidates = candidates if len(candidates) > global_count else list(range(length))
    return sorted(
        [
            *local_indices.tolist(),
            *rng.choice(candidates, global_count, replace=len(candidates) < global_count).tolist(),
        ]
    )
