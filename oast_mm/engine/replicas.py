"""Model replicas in distributed training."""

from mmengine.dist import broadcast
from mmengine.model import is_model_wrapper
from torch import nn


def unwrap_model(model: nn.Module) -> nn.Module:
    return model.get_submodule("module") if is_model_wrapper(model) else model


def broadcast_buffers(model: nn.Module) -> None:
    """Broadcasts rank 0's buffers, such as the batch normalization statistics that checkpoints store."""
    for buffer in model.buffers():
        broadcast(buffer)
