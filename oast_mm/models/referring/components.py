"""Registers the referring modules. Only referring configs import it, which shortens other models' startup."""

from ..backbones import clip_backbones
from ..losses import referring
from ..segmentors import referformer
from ..text_encoders import roberta
from . import cross_modal_fpn, mask_head, transformer

__all__ = [
    "clip_backbones",
    "cross_modal_fpn",
    "mask_head",
    "referformer",
    "referring",
    "roberta",
    "transformer",
]
