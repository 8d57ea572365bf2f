"""The deformable transformer, which processes each of N frames independently."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import nn

from oast_mm.registry import MODELS

from .deformable_attention import LEVELS, DeformableAttention, Pyramid
from .layers import MLP, FeedForward, apply_attention, encode_image_positions, init_xavier


class EncoderLayer(nn.Module):
    def __init__(self, channels: int, heads: int, hidden: int, dropout: float, points: int) -> None:
        super().__init__()
        self.self_attn = DeformableAttention(channels, heads, points)
        self.feed_forward, self.dropout = FeedForward(channels, hidden, dropout), nn.Dropout(dropout)
        self.norm1, self.norm2 = nn.LayerNorm(channels), nn.LayerNorm(channels)

    def forward(
        self,
        x: torch.Tensor,
        position_encoding: torch.Tensor,
        reference_points: torch.Tensor,
        pyramid: Pyramid,
    ) -> torch.Tensor:
        x = self.norm1(x + self.dropout(self.self_attn(x + position_encoding, reference_points, x, pyramid)))
        return self.norm2(x + self.dropout(self.feed_forward(x)))


class DecoderLayer(nn.Module):
    def __init__(self, channels: int, heads: int, hidden: int, dropout: float, points: int) -> None:
        super().__init__()
        self.self_attn = nn.MultiheadAttention(channels, heads, dropout, batch_first=True)
        self.cross_attn = DeformableAttention(channels, heads, points)
        self.feed_forward, self.dropout = FeedForward(channels, hidden, dropout), nn.Dropout(dropout)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(channels) for _ in range(3))

    def forward(
        self,
        x: torch.Tensor,
        position_encoding: torch.Tensor,
        reference: torch.Tensor,
        memory: torch.Tensor,
        pyramid: Pyramid,
    ) -> torch.Tensor:
        x = self.norm2(
            x + self.dropout(apply_attention(self.self_attn, x + position_encoding, x + position_encoding, x))
        )
        x = self.norm1(x + self.dropout(self.cross_attn(x + position_encoding, reference, memory, pyramid)))
        return self.norm3(x + self.dropout(self.feed_forward(x)))


@MODELS.register_module()
class DeformableTransformer(nn.Module):
    """Initializes every query with the text embedding; each decoder layer refines the query's box."""

    def __init__(
        self,
        channels: int,
        heads: int,
        hidden: int,
        dropout: float,
        encoder_layers: int = 4,
        decoder_layers: int = 4,
        queries: int = 5,
        points: int = 4,
    ) -> None:
        super().__init__()
        sizes = (channels, heads, hidden, dropout, points)
        self.encoder = nn.ModuleList(EncoderLayer(*sizes) for _ in range(encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(*sizes) for _ in range(decoder_layers))
        self.reference_points = nn.Linear(channels, 2)
        init_xavier(self)
        nn.init.zeros_(self.reference_points.bias)
        for module in self.modules():
            if isinstance(module, DeformableAttention):
                module.init_sampling_offsets()
        self.level_embed = nn.Parameter(torch.randn(LEVELS, channels))
        self.query_embed = nn.Embedding(queries, channels)

        score_head, box = nn.Linear(channels, 1), MLP(channels, 4)
        nn.init.constant_(score_head.bias, -math.log(99))
        for weight in box.layers[-1].parameters():
            nn.init.zeros_(weight)
        self.class_embed, self.bbox_embed = (
            nn.ModuleList(copy.deepcopy(head) for _ in self.decoder) for head in (score_head, box)
        )
        nn.init.constant_(self.get_parameter("bbox_embed.0.layers.2.bias")[2:], -2)

    def forward(
        self, levels: Sequence[torch.Tensor], paddings: Sequence[torch.Tensor], text_embeddings: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        """``levels`` are (N, h * w, C), ``paddings`` are (N, h, w), and ``text_embeddings`` is (N, C).

        Returns:
            A flat tuple, so that `apply_per_frame` can concatenate it: each level's memory, then the
            (N, layers, Q, ...) states, score logits and boxes. Boxes are (cx, cy, w, h) fractions of the
            unpadded frame.
        """
        pyramid, memory = Pyramid.from_padding_masks(paddings), torch.cat(list(levels), dim=1)
        level_encodings = [
            encode_image_positions(p, len(embed)) + embed
            for p, embed in zip(paddings, self.level_embed, strict=True)
        ]
        position_encoding, reference_points = (
            torch.cat(level_encodings, dim=1),
            pyramid.compute_reference_points(),
        )
        for layer in self.encoder:
            memory = layer(memory, position_encoding, reference_points, pyramid)

        query_encoding = self.query_embed.weight.expand(len(memory), -1, -1)
        x, reference = (
            text_embeddings[:, None].expand_as(query_encoding),
            self.reference_points(query_encoding).sigmoid(),
        )
        layer_outputs = []
        for layer, score_head, box_head in zip(self.decoder, self.class_embed, self.bbox_embed, strict=True):
            x = layer(x, query_encoding, reference, memory, pyramid)
            reference_logits = (reference.clamp(min=1e-5) / (1 - reference).clamp(min=1e-5)).log()
            box = (
                box_head(x) + nn.functional.pad(reference_logits, (0, 4 - reference_logits.shape[2]))
            ).sigmoid()
            layer_outputs.append((x, score_head(x)[..., 0], box))
            reference = box.detach()
        return *pyramid.split_levels(memory), *(
            torch.stack(column, dim=1) for column in zip(*layer_outputs, strict=True)
        )
