"""An estimator takes two (H, W, 3) uint8 RGB frames and gives (h, w, 2) float32 flow at any resolution.

Vectors are fractions of the frame's width and height.
"""

import copy
import threading
from pathlib import Path

import cv2
import numpy as np
import torch

from oast_mm.errors import CheckpointError
from oast_mm.fileio.checkpoints import load_strictly, read_checkpoint
from oast_mm.ops.views import resize_to_max_size
from oast_mm.registry import FLOW_ESTIMATORS, ComponentConfig
from oast_mm.utils.devices import select_device
from oast_mm.utils.modules import replace_submodule

_LOAD_LOCK = threading.Lock()


@FLOW_ESTIMATORS.register_module()
class DISFlow:
    """OpenCV's Dense Inverse Search, on frames downscaled to ``max_size``. It has no weights."""

    _MIN_SIZE = 64  # its pyramid fails on smaller frames

    def __init__(self, max_size: int = 512, preset: str = "medium") -> None:
        self.max_size = max_size
        self.preset = getattr(cv2, f"DISOPTICAL_FLOW_PRESET_{preset.upper()}")

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        flow = cv2.DISOpticalFlow_create(self.preset).calc(
            self._convert_to_gray(first), self._convert_to_gray(second), None
        )
        height, width = flow.shape[:2]
        # No preset searches finer than half resolution, so halving loses nothing.
        half = cv2.resize(flow, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        return half / np.array([width, height], np.float32)

    def _convert_to_gray(self, image: np.ndarray) -> np.ndarray:
        gray = resize_to_max_size(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), self.max_size)
        return cv2.resize(gray, [max(length, self._MIN_SIZE) for length in gray.shape[::-1]])


@FLOW_ESTIMATORS.register_module()
class RAFTFlow:
    """torchvision's RAFT.

    Args:
        variant: ``large`` or ``small``.
        weights: A state dict in torchvision's form. By default torchvision downloads its own.
        size: Frames are resized to this (height, width); multiples of 8, and at least 128.
    """

    def __init__(
        self,
        variant: str = "large",
        weights: str | None = None,
        size: tuple[int, int] = (384, 640),
        iterations: int = 20,
    ) -> None:
        self.variant, self.weights, self.size, self.iterations = variant, weights, size, iterations
        self.device: torch.device | None = None
        self._network: torch.nn.Module | None = None

    @property
    def network(self) -> torch.nn.Module:
        with _LOAD_LOCK:
            if self._network is None:
                self._network = self._load_network()
        return self._network

    def _load_network(self) -> torch.nn.Module:
        from torchvision.models import get_model

        try:
            network = get_model(f"raft_{self.variant}", weights=None if self.weights else "DEFAULT")
        except OSError as error:
            raise CheckpointError(
                f"torchvision's raft_{self.variant} weights cannot be downloaded ({error}); "
                "fetch them elsewhere and set flow.estimator.weights to the file"
            ) from error
        if self.weights:
            load_strictly(network, read_checkpoint(Path(self.weights))["state_dict"], self.weights)
        return network.eval().to(self.device or select_device())

    @torch.no_grad()
    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        pair = np.stack([cv2.resize(image, self.size[::-1]) for image in (first, second)])
        device = next(self.network.parameters()).device
        images = torch.from_numpy(pair).to(device).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
        # The correlation block stores the current pair's pyramid, so concurrent calls each need their own.
        correlation_block = copy.copy(self.network.get_submodule("corr_block"))
        network = replace_submodule(self.network, "corr_block", correlation_block)
        flow = network(images[:1], images[1:], num_flow_updates=self.iterations)[-1]
        return flow[0].permute(1, 2, 0).float().cpu().numpy() / np.array(self.size[::-1], np.float32)


def get_cache_identity(estimator: object, config: ComponentConfig) -> dict[str, object]:
    """The part of a flow cache's key that identifies ``estimator``, which was built from ``config``."""
    if isinstance(estimator, RAFTFlow):
        # Flow that was cached without this version may be wrong: threads shared one correlation pyramid.
        return {**config, "version": 2}
    if isinstance(estimator, DISFlow):  # existing caches have `max_side` in their key
        return {"max_side" if key == "max_size" else key: value for key, value in config.items()}
    return dict(config)
