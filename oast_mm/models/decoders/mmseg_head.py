"""An mmseg decode head as the decoder."""

from collections.abc import Sequence

import torch
from torch import nn

from oast_mm.registry import MODELS, ComponentConfig, build_component

from .base import Decoded, concatenate_slices


@MODELS.register_module()
class MMSegHead(nn.Module):
    """Wraps an mmseg decode head, deriving ``in_channels`` from ``in_index`` and setting one output channel.

    The RGB and flow slices of each feature map are concatenated along the channel axis.
    """

    def __init__(
        self, head: ComponentConfig, in_channels: Sequence[int], motion_channels: int, slices: int = 1
    ) -> None:
        super().__init__()
        self.slices = slices
        index = head.get("in_index", -1)
        level_channels = [slices * count for count in in_channels]
        head_channels = (
            level_channels[index] if isinstance(index, int) else [level_channels[level] for level in index]
        )
        self.head = build_component(
            MODELS, head, in_channels=head_channels, num_classes=2, out_channels=1, threshold=0.5
        )

    def init_weights(self) -> None:
        self.head.init_weights()

    def forward(self, inputs: torch.Tensor, features: Sequence[torch.Tensor]) -> Decoded:
        return Decoded(self.head([concatenate_slices(level, self.slices) for level in features]))
