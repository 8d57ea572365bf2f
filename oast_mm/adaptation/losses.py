"""The student's losses: the terms of equation 6."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import nn
from torch.nn import functional

from oast_mm.models.discriminators.reversal import compute_adversarial_loss
from oast_mm.models.losses.soft_iou import compute_soft_iou_loss
from oast_mm.registry import ADAPTATION, MODELS, ComponentConfig, build_component

_MIN_AREA_RATIO = 5e-4  # limits the weight of a label that has only a few pixels


@dataclass(frozen=True, eq=False)
class LossInputs:
    """``logits``, ``targets`` and ``pixel_weights`` are (B, 1, h, w); ``is_identity_view`` is (B,) bool."""

    logits: torch.Tensor
    targets: torch.Tensor
    pixel_weights: torch.Tensor
    is_identity_view: torch.Tensor


class AdaptationLoss(Protocol):
    """A loss that is an ``nn.Module`` is optimized with the student, at the learning rate ``self.lr``."""

    def __call__(self, inputs: LossInputs, /) -> dict[str, torch.Tensor]:
        """Named scalars. Those that require gradients are minimized, and all are logged."""


@ADAPTATION.register_module()
@dataclass
class PseudoLabelCrossEntropy:
    """Binary cross-entropy. The adapter passes its ``small_share`` as ``small_object_area_ratio``."""

    small_object_area_ratio: float = 0.0

    def __call__(self, inputs: LossInputs) -> dict[str, torch.Tensor]:
        area_ratio = inputs.targets.mean(dim=(1, 2, 3), keepdim=True).clamp(min=_MIN_AREA_RATIO)
        is_identity_view = inputs.is_identity_view[:, None, None, None]
        weights = inputs.pixel_weights * (is_identity_view * self.small_object_area_ratio / area_ratio).clamp(
            min=1
        )
        return dict(
            loss_ce=functional.binary_cross_entropy_with_logits(inputs.logits, inputs.targets, weights)
        )


@ADAPTATION.register_module()
@dataclass
class PseudoLabelIoULoss:
    """Soft IoU, which weights small and large objects equally."""

    loss_weight: float = 1.0

    def __call__(self, inputs: LossInputs) -> dict[str, torch.Tensor]:
        loss = compute_soft_iou_loss(inputs.logits.sigmoid(), inputs.targets, inputs.pixel_weights)
        return dict(loss_iou=self.loss_weight * loss)


@ADAPTATION.register_module()
class PseudoLabelAdversarialLoss(nn.Module):
    """Equation 5: a discriminator learns to distinguish the teacher's masks from the student's.

    Args:
        loss_weight: Lambda in equation 6.
        discriminator: By default, `MaskDiscriminator`.
        lr: The discriminator's learning rate.
    """

    def __init__(
        self, loss_weight: float = 1e-4, discriminator: ComponentConfig | None = None, lr: float = 1e-4
    ) -> None:
        super().__init__()
        self.loss_weight, self.lr = loss_weight, lr
        self.discriminator = build_component(MODELS, discriminator or dict(type="MaskDiscriminator"))

    def forward(self, inputs: LossInputs) -> dict[str, torch.Tensor]:
        masks = torch.cat([inputs.targets, inputs.logits.sigmoid()])
        is_teacher = torch.arange(len(masks), device=masks.device) < len(inputs.targets)
        loss, accuracy = compute_adversarial_loss(self.discriminator, masks, is_teacher, self.loss_weight)
        return dict(loss_adversarial=loss, discriminator_accuracy=accuracy)
