"""Layers that the flow-guided decoder and its instance head share."""

import torch
from mmcv.cnn import ConvModule
from torch import nn
from torch.nn import functional


def make_conv_block(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> ConvModule:
    return ConvModule(in_channels, out_channels, kernel, stride, kernel // 2, norm_cfg=dict(type="BN"))


def concatenate_channels(*maps: torch.Tensor) -> torch.Tensor:
    """Concatenates channels-last maps, which PyTorch copies faster when it is shown their true layout."""
    return torch.cat([level.permute(0, 2, 3, 1) for level in maps], dim=3).permute(0, 3, 1, 2)


class ContextBlock(nn.Module):
    """A transformer layer on a (B, h, w, C) grid. Keys are pooled, and a convolution supplies position."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.position = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.norm = nn.LayerNorm(channels)
        self.query, self.key_value = nn.Linear(channels, channels), nn.Linear(channels, 2 * channels)
        self.merge = nn.Linear(channels, channels)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
        )

    def forward(self, grid: torch.Tensor) -> torch.Tensor:
        grid = grid + self.position(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        normed = self.norm(grid)
        pooled = functional.avg_pool2d(normed.permute(0, 3, 1, 2), 2, ceil_mode=True).permute(0, 2, 3, 1)
        query, key, value = (
            part.flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(normed), *self.key_value(pooled).chunk(2, dim=3))
        )
        weights = (query @ (key * key.shape[3] ** -0.5).transpose(2, 3)).softmax(dim=3)
        grid = grid + self.merge((weights @ value).transpose(1, 2).reshape(grid.shape))
        return grid + self.feed_forward(grid)
