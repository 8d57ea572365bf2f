"""The loss that separates objects in a per-pixel embedding."""

import torch
from torch import nn
from torch.nn import functional

from oast_mm.registry import MODELS

from .soft_iou import compute_soft_iou_loss


@MODELS.register_module()
class InstanceEmbeddingLoss(nn.Module):
    """Pixels within distance 1 of a seed must be the seed's object. Background pixels are not scored.

    A seed lies between a random pixel's embedding and its object's mean, as tracking uses both.

    Args:
        seed_count: Seeds per image. Every object is equally likely to be drawn, whatever its area.
        sharpness: The logit of a pixel at distance 0.
    """

    def __init__(self, loss_weight: float = 1.0, seed_count: int = 12, sharpness: float = 6.0) -> None:
        super().__init__()
        self.loss_weight, self.seed_count, self.sharpness = loss_weight, seed_count, sharpness

    def forward(self, embedding: torch.Tensor, instance_map: torch.Tensor) -> torch.Tensor:
        """``embedding`` is (B, C, h, w); ``instance_map`` is (B, H, W) uint8 ids, 0 on background."""
        with torch.autocast(embedding.device.type, enabled=False):
            ids = functional.interpolate(instance_map[:, None], embedding.shape[2:], mode="nearest-exact")
            ids, vectors = ids.flatten(1).long(), embedding.float().flatten(2).transpose(1, 2)
            is_object = (ids > 0).float()
            areas = is_object.new_zeros(len(ids), 256).scatter_add(1, ids, is_object)
            seed_weights = is_object / areas.gather(1, ids).clamp(min=8) + 1e-12
            seed_indices = torch.multinomial(seed_weights, self.seed_count, replacement=True)
            weights = is_object[:, None].expand(-1, self.seed_count, -1)
            targets = weights * (ids[:, None] == ids.gather(1, seed_indices)[..., None])
            means = targets @ vectors / targets.sum(dim=2, keepdim=True).clamp(min=1)
            seeds = vectors.take_along_dim(seed_indices[..., None], dim=1)
            seeds = seeds.lerp(means, torch.rand_like(means[..., :1]))
            distances = ((vectors[:, None] - seeds[:, :, None]).square().sum(dim=3) + 1e-4).sqrt()
            logits, targets, weights = (
                values.flatten(0, 1) for values in (self.sharpness * (1 - distances), targets, weights)
            )
            errors = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
            cross_entropy = (errors.sum(dim=1) / weights.sum(dim=1).clamp(min=1)).mean()
            return self.loss_weight * (
                cross_entropy + compute_soft_iou_loss(logits.sigmoid(), targets, weights)
            )
