"""Query matching and ReferFormer's losses."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from mmengine.dist import all_reduce
from torch import nn
from torchvision.ops import box_convert, sigmoid_focal_loss

from oast_mm.registry import MODELS, ComponentConfig, build_component

DEFAULT_WEIGHTS = dict(ce=2.0, bbox=5.0, giou=2.0, mask=2.0, dice=5.0)


class Queries(NamedTuple):
    """Predictions of all decoder layers: (layers, B, T, Q) logits, with (4,) boxes and (h, w) mask logits."""

    logits: torch.Tensor
    boxes: torch.Tensor
    masks: torch.Tensor


class Targets(NamedTuple):
    """(B, T) bool ``valid``, with (4,) boxes as (cx, cy, w, h) and (h, w) float masks."""

    valid: torch.Tensor
    boxes: torch.Tensor
    masks: torch.Tensor


def _compute_distances(queries: Queries, targets: Targets) -> dict[str, torch.Tensor]:
    """(layers, B, Q) box and mask distances by term name. Box distances are averaged over frames."""
    boxes, masks = targets.boxes[:, :, None], targets.masks[:, :, None].expand_as(queries.masks)
    probability, pixel_axes = queries.masks.sigmoid(), (2, 4, 5)
    return dict(
        bbox=(queries.boxes - boxes).abs().sum(dim=4).mean(dim=2),
        giou=-_compute_generalized_iou(queries.boxes, boxes).mean(dim=2),
        mask=sigmoid_focal_loss(queries.masks, masks).mean(dim=pixel_axes),
        dice=-(2 * (probability * masks).sum(dim=pixel_axes) + 1)
        / ((probability + masks).sum(dim=pixel_axes) + 1),
    )


def _compute_generalized_iou(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Generalized IoU with the official epsilon placement; torchvision's differs for empty boxes."""
    a, b = (box_convert(boxes, "cxcywh", "xyxy") for boxes in (first, second))
    intersection = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0).prod(dim=-1)
    hull = (a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])).prod(dim=-1)
    union = first[..., 2:].prod(dim=-1) + second[..., 2:].prod(dim=-1) - intersection
    return (intersection + 1e-6) / (union + 1e-6) - (hull - union + 1e-6) / (hull + 1e-6)


@MODELS.register_module()
class QueryMatcher(nn.Module):
    """Computes the (layers, B, Q) matching cost. The lowest-cost query is assigned in all frames."""

    def __init__(self, weights: Mapping[str, float] = DEFAULT_WEIGHTS) -> None:
        super().__init__()
        self.weights = weights

    @torch.no_grad()
    def forward(self, queries: Queries, targets: Targets) -> torch.Tensor:
        p, valid = queries.logits.sigmoid(), targets.valid[..., None]
        score = 0.75 * p**2 * (1 - p + 1e-8).log() - 0.25 * (1 - p) ** 2 * (p + 1e-8).log()
        costs = dict(
            _compute_distances(queries, targets),
            ce=(score * valid).sum(dim=2) / valid.sum(dim=1).clamp(min=1),
        )
        return torch.stack([self.weights[name] * cost for name, cost in costs.items()]).sum(dim=0)


@MODELS.register_module()
class ReferringLoss(nn.Module):
    """Focal score, L1 box, GIoU, focal mask and Dice losses of the matched query, summed over decoder layers.

    Args:
        weights: The weight of each term: ``ce``, ``bbox``, ``giou``, ``mask`` and ``dice``.
    """

    def __init__(
        self, matcher: ComponentConfig | None = None, weights: Mapping[str, float] = DEFAULT_WEIGHTS
    ) -> None:
        super().__init__()
        self.matcher, self.weights = build_component(MODELS, matcher or dict(type="QueryMatcher")), weights

    def forward(self, queries: Queries, targets: Targets) -> dict[str, torch.Tensor]:
        return {
            f"loss_{name}": self.weights[name] * term.sum()
            for name, term in self.compute_terms(queries, targets).items()
        }

    def compute_terms(self, queries: Queries, targets: Targets) -> dict[str, torch.Tensor]:
        """The unweighted (layers,) loss of each term."""
        matched = self.matcher(queries, targets).argmin(dim=2)[:, :, None, None]
        is_object = (torch.arange(queries.logits.shape[3], device=matched.device) == matched) & targets.valid[
            ..., None
        ]
        matched_queries = Queries(
            *(p.take_along_dim(matched.view(*matched.shape, *[1] * (p.ndim - 4)), 3) for p in queries)
        )
        distances = {
            name: term[..., 0] for name, term in _compute_distances(matched_queries, targets).items()
        }
        frame_count = targets.valid.shape[1]
        sums = dict(
            ce=sigmoid_focal_loss(queries.logits, is_object.float()).sum(dim=(2, 3)),
            bbox=frame_count * distances["bbox"],
            giou=frame_count * (1 + distances["giou"]),
            mask=distances["mask"],
            dice=1 + distances["dice"],
        )
        valid_count = targets.valid.sum().float()
        all_reduce(valid_count, "mean")
        return {name: term.sum(dim=1) / valid_count.clamp(min=1) for name, term in sums.items()}
