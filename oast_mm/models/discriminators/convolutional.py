"""The paper's two discriminators, each with four convolutions of stride 2."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from mmcv.cnn import ConvModule
from torch import nn
from torch.nn import functional

from oast_mm.registry import MODELS

from ..decoders.base import resize_features

_WIDTHS = (16, 32, 64, 128)


def _build_downsampling_convs(channels: Sequence[int]) -> nn.Sequential:
    return nn.Sequential(
        *(ConvModule(a, b, 3, 2, 1, norm_cfg=dict(type="BN")) for a, b in pairwise(channels))
    )


@MODELS.register_module()
class FeatureDiscriminator(nn.Module):
    """Section 3.3: one logit per (B, C, h, w) feature map, positive for the labeled domain.

    Args:
        upscale: Upsampling factor applied to the features first. The paper upsamples to the input size.
    """

    def __init__(self, in_channels: int, upscale: int = 1, widths: Sequence[int] = _WIDTHS) -> None:
        super().__init__()
        self.upscale = upscale
        self.first = nn.Conv2d(in_channels, widths[0], 3, 2, 1, bias=False)
        self.rest = nn.Sequential(nn.BatchNorm2d(widths[0]), nn.ReLU(), _build_downsampling_convs(widths))
        self.head = nn.Linear(widths[-1], 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.head(self.rest(self.convolve_upsampled(features)).mean(dim=(2, 3)))[:, 0]

    def convolve_upsampled(self, features: torch.Tensor) -> torch.Tensor:
        """Equals ``self.first`` on the upsampled features, without allocating them (gigabytes for large C).

        Both operations are linear, so each of the nine kernel taps reduces the channels before upsampling.
        """
        if self.upscale == 1:
            return self.first(features)
        width = self.first.out_channels
        taps = functional.conv2d(features, self.first.weight.permute(0, 2, 3, 1).reshape(9 * width, -1, 1, 1))
        upsampled = resize_features(taps, [self.upscale * length for length in features.shape[2:]])
        gather_kernel = (
            torch.eye(9, device=taps.device, dtype=upsampled.dtype).view(1, 9, 3, 3).repeat(width, 1, 1, 1)
        )
        return functional.conv2d(upsampled, gather_kernel, stride=2, padding=1, groups=width)


@MODELS.register_module()
class MaskDiscriminator(nn.Module):
    """Section 3.4: per-pixel logits for (B, 1, H, W) soft masks, positive for the teacher's masks."""

    def __init__(self, widths: Sequence[int] = _WIDTHS) -> None:
        super().__init__()
        self.layers = nn.Sequential(_build_downsampling_convs([1, *widths]), nn.Conv2d(widths[-1], 1, 1))

    def forward(self, masks: torch.Tensor) -> torch.Tensor:
        return resize_features(self.layers(masks), masks.shape[2:])
