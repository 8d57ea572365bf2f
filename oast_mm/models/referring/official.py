"""Conversion of official ReferFormer checkpoints and of the Swin classifiers that initialize them."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import torch

from oast_mm.errors import CheckpointError

if TYPE_CHECKING:
    from oast_mm.registry import ComponentConfig

type Weights = Mapping[str, torch.Tensor]
OFFICIAL_REPOSITORY_URL = "https://github.com/wjn922/ReferFormer"
_BACKBONE_PREFIX = "backbone.0.body."
# Duplicates of the box heads, a constant buffer, and profiler counters.
_UNUSED_KEYS = re.compile(r"^transformer\.decoder\.bbox_embed\.|\.position_ids$|total_(params|ops)$")
_KEY_RULES = (
    (r"^text_encoder\.", "text_encoder.network."),
    (r"^resizer\.fc\.", "resizer.0."),
    (r"^resizer\.layer_norm\.", "resizer.1."),
    (r"^fusion_module\.multihead_attn\.", "fusion."),
    (r"^transformer\.(encoder|decoder)\.layers\.", r"transformer.\1."),
    (r"^(class_embed|bbox_embed|query_embed)\.", r"transformer.\1."),
    (r"^controller\.", "mask_head.controller."),
    (r"^pixel_decoder\.mask_features\.", "mask_head.features."),
    (r"^pixel_decoder\.(adapter|layer)_(\d)\.(weight)", r"pixel_decoder.\1_\2.conv.\3"),
    (r"^pixel_decoder\.(adapter|layer)_(\d)\.norm\.", r"pixel_decoder.\1_\2.gn."),
    (r"^pixel_decoder\.(adapter|layer)_(\d)\.", r"pixel_decoder.steps.\2.\1."),
    (r"^pixel_decoder\.cross_attn_(\d)\.", r"pixel_decoder.steps.\1."),
    (r"^((?:transformer|pixel_decoder)\..*)\.(linear\d)\.", r"\1.feed_forward.\2."),
)
_SWIN_KEY_RULES = (
    (r"^layers\.(\d)\.blocks\.", r"stages.\1."),
    (r"^layers\.(\d)\.downsample\.", r"merges.\1."),
    (r"^downsamples\.", "merges."),
    (r"^norm(\d)\.", r"norms.\1."),
    (r"\.mlp\.fc1\.", ".mlp.0."),
    (r"\.mlp\.fc2\.", ".mlp.3."),
)


def is_official_checkpoint(weights: Weights) -> bool:
    return any(key.startswith(_BACKBONE_PREFIX) for key in weights)


def convert_official_weights(weights: Weights) -> dict[str, torch.Tensor]:
    """Renames an official state dict's keys to those of `ReferFormer`."""
    used = {key: value for key, value in weights.items() if not _UNUSED_KEYS.search(key)}
    body = {
        key.removeprefix(_BACKBONE_PREFIX): used.pop(key)
        for key in list(used)
        if key.startswith(_BACKBONE_PREFIX)
    }
    body = (
        {f"body.{key}": value for key, value in body.items()}
        if "conv1.weight" in body
        else _convert_swin_body(body)
    )
    return _rename_keys(used, _KEY_RULES) | {f"backbone.{key}": value for key, value in body.items()}


def convert_swin_weights(weights: Weights) -> dict[str, torch.Tensor]:
    """Converts a Swin or Video Swin classifier's state dict to `ClipSwin`'s, without the head."""
    body = {key.removeprefix("backbone."): value for key, value in weights.items()}
    return _convert_swin_body(
        {k: w for k, w in body.items() if not re.search(r"^(norm|head|cls_head)\.|attn_mask$", k)}
    )


def infer_backbone_config(weights: Weights, origin: str) -> ComponentConfig:
    """Infers an official checkpoint's backbone config from tensor shapes; its file name is unreliable."""

    def count_keys(pattern: str) -> int:
        return sum(bool(re.fullmatch(re.escape(_BACKBONE_PREFIX) + pattern, key)) for key in weights)

    if (patch := weights.get(_BACKBONE_PREFIX + "patch_embed.proj.weight")) is not None:
        depths = [count_keys(rf"layers\.{stage}\.blocks\.\d+\.norm1\.weight") for stage in range(4)]
        drop_path = 0.3 if len(patch) > 128 else 0.2
        return dict(
            type="ClipSwin", width=len(patch), depths=depths, video=patch.ndim == 5, drop_path=drop_path
        )
    if depth := {6: 50, 23: 101}.get(count_keys(r"layer3\.\d+\.conv3\.weight")):
        return dict(type="ClipResNet", depth=depth)
    raise CheckpointError(f"{origin}: its backbone is not a ResNet-50, a ResNet-101, a Swin or a Video Swin")


def _convert_swin_body(body: Weights) -> dict[str, torch.Tensor]:
    weights = _rename_keys(body, _SWIN_KEY_RULES)
    if (patch := weights.get(key := "patch_embed.proj.weight")) is not None:
        weights[key] = patch[:, :, None] if patch.ndim == 4 else patch.sum(dim=2, keepdim=True)
    return weights


def _rename_keys(weights: Weights, rules: Sequence[tuple[str, str]]) -> dict[str, torch.Tensor]:
    renamed = {}
    for key, value in weights.items():
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        renamed[key] = value
    return renamed
