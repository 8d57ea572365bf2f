"""A decoder branch that tells objects apart."""

import torch
from torch import nn

from .base import resize_features
from .blocks import ContextBlock, concatenate_channels, make_conv_block


class InstanceHead(nn.Module):
    """Maps a decoder's tokens and a finer feature map to a per-pixel embedding at the finer resolution.

    Tokens are given their coordinates, which is all that separates two identical objects.
    """

    def __init__(
        self, token_channels: int, detail_channels: int, out_channels: int, channels: int = 128
    ) -> None:
        super().__init__()
        self.projection = nn.Conv2d(token_channels + 2, channels, 1)
        self.context = nn.Sequential(
            ContextBlock(channels, 4), ContextBlock(channels, 4), nn.LayerNorm(channels)
        )
        self.narrow = nn.Conv2d(channels, detail_channels, 1)
        self.fuse = make_conv_block(2 * detail_channels, 2 * detail_channels)
        self.head = nn.Conv2d(2 * detail_channels, out_channels, 1)

    def forward(self, tokens: torch.Tensor, detail: torch.Tensor) -> torch.Tensor:
        axes = [torch.linspace(-4, 4, length, device=tokens.device) for length in tokens.shape[2:]]
        coordinates = torch.stack(torch.meshgrid(*axes, indexing="ij")).expand(len(tokens), -1, -1, -1)
        tokens = self.projection(concatenate_channels(tokens, coordinates.to(tokens.dtype)))
        tokens = self.narrow(self.context(tokens.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))
        coarse = resize_features(tokens, detail.shape[2:]).to(detail.dtype)
        return self.head(self.fuse(concatenate_channels(coarse, detail))).float()
