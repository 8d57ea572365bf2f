"""ReferFormer (Wu et al., CVPR 2022): referring video object segmentation with language as queries."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from mmseg.structures import SegDataSample
from torch import nn
from torch.nn import functional

from oast_mm.fileio.checkpoints import load_strictly
from oast_mm.models.referring.official import convert_official_weights, is_official_checkpoint
from oast_mm.registry import MODELS, ComponentConfig, build_component

from ..losses.referring import Queries, Targets
from ..pretrained import normalize_images
from ..referring.layers import (
    FrameMapper,
    TextFeatures,
    apply_attention,
    apply_batched,
    encode_text_positions,
    flatten_features,
    init_xavier,
    resize_padding_mask,
    unflatten_tokens,
)
from ..referring.mask_head import STRIDE


class Clips(NamedTuple):
    """(B, T, 3, H, W) normalized ``pixels``, and the (B, H, W) ``padding`` mask, True on padded pixels."""

    pixels: torch.Tensor
    padding: torch.Tensor


class VisualFeatures(NamedTuple):
    """The text-independent features. Each tensor's first axis has length B * T."""

    frame_count: int
    padding: torch.Tensor
    finest: torch.Tensor
    levels: Sequence[torch.Tensor]


class DecoderOutput(NamedTuple):
    """Predictions for N = B * T frames, L decoder layers and Q queries.

    Attributes:
        mask_features: (N, C, h, w) at stride 4.
        states: (N, L, Q, C) query embeddings.
        logits: (N, L, Q) score logits.
        boxes: (N, L, Q, 4) as (cx, cy, w, h) fractions of the unpadded frame.
        centers: (N, L, Q, 2) box centers in pixels.
    """

    mask_features: torch.Tensor
    states: torch.Tensor
    logits: torch.Tensor
    boxes: torch.Tensor
    centers: torch.Tensor


