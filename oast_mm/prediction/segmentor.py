"""The part of a segmentor that prediction and adaptation use."""

from collections.abc import Iterator, Sequence
from typing import Protocol, Self

import numpy as np
import torch
from torch import nn

from oast_mm.models.decoders.base import Decoded


class Preprocessor(Protocol):
    def stack(
        self,
        images: Sequence[np.ndarray],
        flows: Sequence[np.ndarray],
        changes: Sequence[np.ndarray] | None = None,
        /,
    ) -> torch.Tensor: ...


class Segmentor(Protocol):
    """An ``nn.Module`` such as `FlowSegmentor`. Each feature map is (slices * B, C, h, w)."""

    slices: int
    decoder: nn.Module
    data_preprocessor: Preprocessor

    def extract_features(self, inputs: torch.Tensor) -> list[torch.Tensor]: ...
    def decode(
        self, inputs: torch.Tensor, features: Sequence[torch.Tensor], with_instances: bool = False
    ) -> Decoded: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def get_parameter(self, target: str) -> nn.Parameter: ...
    def named_children(self) -> Iterator[tuple[str, nn.Module]]: ...
    def named_modules(self) -> Iterator[tuple[str, nn.Module]]: ...
    def eval(self) -> Self: ...


def get_model_device(model: Segmentor | nn.Module) -> torch.device:
    return next(model.parameters()).device
