"""DINOv2 as an encoder: frozen, or with its last blocks fine-tuned."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
import xxhash
from torch import nn

from oast_mm.fileio.cache import compute_fingerprint
from oast_mm.registry import MODELS
from oast_mm.utils.parallel import cache_thread_safe

from ..pretrained import MODEL_FILES, load_frozen_model, resolve_model_directory
from .transformer_block import TransformerBlock


@MODELS.register_module()
class FrozenDINOv2(nn.Module):
    """The patch tokens after each of ``layers`` (counted from 1), as maps at stride 14.

    The pretrained network is no submodule: it loads on first use, is shared by all copies of this backbone,
    and stays out of checkpoints.

    Args:
        pretrained: A Hugging Face name, or a directory with its ``config.json`` and ``model.safetensors``.
    """

    def __init__(self, pretrained: str = "facebook/dinov2-small", layers: Sequence[int] = (3, 9, 12)) -> None:
        super().__init__()
        self.directory = resolve_model_directory(
            pretrained, "--encoder, or model.backbone.pretrained in a config"
        )
        self.layers = tuple(layers)
        self.config = json.loads((self.directory / "config.json").read_text(encoding="utf-8"))
        self.out_channels = [self.config.get("hidden_size", 0)] * len(layers)
        self.blocks = nn.ModuleList()

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        encoder = _Encoder(_load_network(self.directory, images.device), self.blocks, self.layers)
        # One at a time on a CPU, so that a frame's features never depend on the batch that it came in.
        rows = [encoder(batch) for batch in images.split(1 if images.is_cpu else len(images))]
        return [torch.cat(level) for level in zip(*rows, strict=True)]

    def get_exportable_module(self) -> nn.Module:
        """The same function as an ordinary float32 module."""
        network = load_frozen_model("Dinov2Model", self.directory, torch.device("cpu"), True)
        return _Encoder(network, copy.deepcopy(self.blocks).cpu(), self.layers)

    def compute_identity(self) -> tuple:
        """A cache key that changes whenever the function might."""
        return compute_fingerprint([self.directory / file for file in MODEL_FILES]), self.layers


@MODELS.register_module()
class FineTunedDINOv2(FrozenDINOv2):
    """`FrozenDINOv2` whose last ``block_count`` blocks are its own parameters, and so are in checkpoints.

    Args:
        trainable: Train those blocks. Otherwise they keep a checkpoint's values, and features can be cached.
    """

    def __init__(
        self,
        pretrained: str = "facebook/dinov2-small",
        layers: Sequence[int] = (3, 9, 12),
        block_count: int = 4,
        trainable: bool = True,
    ) -> None:
        super().__init__(pretrained, layers)
        channels, heads = self.config["hidden_size"], self.config["num_attention_heads"]
        self.blocks.extend(
            TransformerBlock(channels, heads, self.config["mlp_ratio"]) for _ in range(block_count)
        )
        self.requires_grad_(trainable)

    def init_weights(self) -> None:
        weights = safetensors.torch.load_file(self.directory / "model.safetensors")
        for index, block in enumerate(self.blocks, start=max(self.layers) - len(self.blocks)):
            assert isinstance(block, TransformerBlock)
            block.load_pretrained(weights, f"encoder.layer.{index}")

    def compute_identity(self) -> tuple:
        hasher = xxhash.xxh3_128()
        for weight in self.parameters():
            hasher.update(weight.detach().cpu().numpy())
        return *super().compute_identity(), hasher.hexdigest()


class _Encoder(nn.Module):
    """``network`` up to the last of ``layers``, with ``blocks`` in place of its last blocks."""

    def __init__(self, network: nn.Module, blocks: nn.ModuleList, layers: Sequence[int]) -> None:
        super().__init__()
        self.embeddings, self.blocks, self.layers = network.get_submodule("embeddings"), blocks, layers
        self.frozen_blocks = nn.ModuleList(network.get_submodule("encoder.layer").children())[
            : max(layers) - len(blocks)
        ]

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        projection = self.embeddings.get_parameter("patch_embeddings.projection.weight")
        with torch.no_grad(), torch.autocast(images.device.type, enabled=False):
            states = [self.embeddings(images.to(projection.dtype))]
            for block in self.frozen_blocks:
                states.append(block(states[-1]))
        for block in self.blocks:
            states.append(block(states[-1].float()))
        grid = [length // projection.shape[2] for length in images.shape[2:]]
        return [states[layer][:, 1:].unflatten(1, grid).permute(0, 3, 1, 2) for layer in self.layers]


@cache_thread_safe
def _load_network(directory: Path, device: torch.device) -> nn.Module:
    return load_frozen_model("Dinov2Model", directory, device)
