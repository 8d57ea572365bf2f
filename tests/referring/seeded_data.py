"""The seeded weights and inputs from which the reference arrays were computed."""

import json
import lzma
import math
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch

REFERENCE = Path(__file__).parent / "reference"
KEYS = json.loads(lzma.decompress((REFERENCE / "keys.json.xz").read_bytes()))
_DOUBLE_GAIN_SUFFIXES = ("query", "key", "sampling_offsets", "attention_weights", "cross_attn.output_proj")


def generate_noise(name, shape):
    return 2 * np.random.RandomState(zlib.crc32(name.encode())).random_sample(shape) - 1


def generate_official_weights(backbone):
    return {
        key: _generate_tensor(key.replace("transformer.decoder.bbox", "bbox"), tuple(entry["shape"]))
        if "float" in entry["dtype"]
        else _generate_index_buffer(key, entry["shape"])
        for key, entry in KEYS[backbone].items()
    }


def generate_clip(name, frames, height, width):
    coarse = generate_noise(f"{name}.coarse", (frames, 3, -(-height // 16), -(-width // 16)))
    blocks = coarse.repeat(16, axis=2).repeat(16, axis=3)[..., :height, :width]
    return torch.from_numpy(1.5 * blocks + 0.5 * generate_noise(f"{name}.fine", blocks.shape)).float()


@cache
def _generate_tensor(key, shape):
    values = generate_noise(key, shape)
    if key.endswith("running_var"):
        values = 1 + 0.5 * values
    elif len(shape) == 1:
        values = 1 + 0.2 * values if key.endswith("weight") else 0.1 * values
    elif not key.endswith(("embeddings.weight", "query_embed.weight", "level_embed", "bias_table")):
        values *= _get_gain(key) * math.sqrt(3 / math.prod(shape[1:]))
    return torch.from_numpy(values).float()


def _get_gain(key):
    if key.startswith("text_encoder.") and key.endswith("output.dense.weight"):
        return 0.25
    if key.removesuffix(".weight").endswith(_DOUBLE_GAIN_SUFFIXES):
        return 2
    return {"pixel_decoder.mask_features.weight": 8, "controller.layers.2.weight": 0.5}.get(key, 1)


def _generate_index_buffer(key, shape):
    if key.endswith("position_ids"):
        return torch.arange(shape[1])[None]
    window = torch.tensor([shape[0] // 49, 7, 7])
    positions = torch.cartesian_prod(*map(torch.arange, window))
    return (positions[:, None] - positions + window - 1) @ torch.tensor([169, 13, 1])
