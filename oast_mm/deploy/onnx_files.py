"""Writing and opening ONNX files."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import torch
from torch import nn

from oast_mm.errors import InstallationError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def is_onnxruntime_installed() -> bool:
    return find_spec("onnxruntime") is not None


def require_onnxruntime() -> None:
    if not is_onnxruntime_installed():
        raise InstallationError(
            "export needs onnxruntime to verify the file, and it is not installed; it has no build for "
            "Python 3.15, so run export on Python 3.14 (`pip install onnxruntime`)"
        )


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with telemetry disabled, which must be set before the import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(path: Path) -> InferenceSession:
    """A session that runs on its caller's thread alone."""
    options = import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    return import_onnxruntime().InferenceSession(path, options, providers=["CPUExecutionProvider"])


def write_onnx(
    module: nn.Module, example: Mapping[str, torch.Tensor], path: Path, outputs: Sequence[str] | None = None
) -> None:
    """``example`` gives the inputs' names and their fixed shapes."""
    with _suppress_warnings():
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=outputs,
            external_data=False,
            verbose=False,
        )


def quantize_model(source: Path, target: Path) -> None:
    """Linear layers become int8. Activations are scaled dynamically, so no calibration data is needed."""
    import_onnxruntime()
    from onnxruntime.quantization import quantize_dynamic

    with _suppress_warnings():
        # Seven bits, because eight overflow on CPUs without VNNI.
        quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """The exporter's and the quantizer's warnings concern the model's source, which a user cannot change."""
    level = logging.root.manager.disable
    handlers = list(logging.root.handlers)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
        logging.root.handlers = handlers
