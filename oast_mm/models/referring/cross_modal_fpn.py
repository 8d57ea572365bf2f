"""The cross-modal feature pyramid: attention across a clip's frames and to the text prompt."""

from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from torch import nn
from torch.nn import functional

from oast_mm.registry import MODELS

from ..decoders.base import resize_features
from .layers import (
    FeedForward,
    FrameMapper,
    TextFeatures,
    apply_attention,
    encode_image_positions,
    flatten_features,
    init_xavier,
    resize_padding_mask,
    unflatten_tokens,
)

_REDUCTIONS = (8, 4, 2, 1)  # downsampling factors, finest level first


class PyramidStep(nn.Module):
    """One pyramid level. Features are (B * T, C, h, w); ``padding`` is the input's (B * T, H, W) mask."""

    def __init__(
        self, in_channels: int, channels: int, heads: int, hidden: int, dropout: float, reduction: int
    ) -> None:
        super().__init__()
        self.reduction = reduction
        self.self_attn, self.multihead_attn = (
            nn.MultiheadAttention(channels, heads, dropout, batch_first=True) for _ in range(2)
        )
        self.feed_forward, self.dropout = FeedForward(channels, hidden, dropout), nn.Dropout(dropout)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(channels) for _ in range(3))
        init_xavier(self)
        norm = dict(type="GN", num_groups=8)
        self.adapter = ConvModule(in_channels, channels, 1, norm_cfg=norm, act_cfg=None)
        self.layer = ConvModule(channels, channels, 3, padding=1, norm_cfg=norm)
        for block in (self.adapter, self.layer):
            nn.init.kaiming_uniform_(block.conv.weight, a=1)

    def attend_across_frames(
        self, features: torch.Tensor, padding: torch.Tensor, frame_count: int, map_frames: FrameMapper
    ) -> torch.Tensor:
        """Self-attention among the tokens of all frames of a clip, downsampled by ``reduction``."""
        size = tuple(features.shape[2:])
        reduced_size = (max(1, size[0] // self.reduction), max(1, size[1] // self.reduction))

        def downsample_tokens(features: torch.Tensor, padding: torch.Tensor) -> list[torch.Tensor]:
            x, padding = self.adapter(features), resize_padding_mask(padding, size)
            encoded = x + unflatten_tokens(encode_image_positions(padding, x.shape[1]), size)
            keys, values = (
                flatten_features(functional.interpolate(level, reduced_size)) for level in (encoded, x)
            )
            return [flatten_features(x), keys, values, resize_padding_mask(padding, reduced_size).flatten(1)]

        def add_residual(x: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
            return self.norm1(
                x
                + self.dropout(
                    flatten_features(resize_features(unflatten_tokens(attended, reduced_size), size))
                )
            )

        x, *sampled = map_frames(downsample_tokens, features, padding)
        keys, values, key_padding = (
            tensor.unflatten(0, (-1, frame_count)).flatten(1, 2) for tensor in sampled
        )
        attended = (
            apply_attention(self.self_attn, keys, keys, values, key_padding)
            .unflatten(1, (frame_count, -1))
            .flatten(0, 1)
        )
        return unflatten_tokens(map_frames(add_residual, x, attended), size)

    def forward(
        self,
        features: torch.Tensor,
        padding: torch.Tensor,
        text_features: TextFeatures,
        coarser: torch.Tensor | None,
    ) -> torch.Tensor:
        """Per-frame cross-attention to the text, followed by fusion with the ``coarser`` level's output."""
        x, size = flatten_features(features), tuple(features.shape[2:])
        position_encoding = encode_image_positions(resize_padding_mask(padding, size), x.shape[2])
        x = self.norm2(
            x + self.dropout(apply_attention(self.multihead_attn, x + position_encoding, *text_features))
        )
        features = unflatten_tokens(self.norm3(x + self.dropout(self.feed_forward(x))), size)
        return self.layer(features if coarser is None else features + functional.interpolate(coarser, size))


@MODELS.register_module()
class CrossModalFPN(nn.Module):
    """Fuses the transformer memory at strides 32, 16 and 8 with the backbone features at stride 4."""

    def __init__(self, in_channels: int, channels: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.steps = nn.ModuleDict(
            {
                str(level_index): PyramidStep(
                    in_channels if level_index == 1 else channels, channels, heads, hidden, dropout, reduction
                )
                for level_index, reduction in enumerate(_REDUCTIONS, start=1)
            }
        )

    def encode_finest_level(
        self, finest: torch.Tensor, padding: torch.Tensor, frame_count: int, map_frames: FrameMapper
    ) -> torch.Tensor:
        """Computes the text-independent part of the finest level, which all text prompts share."""
        return self._get_step(1).attend_across_frames(finest, padding, frame_count, map_frames)

    def forward(
        self,
        finest: torch.Tensor,
        memory: Sequence[torch.Tensor],
        padding: torch.Tensor,
        text_features: TextFeatures,
        frame_count: int,
        map_frames: FrameMapper,
    ) -> torch.Tensor:
        """Returns (B * T, C, h, w) features at stride 4.

        Args:
            finest: The output of `encode_finest_level`.
            memory: The transformer memory at strides 8, 16 and 32.
        """
        levels = [
            self._get_step(level_index).attend_across_frames(features, padding, frame_count, map_frames)
            for level_index, features in enumerate(memory, 2)
        ]
        return map_frames(self._run_top_down, padding, *text_features, finest, *levels)

    def _run_top_down(self, padding: torch.Tensor, *tensors: torch.Tensor) -> torch.Tensor:
        text_features, features = TextFeatures(*tensors[:3]), None
        for level_index, level in reversed(list(enumerate(tensors[3:], start=1))):
            features = self._get_step(level_index)(level, padding, text_features, features)
        assert features is not None
        return features

    def _get_step(self, level_index: int) -> PyramidStep:
        return self.steps[str(level_index)]  # type: ignore[return-value]
