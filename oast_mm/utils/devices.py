"""Choosing the device, and the precision that is fastest on it."""

from contextlib import AbstractContextManager

import torch

from oast_mm.errors import ConfigError


def select_device(name: str | None = None) -> torch.device:
    """The named device, or by default the first available of CUDA, MPS and the CPU."""
    if name is None:
        if torch.cuda.is_available():
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ConfigError(f"device '{name}' cannot be used: {str(error).splitlines()[0]}") from error


def is_mps_in_use() -> bool:
    """Whether any tensor, such as a model's weights, is on Apple's GPU."""
    return torch.backends.mps.is_available() and torch.mps.current_allocated_memory() > 0


def get_compute_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Unlike float16 it needs no loss scaling in self-tuning."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def enable_mixed_precision(device: torch.device) -> AbstractContextManager:
    return torch.autocast(device.type, torch.bfloat16, enabled=get_compute_dtype(device) == torch.bfloat16)
