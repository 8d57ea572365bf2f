"""Timings of networks inside one process."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn
from torchvision.models import get_model

from oast_mm import Inferencer
from oast_mm.apis.model_zoo import load_config
from oast_mm.fileio.checkpoints import write_checkpoint
from oast_mm.models.inflation import FusedConvNormAct, InflatedConv
from oast_mm.registry import MODELS, build_component
from oast_mm.utils.devices import select_device

from .measuring import Row, time_call

TEXT_PROMPTS = ["the animal in the middle", "the person on the left", "a red car"]


@torch.inference_mode()
def measure_baseline() -> float:
    """Seconds per frame of a typical pipeline (RAFT and two ResNet-101 passes), with random weights."""
    device = select_device()
    raft, resnet = (get_model(name).eval().to(device) for name in ("raft_large", "resnet101"))
    pair, square = torch.rand(2, 1, 3, 384, 640, device=device), torch.rand(1, 3, 384, 384, device=device)
    return time_call(
        lambda: [
            output_tensor.cpu() for output_tensor in (raft(*pair, 20)[-1], resnet(square), resnet(square))
        ],
        5,
    ).seconds


class _Conv3dWrapper(nn.Module):
    def __init__(self, conv: InflatedConv | nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        conv, clips = self.conv, slices.unflatten(0, (2, -1)).permute(1, 2, 0, 3, 4).contiguous()
        if isinstance(conv, InflatedConv):
            stride, padding, dilation, groups = conv.conv_arguments
            output_tensor = torch.conv3d(
                clips, conv.weight, conv.bias, (1, *stride), (1, *padding), (1, *dilation), groups
            )
        else:
            output_tensor = torch.conv3d(clips, conv.weight[:, :, None], conv.bias, (1, *conv.stride))
        return output_tensor.permute(2, 0, 1, 3, 4).flatten(0, 1)


def _convert_to_conv3d(module: nn.Module) -> nn.Module:
    for name, child in module.named_children():
        if isinstance(child, FusedConvNormAct):
            child = nn.Sequential(child.conv, child.bn)
        if isinstance(child, InflatedConv | nn.Conv2d) and name != "head":  # the head receives one slice
            setattr(module, name, _Conv3dWrapper(child))
        else:
            setattr(module, name, _convert_to_conv3d(child))
    return module


def compare_with_conv3d() -> list[Row]:
    cfg = load_config("oast_mm::oast/base_mobilevit3d.py")
    inflated, inputs = build_component(MODELS, cfg.model).eval(), torch.rand(1, 6, *cfg.inference.size)
    reference = _convert_to_conv3d(copy.deepcopy(inflated))

    def compute_gradients(model: nn.Module) -> torch.Tensor:
        gradients = torch.autograd.grad(model(inputs).square().mean(), list(model.parameters()))
        return torch.cat([gradient.flatten() for gradient in gradients])

    rows: list[Row] = []
    for name, call in (
        ("forward", torch.no_grad()(lambda model: model(inputs))),
        ("forward and backward", compute_gradients),
    ):
        (seconds, output), (reference_seconds, expected) = (
            time_call(partial(call, model)) for model in (inflated, reference)
        )
        difference = (output - expected).norm() / expected.norm()
        rows.append(
            (
                name,
                f"{seconds:.2f}",
                f"{reference_seconds:.2f}",
                f"{reference_seconds / seconds:.2f}x",
                f"{difference:.0e}",
            )
        )
    return rows


def write_random_referformer(directory: Path) -> tuple[Path, Path]:
    """Writes a ResNet-50 ReferFormer's config and random weights, and returns their paths."""
    config, weights = directory / "referformer.py", directory / "referformer.safetensors"
    config.write_text('_base_ = "oast_mm::_base_/models/referformer.py"\n')
    torch.manual_seed(0)
    write_checkpoint(
        weights, dict(state_dict=build_component(MODELS, load_config(config).model).state_dict())
    )
    return config, weights


def compare_prompt_batching(config: Path, weights: Path, clip: Path) -> list[Row]:
    """Compares the inferencer with the model's training-style forward pass on the complete clip."""
    from mmseg.structures import SegDataSample

    from oast_mm.fileio.sources import open_source
    from oast_mm.models.decoders.base import resize_features

    inferencer, images = Inferencer(config, weights), np.stack([frame.image for frame in open_source(clip)])
    model = inferencer.model

    @torch.no_grad()
    def predict_directly(text: str) -> np.ndarray:
        clips = model.data_preprocessor.stack([torch.from_numpy(images)])
        logits, _, output = (part[-1, 0] for part in model(clips, [SegDataSample(metainfo=dict(text=text))]))
        best_masks = output[:, logits.sigmoid().mean(dim=0).argmax()]
        return (resize_features(best_masks[:, None], images.shape[1:3])[:, 0] > 0).cpu().numpy()

    methods: dict[str, Callable[[], ArrayLike]] = {
        "Three forward passes": lambda: [predict_directly(text) for text in TEXT_PROMPTS],
        "Three calls of the inferencer": lambda: [
            [r.mask for r in inferencer(images, t)] for t in TEXT_PROMPTS
        ],
        "One call with three prompts": lambda: np.swapaxes(
            [[result.mask for result in row] for row in inferencer(images, TEXT_PROMPTS)], 0, 1
        ),
    }
    # Warm-up.
    predict_directly(TEXT_PROMPTS[0])
    list(inferencer(images[:2], TEXT_PROMPTS[0]))
    runs = {name: time_call(method, 1, warmup=False) for name, method in methods.items()}
    times, masks = {n: t.seconds for n, t in runs.items()}, {n: np.array(t.result) for n, t in runs.items()}
    first = next(iter(methods))
    return [
        (
            name,
            f"{time:.1f}",
            f"{times[first] / time:.2f}x",
            f"{np.sum(masks[name] != masks[first])} of {masks[first].sum()}",
        )
        for name, time in times.items()
    ]
