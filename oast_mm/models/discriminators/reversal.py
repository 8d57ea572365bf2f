"""The minimax objective of equations 2 and 5, optimized in one step through gradient reversal."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional


class AdversarialLoss(NamedTuple):
    """The negative of the paper's objective, and the discriminator's balanced accuracy."""

    loss: torch.Tensor
    accuracy: torch.Tensor


def reverse_gradient(values: torch.Tensor, weight: float) -> torch.Tensor:
    """The identity in the forward pass; multiplies the gradient by ``-weight`` in the backward pass."""
    detached = values.detach()
    return detached - weight * (values - detached)


def compute_adversarial_loss(
    discriminator: nn.Module, values: torch.Tensor, is_real: torch.Tensor, weight: float
) -> AdversarialLoss:
    """Binary cross-entropy that ``discriminator`` minimizes and the producer of ``values`` maximizes.

    Real and fake samples share one batch; otherwise batch normalization would remove their difference.

    Args:
        is_real: (B,) bool.
        weight: Scale of the reversed gradient that reaches ``values``.
    """
    logits = discriminator(reverse_gradient(values, weight)).float()
    loss = functional.softplus(-logits[is_real]).mean() + functional.softplus(logits[~is_real]).mean()
    accuracy = ((logits[is_real] > 0).float().mean() + (logits[~is_real] <= 0).float().mean()) / 2
    return AdversarialLoss(loss, accuracy)
