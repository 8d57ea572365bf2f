"""Refining a coarse mask with SAM 2."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch

from oast_mm.ops.regions import compute_bounding_box, compute_mask_iou, find_components
from oast_mm.ops.thin_structures import extract_ridges
from oast_mm.ops.views import View
from oast_mm.registry import MODELS
from oast_mm.utils.devices import select_device
from oast_mm.utils.parallel import cache_thread_safe

from ..pretrained import load_frozen_model, normalize_images, resolve_model_directory

if TYPE_CHECKING:
    from transformers import Sam2Model

_LOGIT_LIMIT = 8.0


@MODELS.register_module()
class SAM2Refiner:
    """Prompts SAM 2 with the box and logits of a coarse mask, on a crop around it.

    Args:
        pretrained: A Hugging Face name of any SAM 2 size, or a directory with its files.
        size: The crop is resized to this square; a multiple of 32. SAM 2 was trained at 1024.
        margin: Around the mask, as a fraction of its long edge.
        min_area_ratio: Each component with this fraction of the largest one's area gets its own prompt.
        min_iou: A component is left unchanged if SAM's mask has a lower IoU with it.
        weight: The weight of SAM's logits in the result.
        prompt_scale: Multiplies the prompt's logits. Below 1, SAM deviates more from them.
        thin_structure_width: Structures narrower than this many pixels are kept, as SAM tends to drop them.
    """

    def __init__(
        self,
        pretrained: str = "facebook/sam2.1-hiera-tiny",
        size: int = 512,
        margin: float = 0.2,
        min_area_ratio: float = 0.1,
        min_iou: float = 0.5,
        weight: float = 1.0,
        prompt_scale: float = 1.0,
        thin_structure_width: int = 0,
        device: torch.device | None = None,
    ) -> None:
        self.directory = resolve_model_directory(
            pretrained, "--refiner, or the refiner's `pretrained` in a config"
        )
        self.size, self.margin, self.weight = size, margin, weight
        self.min_area_ratio, self.min_iou = min_area_ratio, min_iou
        self.prompt_scale, self.thin_structure_width = prompt_scale, thin_structure_width
        self.device = device or select_device()

    @property
    def network(self) -> Sam2Model:
        return _load_network(self.directory, self.size, self.device)

    @torch.no_grad()
    def __call__(self, image: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """``image`` is (H, W, 3) uint8 RGB; ``probability`` and the result are (H, W) float32."""
        components = find_components(probability > 0.5, self.min_area_ratio)
        box = components and compute_bounding_box(
            np.any(components, axis=0), self.margin, min_crop_ratio=0.15
        )
        if not box:
            return probability
        crop, grid = View((self.size, self.size), box), View((self.size // 4, self.size // 4), box)
        pixels = torch.from_numpy(crop.image(image)).to(self.device).permute(2, 0, 1)[None] / 255
        embeddings = self.network.get_image_embeddings(normalize_images(pixels).to(self.network.dtype))

        coarse_mask = crop.downsample_map(probability, grid.size)
        predictions = [
            self._predict_component(embeddings, coarse_mask, component)
            for component in find_components(coarse_mask > 0.5, self.min_area_ratio)
        ]
        if not predictions:
            return probability
        logits, valid_mask = grid.unwarp_map(np.max(predictions, axis=0), (image.shape[0], image.shape[1]))
        logits = logits.clip(-_LOGIT_LIMIT, _LOGIT_LIMIT)
        logits = self.weight * logits + (1 - self.weight) * _compute_logits(probability)
        refined = valid_mask / (1 + np.exp(-logits))
        if not self.thin_structure_width:
            return refined
        return np.maximum(refined, _extract_thin_structures(probability, self.thin_structure_width))

    def _predict_component(
        self, embeddings: list[torch.Tensor], coarse_mask: np.ndarray, component: np.ndarray
    ) -> np.ndarray:
        """The logits of whichever of SAM's masks has the highest IoU with one component."""
        prompt = _compute_logits(
            coarse_mask * cv2.dilate(component.astype(np.uint8), np.ones((5, 5), np.uint8))
        )
        box = torch.tensor([[compute_bounding_box(component)]], device=self.device) * self.size
        logits = torch.from_numpy(self.prompt_scale * prompt)[None, None].to(self.device, self.network.dtype)
        output = self.network(image_embeddings=embeddings, input_boxes=box, input_masks=logits)
        best = max(
            output.pred_masks[0, 0].float().cpu().numpy(),
            key=lambda mask: compute_mask_iou(mask > 0, component),
        )
        return best if compute_mask_iou(best > 0, component) >= self.min_iou else prompt


@cache_thread_safe
def _load_network(directory: Path, size: int, device: torch.device) -> Sam2Model:
    import transformers

    transformers.logging.set_verbosity_error()
    config = transformers.Sam2Config.from_pretrained(directory)
    config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    return load_frozen_model("Sam2Model", directory, device, config=config)


def _extract_thin_structures(probability: np.ndarray, width: int) -> np.ndarray:
    mask = (probability > 0.5).astype(np.uint8)
    body = mask - extract_ridges(mask, width)
    return probability * (cv2.dilate(body, np.ones((width, width), np.uint8)) == 0)


def _compute_logits(probability: np.ndarray) -> np.ndarray:
    clipped = probability.clip(1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped)).clip(-_LOGIT_LIMIT, _LOGIT_LIMIT)
