"""The decoder interface.

A decoder is built with ``in_channels`` (one for each backbone map), ``motion_channels`` and ``slices``. It
is called with the (B, 3 + M, H, W) inputs and the backbone's maps, each (slices * B, C, h, w).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn import functional


class Decoded(NamedTuple):
    """``logits`` are (B, 1, h, w) at any resolution.

    ``embedding`` is a (B, C, h, w) map from inside the decoder, which adversarial training aligns when the
    backbone is frozen. A decoder that gives one has an ``embedding_channels`` attribute.

    A decoder with an ``instance_head`` also gives ``object_logits``, which cover every object whether or not
    it is the subject, and, when called with ``with_instances=True``, a (B, C, h, w) ``instance_embedding`` in
    which the pixels of one object lie within distance 1 of their mean.
    """

    logits: torch.Tensor
    embedding: torch.Tensor | None = None
    object_logits: torch.Tensor | None = None
    instance_embedding: torch.Tensor | None = None


def resize_features(maps: torch.Tensor, size: Sequence[int]) -> torch.Tensor:
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    return functional.interpolate(maps, tuple(size), mode="bilinear")


def concatenate_slices(maps: torch.Tensor, slices: int) -> torch.Tensor:
    """(slices * B, C, h, w) to (B, slices * C, h, w)."""
    return maps if slices == 1 else torch.cat(maps.chunk(slices), dim=1)
