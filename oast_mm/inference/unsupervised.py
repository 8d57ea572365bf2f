"""Segmenting the main objects of a video without a prompt."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

import numpy as np

from oast_mm.adaptation.mean_teacher import MeanTeacherAdapter
from oast_mm.deploy.acceleration import optimize_backbone
from oast_mm.errors import ConfigError
from oast_mm.prediction.feature_store import FeatureStore
from oast_mm.prediction.segmentor import Segmentor, get_model_device
from oast_mm.prediction.view_ensemble import IDENTITY_VIEW_ONLY, EnsembleRequest, ViewEnsemble
from oast_mm.prediction.view_predictor import ViewPredictor
from oast_mm.registry import ADAPTATION, MASK_TRANSFORMS, PREDICTORS, ComponentConfig, build_with_context
from oast_mm.structures.frame import Frame, FrameResult, Size
from oast_mm.structures.masks import FrameMasks, MaskBatch, MaskTransform
from oast_mm.structures.window import FrameWindow
from oast_mm.utils.parallel import ordered_map

from .base import BaseVideoPredictor, VideoSession
from .keyframes import Interval, KeyframeScheduler, PredictionRequest

_CUDA_BATCH_SIZE = 16


@PREDICTORS.register_module()
class UnsupervisedPredictor(BaseVideoPredictor[Segmentor]):
    """Predicts keyframes, interpolates the frames between them, and postprocesses the masks.

    Args:
        size: The model's input size, to which each view is resized.
        views: The view rules whose predictions are averaged for each frame.
        flip: Also average over the horizontal flip of every view.
        window: Self-tuning reads this many frames before it predicts them, which bounds memory and latency.
            None reads the entire shot.
        chunk_size: The number of keyframes that are predicted and postprocessed together, with the frames
            between them. None takes the entire window.
        key_frames: The arguments of `KeyframeScheduler`. By default every frame is a keyframe.
        postprocessors: Configs of `MaskTransform`, applied in order. Each video gets a copy of them.
        refiner: The config of a `Refiner`, applied after ``postprocessors``.
        accelerate: Run a frozen encoder in int8, on a CPU.
        batch_size: Views per call of the network. By default 16 on CUDA, and one per thread elsewhere.
    """

    requires_flow = True
    model_overrides = dict(losses=(), instance_loss=None, discriminator=None, cache_features=False)  # noqa: RUF012

    def __init__(
        self,
        model: Segmentor,
        size: Size,
        views: Sequence[ComponentConfig] = IDENTITY_VIEW_ONLY,
        flip: bool = False,
        window: int | None = 128,
        chunk_size: int | None = 16,
        key_frames: ComponentConfig | None = None,
        postprocessors: Sequence[ComponentConfig] | None = None,
        refiner: ComponentConfig | None = None,
        accelerate: bool = True,
        batch_size: int | None = None,
    ) -> None:
        for name, value in dict(window=window, chunk_size=chunk_size, batch_size=batch_size).items():
            if value is not None and value < 1:
                raise ConfigError(f"inference.{name} is {value}, but must be at least 1, or None")
        device = get_model_device(model)
        self.model = optimize_backbone(model, size) if accelerate else model  # type: ignore[type-var]
        self.size, self.window, self.chunk_size = size, window, chunk_size
        self.batch_size = batch_size or (_CUDA_BATCH_SIZE if device.type == "cuda" else 1)
        self.ensemble, self.scheduler = ViewEnsemble(size, views, flip), KeyframeScheduler(**key_frames or {})
        refinement = [dict(type="MaskRefinement", refiner=refiner)] if refiner else []
        self.postprocessors: list[MaskTransform] = [
            build_with_context(MASK_TRANSFORMS, cfg, device=device)
            for cfg in chain(postprocessors or (), refinement)
        ]

    def create_session(self, frames: Iterable[Frame]) -> UnsupervisedSession:
        return UnsupervisedSession(self, frames)


class UnsupervisedSession(VideoSession[Segmentor]):
    def __init__(self, predictor: UnsupervisedPredictor, frames: Iterable[Frame]) -> None:
        self.predictor, self.frames = predictor, frames
        self.store = FeatureStore(predictor.batch_size)
        self.postprocessors = copy.deepcopy(predictor.postprocessors)
        self._has_adapter = False
        self._last_keyframe: MaskBatch = []  # the left end of the next interval

    def create_adapter(self, cfg: ComponentConfig) -> MeanTeacherAdapter:
        self._has_adapter = True
        context = dict(model=self.predictor.model, size=self.predictor.size, store=self.store)
        return build_with_context(ADAPTATION, cfg, "MeanTeacherAdapter", **context)

    def read_windows(self) -> Iterator[FrameWindow]:
        predictor = self.predictor
        keyframe_count = predictor.window and max(1, predictor.window // predictor.scheduler.gap)
        if not self._has_adapter:  # only self-tuning needs more than one chunk in memory
            keyframe_count = min(filter(None, (keyframe_count, predictor.chunk_size)), default=None)
        return predictor.scheduler.split_windows(self.frames, keyframe_count)

    def predict_window(self, window: FrameWindow, model: Segmentor) -> Iterator[list[FrameResult]]:
        view_predictor = ViewPredictor(model, self.store)
        chunks = deque(window.split_into_chunks(self.predictor.chunk_size))
        window.frames.clear()
        while chunks:
            chunk = chunks.popleft()
            masks = self._predict_chunk(view_predictor, chunk)
            self.store.release_frames(chunk.frames)
            for postprocessor in self.postprocessors:
                masks = postprocessor(masks, chunk)
            yield from ([frame_masks.to_result()] for frame_masks in masks)

    def _predict_chunk(self, view_predictor: ViewPredictor, chunk: FrameWindow) -> MaskBatch:
        masks = self._predict_keyframes(view_predictor, chunk.keyframes)
        ends, self._last_keyframe = [*self._last_keyframe, *masks], [] if chunk.ends_shot else masks[-1:]
        runs = chunk.split_at_keyframes()[chunk.starts_shot :]
        intervals = [
            Interval(left, run[:-1], right)
            for left, run, right in zip(ends, runs, ends[1:], strict=False)
            if len(run) > 1
        ]
        # Breadth first, so that the middle frames of all intervals share batches.
        while intervals:
            outcomes = ordered_map(self.predictor.scheduler.interpolate_masks, intervals)
            requests = {}
            for interval, outcome in zip(intervals, outcomes, strict=True):
                if isinstance(outcome, PredictionRequest):
                    requests[interval] = outcome
                else:
                    masks += outcome
            intervals = []
            for batch in batched(requests, self.predictor.chunk_size or len(chunk.frames), strict=False):
                middles = self._predict_middle_frames(view_predictor, [requests[key] for key in batch])
                masks += middles
                intervals += chain.from_iterable(map(Interval.split_at, batch, middles, strict=True))
        return sorted(masks, key=lambda frame_masks: frame_masks.frame.index)

    def _predict_keyframes(self, view_predictor: ViewPredictor, frames: Sequence[Frame]) -> MaskBatch:
        outputs = self.predictor.ensemble.predict_identity_views(view_predictor, frames, with_embeddings=True)
        requests = [
            _create_request(frame, out.probability) for frame, out in zip(frames, outputs, strict=True)
        ]
        masks = self._average_views(view_predictor, requests)
        for frame_masks, output in zip(masks, outputs, strict=True):
            frame_masks.embeddings = output.embeddings
        return masks

    def _predict_middle_frames(
        self, view_predictor: ViewPredictor, requests: Sequence[PredictionRequest]
    ) -> MaskBatch:
        unreliable = [request.frame for request in requests if not request.is_reliable]
        outputs = iter(self.predictor.ensemble.predict_identity_views(view_predictor, unreliable))
        ensemble_requests = []
        for request in requests:
            propagated = request.propagated_mask
            coarse_mask = propagated if request.is_reliable else next(outputs).probability
            is_lost = coarse_mask.max() < min(self.predictor.ensemble.crop_threshold, propagated.max() / 2)
            ensemble_requests.append(
                _create_request(request.frame, coarse_mask, propagated if is_lost else None)
            )
        return self._average_views(view_predictor, ensemble_requests)

    def _average_views(self, view_predictor: ViewPredictor, requests: Sequence[EnsembleRequest]) -> MaskBatch:
        predictions = self.predictor.ensemble.predict_frames(view_predictor, requests)
        return [
            FrameMasks(request.frame, prediction.probability[None])
            for request, prediction in zip(requests, predictions, strict=True)
        ]


def _create_request(
    frame: Frame, coarse_mask: np.ndarray, location_prior: np.ndarray | None = None
) -> EnsembleRequest:
    return EnsembleRequest(frame, coarse_mask, np.random.default_rng(frame.index), location_prior)
