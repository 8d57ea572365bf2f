"""I3D inflation for inputs of depth 2: the RGB frame and its flow image.

Activations stay four-dimensional, (2B, C, H, W), with all RGB slices before all flow slices. In this layout,
batch normalization, pooling and 1x1 convolutions equal their 3D forms, so only spatial convolutions change.
"""

from typing import TYPE_CHECKING

import torch
from mmcv.cnn.bricks.conv_module import efficient_conv_bn_eval_forward
from torch import nn
from torch.nn import functional

from oast_mm.errors import ConfigError

if TYPE_CHECKING:
    from timm.layers import BatchNormAct2d

# The multiplier of the 2D kernel in each temporal tap. At depth 2 only two taps overlap the input, so 0.5
# preserves the 2D response when both slices are equal.
_TEMPORAL_TAPS = {"centre": (0.0, 1.0, 0.0), "average": (0.5, 0.5, 0.5)}


class InflatedConv(nn.Module):
    """Equals a ``Conv3d`` with the same ``weight`` and depth padding 1, with half the multiplications."""

    def __init__(self, conv: nn.Conv2d, mode: str) -> None:
        super().__init__()
        taps = conv.weight.new_tensor(_TEMPORAL_TAPS[mode])[:, None, None]
        self.weight = nn.Parameter(conv.weight.detach()[:, :, None] * taps)
        self.bias = conv.bias
        self.conv_arguments: tuple = (conv.stride, conv.padding, conv.dilation, conv.groups)

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        return self._conv_forward(slices, self.weight, self.bias)

    def _conv_forward(
        self, slices: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        """Has the name of ``nn.Conv2d``'s method, which mmcv calls to fuse batch normalization."""
        rgb, flow = slices.contiguous(memory_format=torch.channels_last).chunk(2)
        before, center, after = weight.unbind(2)
        # As in Karatsuba multiplication, both outputs share one term: three convolutions replace four.
        shared = functional.conv2d(rgb + flow, center, bias, *self.conv_arguments)
        residual_terms = ((flow, after - center), (rgb, before - center))
        if not shared.requires_grad:  # `out=` avoids a concatenation, but has no gradient
            output = torch.empty(
                2 * len(shared),
                *shared.shape[1:],
                dtype=shared.dtype,
                device=shared.device,
                memory_format=torch.channels_last,
            )
            for (x, taps), half in zip(residual_terms, output.chunk(2), strict=True):
                torch.add(functional.conv2d(x, taps, None, *self.conv_arguments), shared, out=half)
            return output
        return torch.cat(
            [
                functional.conv2d(x, taps, None, *self.conv_arguments).add_(shared)
                for x, taps in residual_terms
            ]
        )


class FusedConvNormAct(nn.Module):
    """timm's ``ConvNormAct``, with batch normalization fused into the convolution in evaluation mode."""

    def __init__(self, conv: nn.Module, bn: BatchNormAct2d) -> None:
        super().__init__()
        self.conv, self.bn = conv, bn

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        if self.bn.training or self.conv.training:
            return self.bn(self.conv(slices))
        return self.bn.act(efficient_conv_bn_eval_forward(self.bn, self.conv, slices))


def inflate[ModuleType: nn.Module](module: ModuleType, mode: str = "centre") -> ModuleType:
    """Replaces every spatial convolution in ``module`` with an `InflatedConv` of depth 3, in place."""
    from timm.layers import BatchNormAct2d, ConvNormAct

    if mode not in _TEMPORAL_TAPS:
        raise ConfigError(f"inflation is '{mode}', not one of {', '.join(_TEMPORAL_TAPS)}")
    for name, child in module.named_children():
        if isinstance(child, nn.Conv2d) and child.kernel_size != (1, 1):
            setattr(module, name, InflatedConv(child, mode))
        else:
            inflate(child, mode)
            has_antialiasing = bool(getattr(child, "aa", None))
            if (
                isinstance(child, ConvNormAct)
                and isinstance(child.bn, BatchNormAct2d)
                and not has_antialiasing
            ):
                setattr(module, name, FusedConvNormAct(child.conv, child.bn))
    return module
