"""From frames and flow vectors to the tensor that a segmentor takes.

A motion encoding turns (B, 2K, H, W) flow in pixels into its ``channels``, and those into an RGB image
(``to_image``) for backbones that see flow.
"""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.model import BaseDataPreprocessor
from torch import nn

from oast_mm.flow.background import CHANGE_CHANNELS
from oast_mm.ops.flow_color import compute_flow_magnitudes, convert_flow_to_color
from oast_mm.registry import MODELS, ComponentConfig, build_component

type Arrays = Sequence[np.ndarray | torch.Tensor]


def _compute_speed_scale(speed: torch.Tensor, quantile: float, floor: float) -> torch.Tensor:
    """Each frame's own scale, (B, 1, 1, 1). The floor keeps a static frame from turning into noise."""
    # `torch.quantile`, which ONNX lacks, from the largest values.
    speeds = speed[..., ::4, ::4].flatten(1)
    rank, fraction = divmod((1 - quantile) * (speeds.shape[1] - 1), 1)
    above, below = speeds.topk(int(rank) + 2).values[:, -2:].unbind(1)
    return (above + fraction * (below - above))[:, None, None, None] + floor


@MODELS.register_module()
class FlowVectors(nn.Module):
    """Three channels for each of the flow pipeline's ``offsets``: x, y and length, at a common scale."""

    def __init__(self, offsets: int = 2, quantile: float = 0.99, floor: float = 0.5) -> None:
        super().__init__()
        self.channels, self.quantile, self.floor = 3 * offsets, quantile, floor

    def forward(self, flow: torch.Tensor) -> torch.Tensor:
        speed = compute_flow_magnitudes(flow)
        scale = _compute_speed_scale(speed, self.quantile, self.floor)
        return (torch.cat([flow, speed], dim=1) / scale).clamp(-3, 3)

    def to_image(self, encoded: torch.Tensor) -> torch.Tensor:
        return convert_flow_to_color(encoded[:, :2])


@MODELS.register_module()
class FlowToImage(nn.Module):
    """The first offset's flow drawn with the Middlebury color wheel, as in the paper."""

    channels = 3

    def __init__(self, quantile: float = 0.99, floor: float = 1.0) -> None:
        super().__init__()
        self.quantile, self.floor = quantile, floor

    def forward(self, flow: torch.Tensor) -> torch.Tensor:
        speed = compute_flow_magnitudes(flow[:, :2])
        return convert_flow_to_color(flow[:, :2] / _compute_speed_scale(speed, self.quantile, self.floor))

    def to_image(self, encoded: torch.Tensor) -> torch.Tensor:
        return encoded


@MODELS.register_module()
class FlowDataPreprocessor(BaseDataPreprocessor):
    """Makes (B, 3 + M, H, W) inputs: RGB in 0..1, the ``motion`` encoding, then the change map in 0..1.

    Args:
        use_change: The model takes the change map of the flow pipeline's ``background``.
    """

    def __init__(self, motion: ComponentConfig, use_change: bool = False) -> None:
        super().__init__()
        self.motion, self.use_change = build_component(MODELS, motion), use_change
        self.motion_channels: int = self.motion.channels + use_change * CHANGE_CHANNELS

    def forward(self, data: dict, training: bool = False) -> dict:
        inputs = self.stack(data["inputs"]["image"], data["inputs"]["flow"], data["inputs"].get("change"))
        return {"inputs": inputs, "data_samples": self.cast_data(data["data_samples"])}

    def stack(self, images: Arrays, flows: Arrays, changes: Arrays | None = None) -> torch.Tensor:
        """Args:
        images: Each (H, W, 3) uint8 RGB.
        flows: Each (H, W, 2K), in fractions of the image.
        changes: Each (H, W, 3) uint8; see `MedianBackground`. None stands for no reference frames.
        """
        image, flow = self._stack_on_device(images), self._stack_on_device(flows)
        height, width = image.shape[2:]
        pixels = flow * flow.new_tensor([width, height] * (flow.shape[1] // 2))[:, None, None]
        parts = [image / 255, self.motion(pixels)]
        if self.use_change:
            parts.append(
                torch.zeros_like(parts[0]) if changes is None else self._stack_on_device(changes) / 255
            )
        return torch.cat(parts, dim=1)

    def _stack_on_device(self, arrays: Arrays) -> torch.Tensor:
        tensors = [
            torch.as_tensor(array).to(self.device, non_blocking=self.device.type == "cuda")
            for array in arrays
        ]
        # `torch.stack` refuses float16 under bfloat16 autocast.
        tensors = [tensor.float() if tensor.is_floating_point() else tensor for tensor in tensors]
        return torch.stack(tensors).permute(0, 3, 1, 2).contiguous()