@MODELS.register_module()
class ClipPreprocessor(BaseDataPreprocessor):
    """Normalizes and batches clips. Pads to a multiple of 32 only in training: padding alters predictions."""

    def forward(self, data: dict, training: bool = False) -> dict:
        clips = self.stack(data["inputs"], 32 if training else 1)
        return {"inputs": clips, "data_samples": self.cast_data(data["data_samples"])}

    def stack(self, clips: Sequence[torch.Tensor], multiple: int = 1) -> Clips:
        """Batches (T, H, W, 3) uint8 RGB clips, padding height and width to a multiple of ``multiple``."""
        size = [-(-max(clip.shape[axis] for clip in clips) // multiple) * multiple for axis in (1, 2)]
        pixels = [normalize_images(clip.to(self.device).permute(0, 3, 1, 2) / 255) for clip in clips]
        valid_mask = _stack_padded([torch.ones_like(clip[0, 0], dtype=torch.bool) for clip in pixels], size)
        return Clips(_stack_padded(pixels, size), ~valid_mask)


def _stack_padded(tensors: Sequence[torch.Tensor], size: Sequence[int]) -> torch.Tensor:
    return torch.stack(
        [functional.pad(m, (0, size[1] - m.shape[-1], 0, size[0] - m.shape[-2])) for m in tensors]
    )


@MODELS.register_module()
class ReferFormer(BaseModel):
    """Segments the object that a text prompt describes, in every frame of a clip.

    Args:
        channels: Embedding width of the transformer, the pixel decoder and the mask head.
        heads: Number of attention heads.
        hidden: Width of the feed-forward networks.
        dropout: Dropout probability of the text projection, the transformer and the pixel decoder.
    """

    def __init__(
        self,
        data_preprocessor: ComponentConfig,
        backbone: ComponentConfig,
        text_encoder: ComponentConfig,
        transformer: ComponentConfig,
        pixel_decoder: ComponentConfig,
        mask_head: ComponentConfig,
        loss: ComponentConfig,
        channels: int = 256,
        heads: int = 8,
        hidden: int = 2048,
        dropout: float = 0.1,
    ) -> None:
        super().__init__(build_component(MODELS, data_preprocessor))
        self.backbone, self.text_encoder, self.loss = (
            build_component(MODELS, cfg) for cfg in (backbone, text_encoder, loss)
        )
        finest, *coarser = self.backbone.out_channels
        convolutions = [
            *(nn.Conv2d(c, channels, 1) for c in coarser),
            nn.Conv2d(coarser[-1], channels, 3, 2, 1),
        ]
        self.input_proj = nn.ModuleList(
            nn.Sequential(c, nn.GroupNorm(channels // 8, channels)) for c in convolutions
        )
        init_xavier(self.input_proj, zero_bias=True)
        self.resizer = nn.Sequential(
            nn.Linear(self.text_encoder.out_channels, channels),
            nn.LayerNorm(channels, 1e-12),
            nn.Dropout(dropout),
        )
        self.fusion = nn.MultiheadAttention(channels, heads, batch_first=True)
        sizes = dict(channels=channels, heads=heads, hidden=hidden, dropout=dropout)
        self.transformer = build_component(MODELS, transformer, **sizes)
        self.pixel_decoder = build_component(MODELS, pixel_decoder, in_channels=finest, **sizes)
        self.mask_head = build_component(MODELS, mask_head, channels=channels)

    def extract_features(self, clips: Clips, map_frames: FrameMapper = apply_batched) -> VisualFeatures:
        """Computes the text-independent features, which several text prompts can share."""

        def project_levels(stages: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            return [
                stages[0],
                *(p(m) for p, m in zip(self.input_proj, [*stages[1:], stages[-1]], strict=True)),
            ]

        frame_count = clips.pixels.shape[1]
        if self.backbone.is_temporal:
            finest, *levels = project_levels(self.backbone(clips.pixels))
        else:
            finest, *levels = map_frames(
                lambda images: project_levels(self.backbone(images[None])), clips.pixels.flatten(0, 1)
            )
        padding = clips.padding.repeat_interleave(frame_count, dim=0)
        return VisualFeatures(
            frame_count,
            padding,
            self.pixel_decoder.encode_finest_level(finest, padding, frame_count, map_frames),
            levels,
        )

    def decode_queries(
        self, features: VisualFeatures, texts: Sequence[str], map_frames: FrameMapper = apply_batched
    ) -> DecoderOutput:
        """Runs the transformer and the pixel decoder with one text prompt per clip."""
        encoded = self.text_encoder(texts)
        values, text_embedding = self.resizer(encoded.tokens), self.resizer(encoded.pooled)
        keys = values + encode_text_positions(encoded.padding, values.shape[2])
        text = (keys, values, encoded.padding, text_embedding)
        *text_features, text_embedding = (
            tensor.repeat_interleave(features.frame_count, dim=0) for tensor in text
        )
        *memory, _, states, logits, boxes = map_frames(
            self._run_transformer, features.padding, text_embedding, *text_features, *features.levels
        )
        memory = [
            unflatten_tokens(tokens, level.shape[2:])
            for tokens, level in zip(memory, features.levels[:3], strict=True)
        ]
        mask_features = self.pixel_decoder(
            features.finest,
            memory,
            features.padding,
            TextFeatures(*text_features),
            features.frame_count,
            map_frames,
        )
        return DecoderOutput(
            mask_features,
            states,
            logits,
            boxes,
            boxes[..., :2] * _compute_unpadded_sizes(features.padding)[:, None, None],
        )

    def forward(
        self, inputs: Clips, data_samples: list[SegDataSample], mode: str = "tensor"
    ) -> Queries | dict[str, torch.Tensor]:
        """Returns `Queries` or, in mode ``loss``, the losses. Each data sample must have ``text``."""
        output = self.decode_queries(self.extract_features(inputs), [sample.text for sample in data_samples])
        masks = self.mask_head(
            output.mask_features, output.states.flatten(1, 2), output.centers.flatten(1, 2)
        )
        predictions = (output.logits, output.boxes, masks.unflatten(1, output.logits.shape[1:]))
        queries = Queries(
            *(tensor.float().unflatten(0, inputs.pixels.shape[:2]).movedim(2, 0) for tensor in predictions)
        )
        return self.loss(queries, self.build_targets(inputs, data_samples)) if mode == "loss" else queries

    def build_targets(self, clips: Clips, samples: Sequence[SegDataSample]) -> Targets:
        """Each sample has (T, H, W) ``gt_sem_seg`` and (T, 4) ``boxes`` as (x1, y1, x2, y2) pixels."""
        masks = _stack_padded([sample.gt_sem_seg.data.float() for sample in samples], clips.padding.shape[1:])
        top_left, bottom_right = torch.stack([sample.boxes for sample in samples]).split(2, dim=2)
        valid = (bottom_right > top_left).all(dim=2)
        boxes = (
            torch.cat([(top_left + bottom_right) / 2, bottom_right - top_left], dim=2)
            / _compute_unpadded_sizes(clips.padding).repeat(1, 2)[:, None]
        )
        return Targets(
            valid, boxes * valid[..., None], masks[..., STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
        )

    def load_weights(self, weights: Mapping[str, torch.Tensor], origin: str) -> None:
        load_strictly(
            self, convert_official_weights(weights) if is_official_checkpoint(weights) else weights, origin
        )

    def _run_transformer(
        self, padding: torch.Tensor, text_embedding: torch.Tensor, *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        text_features, levels = tensors[:3], tensors[3:]
        fused = [
            tokens * apply_attention(self.fusion, tokens, *text_features)
            for tokens in map(flatten_features, levels)
        ]
        return self.transformer(
            fused, [resize_padding_mask(padding, level.shape[2:]) for level in levels], text_embedding
        )


def _compute_unpadded_sizes(padding: torch.Tensor) -> torch.Tensor:
    """(N, 2) unpadded widths and heights."""
    return torch.stack([(~padding[:, 0]).sum(dim=1), (~padding[:, :, 0]).sum(dim=1)], dim=1)
