"""Registers the datasets, samplers and transforms; the registries import it on first use."""

from . import clip_dataset, frame_dataset, samplers, scene_dataset, video_dataset
from .transforms import appearance, clips, geometry, packing, synthetic

__all__ = [
    "appearance",
    "clip_dataset",
    "clips",
    "frame_dataset",
    "geometry",
    "packing",
    "samplers",
    "scene_dataset",
    "synthetic",
    "video_dataset",
]
