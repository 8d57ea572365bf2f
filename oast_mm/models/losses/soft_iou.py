"""The IoU term of equation 1."""

import torch
from torch import nn

from oast_mm.registry import MODELS


def compute_soft_iou_loss(
    prediction: torch.Tensor, target: torch.Tensor, weights: torch.Tensor, smoothing: float = 1.0
) -> torch.Tensor:
    """1 - soft IoU, averaged over the batch. The three tensors are (B, 1, H, W) with values in [0, 1]."""
    intersection = (weights * prediction * target).flatten(1).sum(dim=1)
    union = (weights * (prediction + target)).flatten(1).sum(dim=1) - intersection
    return (1 - (intersection + smoothing) / (union + smoothing)).mean()


@MODELS.register_module()
class SoftIoULoss(nn.Module):
    """1 - soft IoU per image, with mmseg's loss interface. Two empty masks have a loss of 0."""

    loss_name = "loss_iou"

    def __init__(self, loss_weight: float = 1.0, smoothing: float = 1.0) -> None:
        super().__init__()
        self.loss_weight, self.smoothing = loss_weight, smoothing

    def forward(self, logits: torch.Tensor, labels: torch.Tensor, ignore_index: int = 255) -> torch.Tensor:
        """``logits`` are (B, 1, H, W); ``labels`` are (B, H, W) and hold 0, 1 or ``ignore_index``."""
        target, valid_mask = (labels == 1)[:, None].float(), (labels != ignore_index)[:, None]
        return self.loss_weight * compute_soft_iou_loss(logits.sigmoid(), target, valid_mask, self.smoothing)
