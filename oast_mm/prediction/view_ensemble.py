"""The augmentation-averaged prediction of section 3.4."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oast_mm.ops.regions import touches_box_border
from oast_mm.ops.views import View
from oast_mm.registry import VIEWS, ComponentConfig, build_component
from oast_mm.structures.frame import Frame, Size
from oast_mm.utils.parallel import ordered_map

from .feature_store import ViewRequest
from .view_predictor import ViewPrediction, ViewPredictor
from .views import CropView, ViewRule

IDENTITY_VIEW_ONLY = (dict(type="FullFrameView"),)


class WeightedView(NamedTuple):
    view: View
    weight: float


@dataclass(eq=False)
class EnsembleRequest:
    """
    Attributes:
        coarse_mask: (H, W) probabilities that count as the identity view's prediction. They also fill the
            pixels that no view covers.
        location_prior: (H, W) probabilities that select the views in place of ``coarse_mask``.
        views: Fixed views, in place of a selection.
    """

    frame: Frame
    coarse_mask: np.ndarray
    rng: np.random.Generator
    location_prior: np.ndarray | None = None
    views: Sequence[WeightedView] | None = None

    @property
    def selection_mask(self) -> np.ndarray:
        return self.coarse_mask if self.location_prior is None else self.location_prior


class EnsemblePrediction(NamedTuple):
    probability: np.ndarray  # (H, W) float32
    views: Sequence[WeightedView]


class ViewEnsemble:
    """The weighted mean over the views that ``rules`` select from the identity view's prediction.

    Args:
        flip: Add the horizontal flip of every view.
    """

    def __init__(self, size: Size, rules: Sequence[ComponentConfig], flip: bool = False) -> None:
        self.identity_view, self.flip = View((size[0], size[1])), flip
        self.rules: list[ViewRule] = [build_component(VIEWS, rule) for rule in rules]

    @property
    def crop_threshold(self) -> float:
        """A coarse mask whose maximum is below this probability is empty for every `CropView` rule."""
        thresholds = (rule.threshold for rule in self.rules if isinstance(rule, CropView))
        return min(thresholds, default=CropView.threshold)

    def predict_identity_views(
        self, predictor: ViewPredictor, frames: Sequence[Frame], with_embeddings: bool = False
    ) -> list[ViewPrediction]:
        requests = [ViewRequest(frame, self.identity_view) for frame in frames]
        return predictor.predict_views(requests, with_embeddings)

    def predict_frames(
        self, predictor: ViewPredictor, requests: Sequence[EnsembleRequest]
    ) -> list[EnsemblePrediction]:
        """Where a selected crop cuts through the object, the views are selected once more."""

        def select_first_views(request: EnsembleRequest) -> Sequence[WeightedView]:
            if request.views is not None:
                return request.views
            return [
                WeightedView(predictor.store.find_cached_view(request.frame, view), weight)
                for view, weight in self._select_views(request.selection_mask, request.rng)
            ]

        def select_second_views(index: int) -> Sequence[WeightedView]:
            mask = np.maximum(predictions[index].probability, requests[index].selection_mask)
            return self._select_views(mask, requests[index].rng)

        predictions = self._average_views(
            predictor, requests, list(ordered_map(select_first_views, requests))
        )
        truncated = [
            index
            for index, (probability, views) in enumerate(predictions)
            if requests[index].views is None
            and any(touches_box_border(probability > 0.5, view.box) for view, _ in views)
        ]
        second_views = list(ordered_map(select_second_views, truncated))
        repeated = self._average_views(predictor, [requests[index] for index in truncated], second_views)
        for index, prediction in zip(truncated, repeated, strict=True):
            predictions[index] = prediction
        return predictions

    def _select_views(self, mask: np.ndarray, rng: np.random.Generator) -> list[WeightedView]:
        size = self.identity_view.size
        views = [WeightedView(view, rule.weight) for rule in self.rules for view in rule(size, mask, rng)]
        if self.flip:
            views += [WeightedView(replace(view, flip=not view.flip), weight) for view, weight in views]
        return views

    def _average_views(
        self,
        predictor: ViewPredictor,
        requests: Sequence[EnsembleRequest],
        views: Sequence[Sequence[WeightedView]],
    ) -> list[EnsemblePrediction]:
        view_requests = {
            (index, view): ViewRequest(request.frame, view)
            for index, request in enumerate(requests)
            for view, _ in views[index]
            if view != self.identity_view
        }
        outputs = dict(zip(view_requests, predictor.predict_views(list(view_requests.values())), strict=True))

        def compute_average(index: int) -> EnsemblePrediction:
            coarse_mask = requests[index].coarse_mask
            total, weights = np.zeros_like(coarse_mask), np.zeros_like(coarse_mask)
            for view, weight in views[index]:
                output = outputs.get((index, view))
                pixel_weights = weight * output.valid_mask if output else weight
                total += pixel_weights * (output.probability if output else coarse_mask)
                weights += pixel_weights
            average = np.divide(total, weights, out=coarse_mask.copy(), where=weights > 0)
            return EnsemblePrediction(average, views[index])

        return list(ordered_map(compute_average, range(len(requests))))
