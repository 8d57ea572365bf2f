"""Stateless transforms that treat each frame and object separately."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch

from oast_mm.ops.thin_structures import enhance_thin_structures
from oast_mm.registry import MASK_TRANSFORMS, MODELS, ComponentConfig, build_component
from oast_mm.structures.masks import FrameMasks, MaskBatch
from oast_mm.structures.window import FrameWindow
from oast_mm.utils.parallel import ordered_map


class Refiner(Protocol):
    def __call__(self, image: np.ndarray, probability: np.ndarray, /) -> np.ndarray:
        """``image`` is (H, W, 3) uint8 RGB; ``probability`` and the result are (H, W) float32."""


class FrameTransform(ABC):
    def __call__(self, masks: MaskBatch, window: FrameWindow) -> MaskBatch:
        return list(ordered_map(self._transform_frame, masks))

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # it is stateless, so all videos share it and its network

    @abstractmethod
    def transform_mask(self, image: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """As `Refiner`."""

    def _transform_frame(self, masks: FrameMasks) -> FrameMasks:
        rows = [self.transform_mask(masks.frame.image, probability) for probability in masks.probabilities]
        return replace(masks, probabilities=np.stack(rows))


@MASK_TRANSFORMS.register_module()
class MaskRefinement(FrameTransform):
    """Refines mask boundaries with ``refiner``, the config of a `Refiner` in ``MODELS``."""

    def __init__(self, refiner: ComponentConfig, device: torch.device) -> None:
        self.refiner: Refiner = build_component(MODELS, refiner, device=device)

    def transform_mask(self, image: np.ndarray, probability: np.ndarray) -> np.ndarray:
        return self.refiner(image, probability)


@MASK_TRANSFORMS.register_module()
@dataclass
class ThinStructureEnhancement(FrameTransform):
    """Thin structures that are connected to the object become foreground from ``ridge_threshold``."""

    ridge_threshold: float = 0.1

    def transform_mask(self, image: np.ndarray, probability: np.ndarray) -> np.ndarray:
        return enhance_thin_structures(probability, self.ridge_threshold)


@MASK_TRANSFORMS.register_module()
@dataclass
class TemperatureSharpening(FrameTransform):
    """Divides the logits by ``temperature``."""

    temperature: float = 0.5

    def transform_mask(self, image: np.ndarray, probability: np.ndarray) -> np.ndarray:
        foreground, background = (
            values ** (1 / self.temperature) for values in (probability, 1 - probability)
        )
        return foreground / (foreground + background)
