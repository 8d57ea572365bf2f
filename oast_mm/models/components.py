"""Registers the model components; the registry imports it on first use."""

from . import preprocessing
from .backbones import dinov2, timm_backbones
from .decoders import flow_guided, mmseg_head, symmetric
from .discriminators import convolutional
from .losses import instance, soft_iou
from .refiners import sam2
from .segmentors import flow_segmentor

__all__ = [
    "convolutional", "dinov2", "flow_guided", "flow_segmentor", "instance", "mmseg_head", "preprocessing",
    "sam2", "soft_iou", "symmetric", "timm_backbones",
]  # fmt: skip
