"""The paper's decoder, section 3.2: the encoder's stages in reverse, with additive skips."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from mmcv.cnn import ConvModule
from torch import nn

from oast_mm.errors import ConfigError
from oast_mm.registry import MODELS

from ..inflation import inflate
from .base import Decoded, resize_features

_TRANSFORMER_DEPTHS = (3, 4, 2)  # as in MobileViT, coarsest stage first


def _build_pointwise_conv(in_channels: int, out_channels: int) -> ConvModule:
    return ConvModule(in_channels, out_channels, 1, norm_cfg=dict(type="BN"), act_cfg=None)


def _build_stage(block: str, level: int, channels: int) -> nn.Module:
    """Builds one decoder stage; ``level`` 0 is the coarsest."""
    from timm.models.byobnet import BasicBlock, BottleneckBlock, LayerFn
    from timm.models.mobilevit import MobileVitBlock

    if block == "residual":
        return BasicBlock(channels, channels)
    if block != "mobilevit":
        raise ConfigError(f"the decoder's block is '{block}', not mobilevit or residual")
    layers = LayerFn(act=nn.SiLU)
    if level < len(_TRANSFORMER_DEPTHS):
        depth = _TRANSFORMER_DEPTHS[level]
        return MobileVitBlock(
            channels, bottle_ratio=1.5, transformer_depth=depth, patch_size=2, layers=layers
        )
    return BottleneckBlock(channels, channels, bottle_ratio=4, group_size=1, linear_out=True, layers=layers)


@MODELS.register_module()
class SymmetricDecoder(nn.Module):
    """One stage per backbone level, inflated if the backbone receives flow. Outputs the RGB slice's logits.

    Args:
        block: ``mobilevit`` (three MobileViT blocks, then inverted residuals) or ``residual``.
        width: Channel multiplier relative to the backbone level.
        max_channels: Upper bound of a stage's channel count.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        motion_channels: int,
        slices: int = 2,
        block: str = "mobilevit",
        width: float = 1.0,
        max_channels: int = 256,
    ) -> None:
        super().__init__()
        coarsest_first = list(reversed(in_channels))
        widths = [min(round(width * count), max_channels) for count in coarsest_first]
        self.embedding_channels = widths[0]
        self.skips = nn.ModuleList(
            _build_pointwise_conv(a, b) for a, b in zip(coarsest_first, widths, strict=True)
        )
        self.narrow = nn.ModuleList(_build_pointwise_conv(a, b) for a, b in pairwise(widths))
        self.stages = nn.ModuleList(_build_stage(block, level, width) for level, width in enumerate(widths))
        if slices == 2:
            inflate(self.stages, "average")
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, inputs: torch.Tensor, features: Sequence[torch.Tensor]) -> Decoded:
        coarsest, *finer = (skip(level) for skip, level in zip(self.skips, reversed(features), strict=True))
        decoded = embedding = self.stages[0](coarsest)
        for reduction, stage, skip in zip(self.narrow, self.stages[1:], finer, strict=True):
            decoded = stage(resize_features(reduction(decoded), skip.shape[2:]) + skip)
        return Decoded(self.head(decoded[: len(inputs)]), embedding[: len(inputs)])
