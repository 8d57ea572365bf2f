"""Model inputs and backbone features for views of frames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch

from oast_mm.ops.views import View
from oast_mm.structures.frame import Frame
from oast_mm.utils.devices import enable_mixed_precision
from oast_mm.utils.parallel import ordered_map

from .segmentor import Segmentor

type Features = list[torch.Tensor]  # one (slices * B, C, h, w) map per level

_CROP_TOLERANCE = 0.1  # fraction of a crop's width and height, about equal to its margin


class ViewRequest(NamedTuple):
    frame: Frame
    view: View


def build_inputs(model: Segmentor, requests: Sequence[ViewRequest]) -> torch.Tensor:
    """The (B, 3 + M, H, W) inputs for views of one size."""

    def warp_frame(request: ViewRequest) -> tuple[np.ndarray, ...]:
        """One array for each argument of ``data_preprocessor.stack``."""
        frame, view = request
        changes = [] if frame.change is None else [view.warp_map(frame.change)]
        return view.image(frame.image), view.flow(frame.motion), *changes

    return model.data_preprocessor.stack(*zip(*ordered_map(warp_frame, requests), strict=True))


class FeatureStore:
    """Runs the backbone for one video, and caches the features of the frames passed to `retain_frames`.

    Args:
        batch_size: The maximum number of views in one call of the network.
    """

    def __init__(self, batch_size: int = 1) -> None:
        self.batch_size = batch_size
        self._cache: dict[int, dict[View, Features]] = {}

    def retain_frames(self, frames: Iterable[Frame]) -> None:
        """Cache these frames' features. Every model that requests them must have the same fixed backbone."""
        self._cache.update({frame.index: {} for frame in frames})

    def release_frames(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            self._cache.pop(frame.index, None)

    def is_retained(self, frame: Frame) -> bool:
        return frame.index in self._cache

    def find_cached_view(self, frame: Frame, view: View) -> View:
        """The latest cached view whose crop nearly equals that of ``view``, or else ``view`` itself."""
        tolerance = _CROP_TOLERANCE * np.tile(np.subtract(view.box[2:], view.box[:2]), 2)
        matches = [
            cached
            for cached in self._cache.get(frame.index, ())
            if replace(cached, box=view.box) == view
            and (np.abs(np.subtract(cached.box, view.box)) <= tolerance).all()
        ]
        return view if view in matches or not matches else matches[-1]

    def reserve_entries(self, requests: Iterable[ViewRequest]) -> None:
        """Fix the order of cache entries before threads fill them, as `find_cached_view` depends on it."""
        for frame, view in requests:
            self._cache.get(frame.index, {}).setdefault(view, [])

    def get_features(
        self, model: Segmentor, requests: Sequence[ViewRequest], inputs: torch.Tensor | None = None
    ) -> list[Features]:
        """The features of each request. The views have one size; ``inputs`` are from `build_inputs`."""
        features = [self._cache.get(frame.index, {}).get(view, []) for frame, view in requests]
        missing = [index for index, levels in enumerate(features) if not levels]
        if not missing:
            return features
        inputs = build_inputs(model, requests) if inputs is None else inputs
        needs_gradients = torch.is_grad_enabled() and not self.is_retained(requests[0].frame)
        for indices in batched(missing, self.batch_size, strict=False):
            with torch.set_grad_enabled(needs_gradients), enable_mixed_precision(inputs.device):
                levels = model.extract_features(inputs[list(indices)])
            for row, index in enumerate(indices):
                frame, view = requests[index]
                features[index] = [level[row :: len(indices)] for level in levels]
                self._cache.get(frame.index, {})[view] = features[index]
        return features
