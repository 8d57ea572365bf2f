"""Dataset validation, sample visualization and flow caching."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from mmengine.config import Config, ConfigDict

from oast_mm.datasets.frame_dataset import FrameDataset, split_source_config
from oast_mm.datasets.scene_dataset import SceneDataset
from oast_mm.datasets.stored_video import read_merged_labels
from oast_mm.errors import InputError
from oast_mm.fileio.sources import open_entry
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.flow.stores import open_flow
from oast_mm.inference.base import get_predictor_type
from oast_mm.models.preprocessing import FlowToImage
from oast_mm.ops.views import View
from oast_mm.registry import DATASETS, LAYOUTS, ComponentConfig, build_component
from oast_mm.structures.video_index import VideoEntry
from oast_mm.visualization.overlay import draw_overlay

_SAMPLE_COUNT = 12


@dataclass
class ValidationReport:
    video_count: int
    frame_count: int = 0
    mask_count: int = 0
    empty_mask_count: int = 0
    errors: list[str] = field(default_factory=list)

    def format_summary(self) -> str:
        return (
            f"{self.video_count} videos, {self.frame_count} frames, "
            f"{self.mask_count} masks ({self.empty_mask_count} empty)"
        )


def get_dataset_configs(cfg: Config, selected_role: str | None = None) -> dict[str, ConfigDict]:
    """The dataset configs by role: ``train``, ``unlabelled``, ``val`` and ``test``, where present."""
    loaders = dict(
        train=cfg.get("train_dataloader"),
        unlabelled=(cfg.get("train_cfg") or {}).get("unlabelled_dataloader"),
        val=cfg.get("val_dataloader"),
        test=cfg.get("test_dataloader"),
    )
    return {
        role: loader["dataset"]
        for role, loader in loaders.items()
        if loader and selected_role in (None, role)
    }


def list_configured_videos(cfg: Config) -> dict[str, list[VideoEntry]]:
    """The videos of every source in the config, keyed by role, source index and layout type."""
    videos_by_source = {}
    for role, dataset in get_dataset_configs(cfg).items():
        for index, source in enumerate(dataset.get("sources") or [dataset["source"]]):
            layout, _ = split_source_config(source)
            videos_by_source[f"{role} {index} ({source['type']})"] = build_component(LAYOUTS, layout).videos()
    return videos_by_source


def fill_flow_cache(dataset_cfg: ComponentConfig, flow: ComponentConfig) -> int:
    """Returns the number of frames whose flow had to be computed."""
    dataset = build_component(DATASETS, dataset_cfg)
    if isinstance(dataset, FrameDataset):
        return dataset.full_init()
    if isinstance(dataset, SceneDataset):
        return dataset.fill_cache()
    flow_pipeline = FlowPipeline(**flow)
    stores = (open_flow(video, flow_pipeline) for video in dataset.videos)
    return sum(store.fill_cache(frame.index for frame in store.source) for store in stores)


def validate_videos(videos: Sequence[VideoEntry]) -> ValidationReport:
    """Reads every frame and mask, and reports the counts and the first error of each video."""
    report = ValidationReport(len(videos))
    for video in videos:
        try:
            source, unmatched_masks = open_entry(video), dict(video.masks)
            for frame in source:
                report.frame_count += 1
                if files := unmatched_masks.pop(frame.name, None):
                    report.mask_count += 1
                    report.empty_mask_count += not (read_merged_labels(files, frame.image) == 1).any()
            if source.damage:
                raise InputError(f"{video.path}: {source.damage}")
            if unmatched_masks:
                raise InputError(
                    f"{unmatched_masks[min(unmatched_masks)][0]}: {video.path} has no such frame"
                )
        except InputError as error:
            report.errors.append(str(error))
    return report


def draw_labeled_samples(videos: Sequence[VideoEntry]) -> list[np.ndarray]:
    """The first labeled frame of evenly spaced videos, with its mask overlaid."""
    samples = []
    for video in videos[:: -(-len(videos) // _SAMPLE_COUNT)]:
        frame = next(f for f in open_entry(video) if f.name in video.masks or not video.masks)
        mask = np.zeros(frame.size, bool)
        if video.masks:
            mask = View(frame.size).labels(read_merged_labels(video.masks[frame.name], frame.image)) == 1
        samples.append(draw_overlay(frame.image, mask))
    return samples


def draw_training_samples(cfg: Config) -> list[np.ndarray]:
    """Augmented training samples: a frame with its mask and flow, or a clip's first and last frames."""
    dataset = build_component(DATASETS, cfg.train_dataloader.dataset)
    samples = []
    for index in np.random.default_rng(0).integers(len(dataset), size=_SAMPLE_COUNT).tolist():
        sample = dataset[index]
        if not get_predictor_type(cfg).requires_flow:
            masks = sample["data_samples"].gt_sem_seg.data.bool().numpy()
            samples += [draw_overlay(sample["inputs"][end].numpy(), masks[end]) for end in (0, -1)]
            continue
        image, flow = sample["inputs"]["image"].numpy(), sample["inputs"]["flow"][..., :2]
        flow_image = FlowToImage()((flow * torch.tensor(image.shape[1::-1])).permute(2, 0, 1)[None])
        samples.append(draw_overlay(image, sample["data_samples"].gt_sem_seg.data[0].numpy() == 1))
        samples.append((flow_image[0].permute(1, 2, 0) * 255).byte().numpy())
    return samples
