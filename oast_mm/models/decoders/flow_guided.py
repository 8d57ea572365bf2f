"""The bundled models' decoder: attention selects the objects, then convolutions recover their edges."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import nn
from torch.nn import functional

from oast_mm.errors import ConfigError
from oast_mm.registry import MODELS

from .base import Decoded, concatenate_slices, resize_features
from .blocks import ContextBlock, concatenate_channels, make_conv_block
from .instance_head import InstanceHead


@MODELS.register_module()
class FlowGuidedDecoder(nn.Module):
    """Joins backbone maps with motion on a coarse grid, then upsamples to stride 2 along image skips.

    Args:
        stride: Of the coarse grid. Backbone maps of other strides are resized to it.
        widths: Channels at strides 2, 4 and 8.
        dropout: Of whole backbone channels, in training.
        detail_to_context: The coarse grid also receives the stride-8 convolutional features, so that
            attention can select objects smaller than a backbone token.
        instance_channels: If positive, the decoder also predicts the logits of all objects and, on request,
            an instance embedding with this many channels.
        objects: With ``all``, `Decoded.logits` cover every object and not only the subject.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        motion_channels: int,
        slices: int = 1,
        channels: int = 128,
        blocks: int = 3,
        heads: int = 4,
        widths: Sequence[int] = (16, 32, 64),
        stride: int = 14,
        dropout: float = 0.1,
        detail_to_context: bool = False,
        instance_channels: int = 0,
        objects: Literal["subject", "all"] = "subject",
    ) -> None:
        super().__init__()
        if objects not in (supported := ("subject", "all")[: 1 + bool(instance_channels)]):
            raise ConfigError(
                f"objects is '{objects}', but this model supports only {' and '.join(supported)}"
            )
        self.objects = objects
        self.slices, self.stride, self.embedding_channels = slices, stride, channels
        self.dropout = nn.Dropout2d(dropout)
        self.projections = nn.ModuleList(nn.Conv2d(slices * count, channels, 1) for count in in_channels)
        self.stem = nn.ModuleList(
            make_conv_block(a, b, stride=2) for a, b in pairwise([3 + motion_channels, *widths])
        )
        self.motion = nn.Sequential(
            make_conv_block(motion_channels, 32),
            make_conv_block(32, 64, stride=2),
            nn.Conv2d(64, channels, 1),
        )
        self.context = nn.Sequential(
            *(ContextBlock(channels, heads) for _ in range(blocks)), nn.LayerNorm(channels)
        )
        self.detail = nn.Conv2d(slices * in_channels[0], channels, 1)
        steps = list(pairwise([channels, *reversed(widths)]))
        self.narrow = nn.ModuleList(make_conv_block(a, b, kernel=1) for a, b in steps)
        self.fuse = nn.ModuleList(
            nn.Sequential(make_conv_block(2 * b, b), make_conv_block(b, b)) for _, b in steps[:-1]
        )
        self.fuse.append(make_conv_block(2 * widths[0], widths[0]))
        self.detail_projection = make_conv_block(widths[-1], channels, 1) if detail_to_context else None
        self.instance_head = (
            InstanceHead(channels, widths[1], instance_channels) if instance_channels else None
        )
        self.coarse_head = nn.Conv2d(channels, 1 + bool(instance_channels), 1)
        self.head = nn.Conv2d(widths[0], 1 + bool(instance_channels), 1)

    def forward(
        self, inputs: torch.Tensor, features: Sequence[torch.Tensor], with_instances: bool = False
    ) -> Decoded:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        grid = [max(1, side // self.stride) for side in inputs.shape[2:]]
        maps = [self._standardize_features(level) for level in features]
        tokens = self.motion(functional.adaptive_avg_pool2d(inputs, (2 * grid[0], 2 * grid[1]))[:, 3:])
        for projection, level in zip(self.projections, maps, strict=True):
            tokens = tokens + resize_features(projection(level), grid)
        skips = [inputs]
        for layer in self.stem:
            skips.append(layer(skips[-1]))
        if self.detail_projection:
            fine_tokens = resize_features(self.detail_projection(skips[-1]), [2 * length for length in grid])
            tokens = tokens + functional.max_pool2d(fine_tokens, 2)
        embedding = self.context(tokens.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

        decoded = embedding + resize_features(self.detail(maps[0]), grid)
        pyramid = []
        for narrow, fuse, skip in zip(self.narrow, self.fuse, reversed(skips[1:]), strict=True):
            decoded = fuse(
                concatenate_channels(resize_features(narrow(decoded), skip.shape[2:]).to(skip.dtype), skip)
            )
            pyramid.append(decoded)
        logits = self.head(decoded).float() + resize_features(
            self.coarse_head(embedding).float(), decoded.shape[2:]
        )
        if self.instance_head is None:
            return Decoded(logits, embedding)
        subject_logits, object_logits = logits.split(1, dim=1)
        if self.objects == "all":
            subject_logits = torch.maximum(subject_logits, object_logits)
        instance_embedding = self.instance_head(embedding, pyramid[1]) if with_instances else None
        return Decoded(subject_logits, embedding, object_logits, instance_embedding)

    def _standardize_features(self, level: torch.Tensor) -> torch.Tensor:
        """Layers of a transformer differ widely in scale, and a few tokens are far larger than the rest."""
        tokens = concatenate_slices(level, self.slices).permute(0, 2, 3, 1)
        return self.dropout(functional.layer_norm(tokens, tokens.shape[3:]).permute(0, 3, 1, 2))
