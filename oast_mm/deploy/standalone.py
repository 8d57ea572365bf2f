"""A segmentor as one ONNX file that takes a frame and its flow."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from oast_mm.errors import ConfigError
from oast_mm.fileio.atomic import write_atomically
from oast_mm.ops.views import View
from oast_mm.structures.frame import Frame, Size

from .onnx_files import open_session, write_onnx

if TYPE_CHECKING:
    from oast_mm.models.segmentors.flow_segmentor import FlowSegmentor

EXPORT_FORMAT = 1
_TOLERANCE = 1e-3


class _Standalone(nn.Module):
    def __init__(self, model: FlowSegmentor) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).cpu()
        if hasattr(model.backbone, "get_exportable_module"):
            self.model.backbone = model.backbone.get_exportable_module()

    def forward(self, image: torch.Tensor, flow: torch.Tensor) -> torch.Tensor:
        return self.model(self.model.data_preprocessor.stack([image], [flow]))[0, 0].sigmoid()


@torch.no_grad()
def write_verified_onnx(
    model: FlowSegmentor, size: Size, frames: Sequence[Frame], path: Path, metadata: Mapping[str, object]
) -> float:
    """Write the file only if it matches PyTorch on ``frames``. Returns the largest difference."""
    import onnx

    network, view = _Standalone(model).eval(), View((size[0], size[1]))
    samples = [dict(image=view.image(frame.image), flow=view.flow(frame.motion)) for frame in frames]
    tensors = [{name: torch.from_numpy(array) for name, array in sample.items()} for sample in samples]
    with write_atomically(path) as temporary_path:
        write_onnx(network, tensors[0], temporary_path, ["probability"])
        content = onnx.load(temporary_path, format="protobuf")
        # The exporter records the source line, with its path, of every node.
        for node in content.graph.node:
            node.ClearField("metadata_props")
        onnx.helper.set_model_props(content, dict(oast_mm=json.dumps(dict(format=EXPORT_FORMAT, **metadata))))
        onnx.save(content, temporary_path, format="protobuf")
        session = open_session(temporary_path)
        exported = np.array([session.run(None, sample)[0] for sample in samples])
        difference = float(
            np.abs(exported - np.array([network(**sample).numpy() for sample in tensors])).max()
        )
        if not difference < _TOLERANCE:
            raise ConfigError(f"this model cannot be exported: the result is {difference:.2g} from PyTorch's")
    return difference
