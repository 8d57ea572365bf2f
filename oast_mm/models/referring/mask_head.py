"""The dynamic convolution mask head."""

import torch
from torch import nn
from torch.nn import functional

from oast_mm.registry import MODELS

from .layers import MLP, init_xavier

STRIDE = 4


@MODELS.register_module()
class DynamicMaskHead(nn.Module):
    """Predicts three 1x1 convolutions of ``width`` channels from each query, and applies them."""

    def __init__(self, channels: int, width: int = 8) -> None:
        super().__init__()
        self.width = width
        # Three weight matrices, then three biases.
        self.split_sizes = [width * (channels + 2), width * width, width, width, width, 1]
        self.features = nn.Conv2d(channels, channels, 3, padding=1)
        self.controller = MLP(channels, sum(self.split_sizes))
        init_xavier(self, zero_bias=True)

    def forward(self, features: torch.Tensor, states: torch.Tensor, centers: torch.Tensor) -> torch.Tensor:
        """(N, K, h, w) logits from (N, C, h, w) features, (N, K, C) states and (N, K, 2) pixel centers."""
        parameters = self.controller(states).split(self.split_sizes, dim=2)
        first, second, third = (
            matrix.unflatten(2, (row_count, -1))
            for matrix, row_count in zip(parameters, (self.width, self.width, 1), strict=False)
        )
        biases = [bias[..., None] for bias in parameters[3:]]
        positions = torch.cartesian_prod(
            *(torch.arange(length, device=features.device) for length in features.shape[2:])
        )
        offsets = centers.detach()[..., None] - (STRIDE * positions.flip(1).T + STRIDE // 2)
        x = self._project_features(first[..., :-2].flatten(1, 2), features).unflatten(1, (-1, self.width))
        x = (x + first[..., -2:] @ offsets.to(first.dtype) + biases[0]).relu()
        return (third @ (second @ x + biases[1]).relu() + biases[2])[:, :, 0].unflatten(2, features.shape[2:])

    def _project_features(self, weights: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """(N, R, h * w) product of (N, R, C) ``weights`` and the mask features."""
        if len(features) > 1 or weights.shape[1] > features.shape[1] // 4:
            return weights @ self.features(features).flatten(2)
        # Both operations are linear, so for small R the weights are folded into the convolution kernel.
        kernel, bias = (torch.tensordot(weights[0], weight, 1) for weight in self.features.parameters())
        return functional.conv2d(features, kernel, bias, padding=1).flatten(2)
