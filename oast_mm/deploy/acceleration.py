"""Faster runtimes for a model's frozen backbone, with the same interface."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Protocol, Self, cast

import torch
from torch import nn

from oast_mm.fileio.cache import compute_digest, ensure_cached_directory
from oast_mm.structures.frame import Size
from oast_mm.utils.modules import replace_submodule

from .onnx_files import is_onnxruntime_installed, open_session, quantize_model, write_onnx

_CACHE_FORMAT = 1


class ExportableBackbone(Protocol):
    """A frozen backbone that can be converted to ONNX."""

    def __call__(self, images: torch.Tensor, /) -> list[torch.Tensor]: ...
    def compute_identity(self) -> object: ...
    def get_exportable_module(self) -> nn.Module: ...


def optimize_backbone[Model: nn.Module](model: Model, size: Size) -> Model:
    """Return a model that shares ``model``'s weights. Only an exportable backbone is replaced."""
    backbone = model.get_submodule("backbone")
    if not hasattr(backbone, "get_exportable_module"):
        return model
    if next(model.parameters()).is_cpu and is_onnxruntime_installed():
        return replace_submodule(model, "backbone", Int8Backbone(cast(ExportableBackbone, backbone), size))
    return model


class _BackboneWrapper(nn.Module):
    def __init__(self, backbone: ExportableBackbone) -> None:
        super().__init__()
        self.backbone = backbone

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # it is frozen, so teacher and student share it


class Int8Backbone(_BackboneWrapper):
    """Runs in ONNX Runtime at one input ``size``, for which it is converted once and cached."""

    def __init__(self, backbone: ExportableBackbone, size: Size) -> None:
        super().__init__(backbone)
        self.size = tuple(size)
        key = compute_digest(backbone.compute_identity(), self.size, version("onnxruntime"))
        path = ensure_cached_directory(f"onnx-v{_CACHE_FORMAT}", key, self._convert_backbone) / "int8.onnx"
        # The session opens while the first frames are decoded.
        self.session_future = ThreadPoolExecutor(1).submit(open_session, path)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        if images.shape[2:] != self.size:
            return self.backbone(images)
        session = self.session_future.result()
        outputs = [session.run(None, {"images": image[None].contiguous().numpy()}) for image in images]
        return [
            torch.cat([torch.from_numpy(array) for array in arrays]).permute(0, 3, 1, 2)
            for arrays in zip(*outputs, strict=True)
        ]

    def _convert_backbone(self, directory: Path) -> None:
        print("Preparing the encoder for this CPU; this happens once.", file=sys.stderr, flush=True)
        network = _ChannelsLast(self.backbone.get_exportable_module())
        write_onnx(network, {"images": torch.zeros(1, 3, *self.size)}, directory / "float.onnx")
        quantize_model(directory / "float.onnx", directory / "int8.onnx")
        (directory / "float.onnx").unlink()


class _ChannelsLast(nn.Module):
    """ONNX has no strides, and the decoder is fastest with channels last."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return [feature_map.permute(0, 2, 3, 1) for feature_map in self.backbone(images)]
