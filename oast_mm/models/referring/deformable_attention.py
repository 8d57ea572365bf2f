"""Multi-scale deformable attention in pure PyTorch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from .layers import is_single_cpu_frame

LEVELS = 4


class Pyramid(NamedTuple):
    """The layout of a frame's S tokens as feature levels.

    Attributes:
        sizes: Each level's (h, w).
        padding: (N, S), True on padded tokens.
        ratios: (N, levels, 2), the unpadded fraction of each level's width and height.
    """

    sizes: Sequence[tuple[int, ...]]
    padding: torch.Tensor
    ratios: torch.Tensor

    @classmethod
    def from_padding_masks(cls, paddings: Sequence[torch.Tensor]) -> Pyramid:
        """``paddings`` holds each level's (N, h, w) padding mask."""
        ratios = [
            torch.stack([(~p[:, 0]).float().mean(1), (~p[:, :, 0]).float().mean(1)], 1) for p in paddings
        ]
        flat = torch.cat([padding.flatten(1) for padding in paddings], dim=1)
        return cls([tuple(padding.shape[1:]) for padding in paddings], flat, torch.stack(ratios, dim=1))

    def split_levels(self, tokens: torch.Tensor) -> Sequence[torch.Tensor]:
        """Splits (N, S, C) tokens into one (N, h * w, C) tensor per level."""
        return tokens.split([math.prod(size) for size in self.sizes], dim=1)

    def compute_reference_points(self) -> torch.Tensor:
        """(N, S, 2) token centers (x, y), as fractions of the unpadded frame."""
        centers = []
        for size, ratio in zip(self.sizes, self.ratios.unbind(1), strict=True):
            axes = ((torch.arange(length, device=ratio.device) + 0.5) / length for length in size)
            centers.append(torch.cartesian_prod(*axes).flip(1) / ratio[:, None])
        return torch.cat(centers, dim=1)


class DeformableAttention(nn.Module):
    """Each query samples ``points`` locations per head and level around its reference point or box."""

    def __init__(self, channels: int, heads: int, points: int) -> None:
        super().__init__()
        self.heads, self.points = heads, points
        self.sampling_offsets = nn.Linear(channels, heads * LEVELS * points * 2)
        self.attention_weights = nn.Linear(channels, heads * LEVELS * points)
        self.value_proj, self.output_proj = nn.Linear(channels, channels), nn.Linear(channels, channels)

    @torch.no_grad()
    def init_sampling_offsets(self) -> None:
        """Initializes each head to sample along a different direction, with uniform attention weights."""
        for weight in (self.sampling_offsets.weight, *self.attention_weights.parameters()):
            weight.zero_()
        self.value_proj.bias.zero_()
        self.output_proj.bias.zero_()
        angles = torch.arange(self.heads) * (2 * math.pi / self.heads)
        directions = functional.normalize(torch.stack([angles.cos(), angles.sin()], dim=1), p=math.inf)
        steps = torch.arange(1, self.points + 1).repeat(LEVELS)
        self.sampling_offsets.bias.copy_((directions[:, None] * steps[:, None]).flatten())

    def forward(
        self, queries: torch.Tensor, reference: torch.Tensor, source: torch.Tensor, pyramid: Pyramid
    ) -> torch.Tensor:
        """``queries`` are (N, Q, C), ``source`` is (N, S, C), and ``reference`` is (N, Q, 2 or 4)."""

        def split_heads(tokens: torch.Tensor, *shape: int) -> torch.Tensor:
            return tokens.unflatten(2, (self.heads, *shape)).transpose(1, 2).flatten(0, 1)

        values = split_heads(self.value_proj(source).masked_fill(pyramid.padding[..., None], 0), -1)
        offsets = split_heads(self.sampling_offsets(queries), LEVELS, self.points, 2)
        weights = split_heads(self.attention_weights(queries), -1).softmax(2).unflatten(2, (LEVELS, -1))
        reference = reference.repeat_interleave(self.heads, dim=0)[:, :, None]
        ratios = pyramid.ratios.repeat_interleave(self.heads, dim=0)[:, None]
        sample = _sample_with_embedding_bag if is_single_cpu_frame(source) else _sample_with_grid
        total: torch.Tensor | int = 0
        for level, (size, tokens) in enumerate(zip(pyramid.sizes, pyramid.split_levels(values), strict=True)):
            ratio = ratios[:, :, level, None]
            is_box = reference.shape[3] == 4
            offset_scale = (
                reference[..., 2:] * ratio / (2 * self.points) if is_box else 1 / ratio.new_tensor(size[::-1])
            )
            sampling_locations = reference[..., :2] * ratio + offsets[:, :, level] * offset_scale
            total = total + sample(tokens.unflatten(1, size), sampling_locations, weights[:, :, level])
        assert isinstance(total, torch.Tensor)
        return self.output_proj(total.unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2))


def _sample_with_grid(
    features: torch.Tensor, sampling_locations: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """(N, Q, C) weighted sums of (N, h, w, C) features at (N, Q, P, 2) locations, normalized to [0, 1]."""
    samples = functional.grid_sample(
        features.permute(0, 3, 1, 2), 2 * sampling_locations.transpose(1, 2) - 1, align_corners=False
    )
    return (samples * weights[:, None].transpose(2, 3).contiguous()).sum(dim=2).transpose(1, 2)


def _sample_with_embedding_bag(
    features: torch.Tensor, sampling_locations: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """Equals `_sample_with_grid`; about five times faster on a CPU, but supports no backward pass."""
    height, width = features.shape[1:3]
    padded, row_stride = functional.pad(features, (0, 0, 1, 2, 1, 2)), width + 3
    x, y = (
        (sampling_locations[..., k] * length + 0.5).clamp_(0, length + 1)
        for k, length in enumerate((width, height))
    )
    top_left = x.int() + row_stride * (
        y.int() + (height + 3) * torch.arange(len(features), dtype=torch.int32)[:, None, None]
    )
    bottom_weights = weights * y.frac()
    corner_weights = [
        wy * wx for wy in (weights - bottom_weights, bottom_weights) for wx in (1 - x.frac(), x.frac())
    ]
    indices = torch.cat([top_left + step for step in (0, 1, row_stride, row_stride + 1)], dim=2)
    sums = functional.embedding_bag(
        indices.flatten(0, 1),
        padded.flatten(0, 2),
        mode="sum",
        per_sample_weights=torch.cat(corner_weights, 2).flatten(0, 1),
    )
    return sums.unflatten(0, sampling_locations.shape[:2])
