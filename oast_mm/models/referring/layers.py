"""Positional encodings and layers shared by ReferFormer's modules."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Protocol, cast

import torch
from torch import nn
from torch.nn import functional

from oast_mm.utils.parallel import ordered_map

_CHUNK_TOKEN_COUNT = 1024


class FrameMapper(Protocol):
    """Applies a per-frame ``function`` to tensors whose first axis is the frame axis."""

    def __call__[Output](self, function: Callable[..., Output], *tensors: torch.Tensor) -> Output: ...


def apply_batched[Output](function: Callable[..., Output], *tensors: torch.Tensor) -> Output:
    """Calls ``function`` once, on all frames."""
    return function(*tensors)


def apply_per_frame[Output](function: Callable[..., Output], *tensors: torch.Tensor) -> Output:
    """Calls ``function`` on each frame in a thread pool, without gradients, and concatenates the outputs.

    One frame's activations fit the CPU cache. ``function`` returns a tensor or a sequence of tensors.
    """
    frames = zip(*(tensor.split(1) for tensor in tensors), strict=True)
    outputs: list = list(ordered_map(torch.no_grad()(lambda frame: function(*frame)), frames))
    if isinstance(outputs[0], torch.Tensor):
        return cast(Output, torch.cat(outputs))
    return cast(Output, [torch.cat(column) for column in zip(*outputs, strict=True)])


def is_single_cpu_frame(tensor: torch.Tensor) -> bool:
    """Whether ``tensor`` is one CPU frame with gradients disabled, for which some layers have a fast path."""
    return len(tensor) == 1 and tensor.is_cpu and not torch.is_grad_enabled()


class TextFeatures(NamedTuple):
    """Token features for each frame: (N, L, C) ``keys`` and ``values``, and the (N, L) ``padding`` mask."""

    keys: torch.Tensor
    values: torch.Tensor
    padding: torch.Tensor


def apply_attention(
    attention: nn.MultiheadAttention,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    padding: torch.Tensor | None = None,
) -> torch.Tensor:
    """(N, Q, C) attention output for (N, L, C) ``keys`` and ``values``; ``padding`` masks keys."""
    has_few_keys = keys.shape[1] * attention.num_heads < min(queries.shape[1:])
    if has_few_keys and is_single_cpu_frame(queries) and not attention.training:
        return _apply_folded_attention(attention, queries[0], keys[0], values[0], padding)[None]
    return attention(queries, keys, values, key_padding_mask=padding, need_weights=False)[0]


def _apply_folded_attention(
    attention: nn.MultiheadAttention,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    padding: torch.Tensor | None,
) -> torch.Tensor:
    """Attention for one frame with Q >> L: folds the query and output projections into keys and values."""
    heads, output = (attention.num_heads, -1), attention.out_proj
    query_weight, key_weight, value_weight = attention.in_proj_weight.unflatten(0, (3, *heads))
    query_bias, key_bias, value_bias = attention.in_proj_bias.unflatten(0, (3, *heads))
    keys = (keys @ key_weight.mT + key_bias[:, None]) * attention.head_dim**-0.5
    values = (values @ value_weight.mT + value_bias[:, None]) @ output.weight.T.unflatten(0, heads)
    offsets = keys @ query_bias[..., None]
    if padding is not None:
        offsets = offsets.masked_fill(padding[..., None], -math.inf)
    scores = torch.addmm(offsets.flatten(0, 1), (keys @ query_weight).flatten(0, 1), queries.T)
    weights = scores.unflatten(0, heads).softmax(dim=1).flatten(0, 1)
    return torch.addmm(output.bias, weights.T, values.flatten(0, 1))


def flatten_features(features: torch.Tensor) -> torch.Tensor:
    """(N, C, h, w) to (N, h * w, C)."""
    return features.flatten(2).transpose(1, 2)


def unflatten_tokens(tokens: torch.Tensor, size: tuple[int, ...]) -> torch.Tensor:
    """(N, h * w, C) to (N, C, h, w), where ``size`` is (h, w)."""
    return tokens.unflatten(1, size).permute(0, 3, 1, 2)


def resize_padding_mask(padding: torch.Tensor, size: tuple[int, ...]) -> torch.Tensor:
    """Resizes an (N, H, W) padding mask to ``size`` with nearest-neighbor interpolation."""
    return functional.interpolate(padding[:, None].byte(), tuple(size))[:, 0].bool()


def encode_image_positions(padding: torch.Tensor, channels: int) -> torch.Tensor:
    """(N, h * w, C) sinusoidal positional encoding for an (N, h, w) padding mask.

    Angles in padded rows exceed 1e6, so matching the official model needs float32 and this operation order.
    """
    if len(padding) == 1 and not padding.any():
        return _encode_unpadded_positions(padding.shape, channels, padding.device)
    return _encode_padded_positions(padding, channels)


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _encode_unpadded_positions(shape: torch.Size, channels: int, device: torch.device) -> torch.Tensor:
    return _encode_padded_positions(torch.zeros(shape, dtype=torch.bool, device=device), channels)


def _encode_padded_positions(padding: torch.Tensor, channels: int) -> torch.Tensor:
    row_counts, column_counts = ((~padding).cumsum(axis, dtype=torch.float32) for axis in (1, 2))
    y = (row_counts - 0.5) / (row_counts[:, -1:] + 1e-6) * (2 * math.pi)
    x = (column_counts - 0.5) / (column_counts[:, :, -1:] + 1e-6) * (2 * math.pi)
    return torch.cat(
        [_encode_sinusoidal(y, channels // 2), _encode_sinusoidal(x, channels // 2)], dim=3
    ).flatten(1, 2)


def encode_text_positions(padding: torch.Tensor, channels: int) -> torch.Tensor:
    """(B, L, C) sinusoidal positional encoding for a (B, L) padding mask."""
    counts = (~padding).cumsum(1, dtype=torch.float32)
    return _encode_sinusoidal(counts / (counts[:, -1:] + 1e-6) * (2 * math.pi), channels)


def _encode_sinusoidal(angles: torch.Tensor, channels: int) -> torch.Tensor:
    scaled = angles[..., None] / angles.new_tensor([10000 ** (k / channels) for k in range(0, channels, 2)])
    return torch.stack([scaled.sin(), scaled.cos()], dim=-1).flatten(-2)


class FeedForward(nn.Module):
    """A transformer's two-layer feed-forward network with ``hidden`` channels."""

    def __init__(self, channels: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.linear1, self.linear2 = nn.Linear(channels, hidden), nn.Linear(hidden, channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        # Chunking keeps a single frame's hidden activations in the CPU cache.
        if is_single_cpu_frame(tokens) and tokens.shape[1] > _CHUNK_TOKEN_COUNT:
            return torch.cat([self(chunk) for chunk in tokens.split(_CHUNK_TOKEN_COUNT, dim=1)], dim=1)
        return self.linear2(self.dropout(self.linear1(tokens).relu_()))


class MLP(nn.Module):
    """Three linear layers with ReLU between them."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise([channels] * 3 + [outputs]))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        first, second, last = self.layers
        return last(second(first(tokens).relu()).relu())


def init_xavier(module: nn.Module, zero_bias: bool = False) -> None:
    """Applies Xavier-uniform initialization to every weight with more than one dimension."""
    for name, weight in module.named_parameters():
        if weight.ndim > 1:
            nn.init.xavier_uniform_(weight)
        elif zero_bias and name.endswith("bias"):
            nn.init.zeros_(weight)
