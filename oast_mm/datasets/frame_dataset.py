"""Single frames with their flow, for training."""

import zlib
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from mmengine.dist import barrier, get_dist_info
from torch.utils.data import Dataset
from tqdm import tqdm

from oast_mm.errors import InputError
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.registry import DATASETS, LAYOUTS, TRANSFORMS, ComponentConfig, build_component

from .seeding import SeededIndex, run_pipeline
from .stored_video import StoredVideo

_SAMPLING_KEYS = ("frame_stride", "max_frames_per_video", "repeat_count")


def split_source_config(source: ComponentConfig) -> tuple[ComponentConfig, ComponentConfig]:
    """The two parts of one of `FrameDataset`'s ``sources``."""
    layout = dict(source)
    return layout, {key: layout.pop(key) for key in _SAMPLING_KEYS if key in layout}


class _Item(NamedTuple):
    source: int
    video: StoredVideo
    frame: int
    repeat_index: int


@DATASETS.register_module()
class FrameDataset(Dataset):
    """Frames from several layouts, put through a pipeline of transforms.

    The pipeline starts from ``img`` (RGB), ``flow``, ``change``, ``is_static_image``, ``rng`` and, if
    ``labelled``, ``gt_seg_map``.

    Args:
        sources: Layout configs. Each may also hold ``frame_stride`` (take every nth usable frame),
            ``max_frames_per_video`` (sampled uniformly) and ``repeat_count`` (list each frame this often).
        labelled: Use the frames that have masks. Otherwise use all frames, and read no mask.
        deterministic_augmentation: Each repeat of a frame has the same pixels in every epoch, so that a
            frozen backbone's features can be cached. Only transforms that draw from ``rng`` still vary.
    """

    metainfo: ClassVar = dict(classes=("background", "object"))

    def __init__(
        self,
        sources: Sequence[ComponentConfig],
        flow: ComponentConfig,
        pipeline: Sequence[ComponentConfig] = (),
        labelled: bool = True,
        deterministic_augmentation: bool = False,
    ) -> None:
        self.labelled, self.deterministic_augmentation = labelled, deterministic_augmentation
        self.flow = FlowPipeline(**flow)
        self.pipeline = [build_component(TRANSFORMS, transform) for transform in pipeline]
        self.items = [
            item
            for source_index, source in enumerate(sources)
            for item in self._list_items(source_index, **source)
        ]
        self._flow_is_ready = False

    def full_init(self) -> int:
        """Compute the flow that the cache lacks, sharing the videos between processes. Returns the count."""
        required_frames: dict[StoredVideo, set[int]] = {}
        for item in self.items:
            if not item.video.is_static_image:
                required_frames.setdefault(item.video, set()).add(item.frame)
        rank, world_size = get_dist_info()
        shard = tqdm(list(required_frames)[rank::world_size], "flow", unit="video", disable=None, leave=False)
        computed = sum(video.flow.fill_cache(required_frames[video]) for video in shard)
        barrier()
        # A network on a GPU must not be copied into the loader's workers.
        vars(self.flow.estimator).pop("network", None)
        self._flow_is_ready = True
        return computed

    def get_source_indices(self, sources: Sequence[int]) -> list[int]:
        return [index for index, item in enumerate(self.items) if item.source in sources]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, item: int | SeededIndex) -> dict[str, object]:
        index, seed = item if isinstance(item, SeededIndex) else (item, item)
        _, video, frame, repeat_index = self.items[index]
        if not (self._flow_is_ready or video.is_static_image):
            video.flow.fill_cache([frame])
        image = video.read_frame(frame)
        results: dict[str, object] = dict(
            img=image,
            flow=video.read_motion(frame),
            change=video.read_change(frame),
            is_static_image=video.is_static_image,
        )
        results.update(img_path=str(video.files[frame]), rng=np.random.default_rng(seed))
        if self.labelled:
            results["gt_seg_map"] = video.read_labels(frame, image)
        pixel_seed = (
            zlib.crc32(f"{video.entry.name}/{frame}/{repeat_index}".encode())
            if self.deterministic_augmentation
            else seed
        )
        return run_pipeline(self.pipeline, results, pixel_seed)

    def _list_items(
        self,
        source_index: int,
        frame_stride: int = 1,
        max_frames_per_video: int | None = None,
        repeat_count: int = 1,
        **layout: object,
    ) -> list[_Item]:
        items = []
        for entry in build_component(LAYOUTS, layout).videos():
            if self.labelled and not entry.masks:
                continue
            video = StoredVideo(entry, self.flow)
            frames = (video.labeled_indices if self.labelled else list(range(len(video.files))))[
                ::frame_stride
            ]
            if max_frames_per_video and len(frames) > max_frames_per_video:
                frames = [
                    frames[index]
                    for index in np.linspace(0, len(frames) - 1, max_frames_per_video).astype(int)
                ]
            items += [
                _Item(source_index, video, frame, repeat_index)
                for frame in frames
                for repeat_index in range(repeat_count)
            ]
        if not items:
            raise InputError(f"{layout.get('root', layout['type'])}: no frame has a mask")
        return items
