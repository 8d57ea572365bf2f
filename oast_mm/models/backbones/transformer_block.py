"""DINOv2's transformer block as an ordinary module, which loads without importing transformers."""

from collections.abc import Mapping

import torch
from torch import nn
from torch.nn import functional

_PRETRAINED_NAMES = {
    "attention_norm": "norm1",
    "attention_output": "attention.output.dense",
    "feed_forward.0": "norm2",
    "feed_forward.1": "mlp.fc1",
    "feed_forward.3": "mlp.fc2",
}


class TransformerBlock(nn.Module):
    """Pre-norm attention and feed-forward layers with LayerScale, on (B, N, C) tokens."""

    def __init__(self, channels: int, heads: int, mlp_ratio: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(channels, 1e-6)
        self.query_key_value = nn.Linear(channels, 3 * channels)
        self.attention_output = nn.Linear(channels, channels)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels, 1e-6),
            nn.Linear(channels, mlp_ratio * channels),
            nn.GELU(),
            nn.Linear(mlp_ratio * channels, channels),
        )
        self.layer_scales = nn.Parameter(torch.ones(2, channels))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        projected = self.query_key_value(self.attention_norm(tokens))
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.layer_scales[0] * self.attention_output(attended)
        return tokens + self.layer_scales[1] * self.feed_forward(tokens)

    def load_pretrained(self, weights: Mapping[str, torch.Tensor], prefix: str) -> None:
        """Copy the block under ``prefix`` from a DINOv2 ``model.safetensors``."""
        state = {"layer_scales": torch.stack([weights[f"{prefix}.layer_scale{k}.lambda1"] for k in (1, 2)])}
        for suffix in ("weight", "bias"):
            state |= {
                f"{name}.{suffix}": weights[f"{prefix}.{key}.{suffix}"]
                for name, key in _PRETRAINED_NAMES.items()
            }
            state[f"query_key_value.{suffix}"] = torch.cat(
                [
                    weights[f"{prefix}.attention.attention.{name}.{suffix}"]
                    for name in ("query", "key", "value")
                ]
            )
        self.load_state_dict(state)
