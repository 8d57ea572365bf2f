"""Selecting the frames to train on, and labeling them with the teacher."""

from collections.abc import Mapping, Sequence
from itertools import batched

import numpy as np
import torch

from oast_mm.ops.sampling import sample_uniformly
from oast_mm.prediction.feature_store import ViewRequest
from oast_mm.prediction.view_ensemble import (
    IDENTITY_VIEW_ONLY,
    EnsemblePrediction,
    EnsembleRequest,
    ViewEnsemble,
    WeightedView,
)
from oast_mm.prediction.view_predictor import ViewPredictor
from oast_mm.registry import ADAPTATION, MASK_TRANSFORMS, ComponentConfig, build_with_context
from oast_mm.structures.frame import Frame, Size
from oast_mm.structures.masks import FrameMasks, MaskTransform
from oast_mm.structures.window import FrameWindow
from oast_mm.utils.parallel import ordered_map

from .consensus import FrameFeatures, ShotConsensus, normalize_tokens
from .line_segments import NO_SEGMENTS, LineSegmentDetector
from .pseudo_label import PseudoLabel
from .tracking import Observation, PseudoLabelTracker, SearchRequest

_CHUNK_SIZE = 16  # frames labeled at once, which bounds the memory for their views


@ADAPTATION.register_module()
class PseudoLabeler:
    """Averages the teacher's predictions over views, corrects the average, and applies ``transforms``.

    The adapter passes ``size``, ``device``, ``seed``, ``tracker`` and ``segment_detector``.

    Args:
        views: The teacher's view rules.
        max_frames: Label at most this many frames of a window, sampled uniformly. By default, all.
        consensus: The config of a `ShotConsensus`.
        transforms: Configs of `MaskTransform`, applied in order.
    """

    def __init__(
        self,
        size: Size,
        device: torch.device,
        seed: int = 0,
        tracker: PseudoLabelTracker | None = None,
        segment_detector: LineSegmentDetector | None = None,
        views: Sequence[ComponentConfig] = IDENTITY_VIEW_ONLY,
        max_frames: int | None = None,
        consensus: ComponentConfig | None = None,
        transforms: Sequence[ComponentConfig] = (),
    ) -> None:
        self.ensemble, self.max_frames, self.seed = ViewEnsemble(size, views), max_frames, seed
        self.tracker, self.segment_detector = tracker, segment_detector
        self.consensus: ShotConsensus | None = build_with_context(ADAPTATION, consensus, "ShotConsensus")
        self.transforms: list[MaskTransform] = [
            build_with_context(MASK_TRANSFORMS, transform, device=device) for transform in transforms
        ]

    def create_labels(self, teacher: ViewPredictor, frames: Sequence[Frame]) -> list[PseudoLabel]:
        """The labels of round 0, in frame order."""
        frames = sample_uniformly(frames, self.max_frames or len(frames))
        labels = [PseudoLabel(frame, position) for position, frame in enumerate(frames)]
        coarse_masks = self._attach_consensus(teacher, labels, self.consensus) if self.consensus else {}
        for chunk in batched(labels, _CHUNK_SIZE, strict=False):
            self._compute_labels(teacher, chunk, 0, coarse_masks)
        if self.tracker:
            labels = self._track_object(teacher, labels, self.tracker)
        detector = self.segment_detector
        if detector and not detector.are_persistent([label.segments for label in labels]):
            for label in labels:
                label.segments = NO_SEGMENTS
        return labels

    def update_labels(self, teacher: ViewPredictor, labels: Sequence[PseudoLabel], label_round: int) -> int:
        """Relabel those of ``labels`` that are from another round, and return their count."""
        outdated = [label for label in dict.fromkeys(labels) if label.label_round != label_round]
        if outdated:
            self._compute_labels(teacher, outdated, label_round, {})
        return len(outdated)

    def _attach_consensus(
        self, teacher: ViewPredictor, labels: Sequence[PseudoLabel], consensus: ShotConsensus
    ) -> dict[PseudoLabel, np.ndarray]:
        """Returns the identity view's predictions, for reuse."""
        coarse_masks = self._predict_coarse_masks(teacher, labels)
        requests = [ViewRequest(label.frame, self.ensemble.identity_view) for label in labels]
        pairs = zip(teacher.extract_features(requests), coarse_masks.values(), strict=True)
        features = list(ordered_map(lambda pair: FrameFeatures.from_prediction(*pair), pairs))
        for label, maps in zip(labels, consensus.compute_maps(features), strict=True):
            label.consensus = maps
        return coarse_masks

    def _predict_coarse_masks(
        self, teacher: ViewPredictor, labels: Sequence[PseudoLabel]
    ) -> dict[PseudoLabel, np.ndarray]:
        predictions = self.ensemble.predict_identity_views(teacher, [label.frame for label in labels])
        return {label: prediction.probability for label, prediction in zip(labels, predictions, strict=True)}

    def _compute_labels(
        self,
        teacher: ViewPredictor,
        labels: Sequence[PseudoLabel],
        label_round: int,
        coarse_masks: Mapping[PseudoLabel, np.ndarray],
    ) -> None:
        missing = [label for label in labels if label.location_prior is None and label not in coarse_masks]
        coarse_masks = {**coarse_masks, **self._predict_coarse_masks(teacher, missing)}

        def create_request(label: PseudoLabel) -> EnsembleRequest:
            prior = label.location_prior
            coarse_mask = label.apply_consensus(
                coarse_masks[label] if prior is None else np.zeros_like(prior)
            )
            rng = np.random.default_rng([self.seed, label.position, label_round])
            # A retained frame keeps its views, so that relabeling runs only the decoder.
            keeps_views = label.views and teacher.store.is_retained(label.frame)
            return EnsembleRequest(label.frame, coarse_mask, rng, prior, label.views if keeps_views else None)

        def correct_prediction(pair: tuple[PseudoLabel, EnsemblePrediction]) -> FrameMasks:
            label, (probability, views) = pair
            label.views = views
            if self.segment_detector and label_round == 0:  # the consensus would erase their low probability
                label.segments = self.segment_detector.detect_segments(label.frame.image, probability)
            return FrameMasks(label.frame, label.apply_consensus(probability).clip(0, 1)[None])

        predictions = self.ensemble.predict_frames(teacher, list(ordered_map(create_request, labels)))
        masks = list(ordered_map(correct_prediction, zip(labels, predictions, strict=True)))
        for transform in self.transforms:
            masks = transform(masks, FrameWindow([label.frame for label in labels]))
        for label, frame_masks in zip(labels, masks, strict=True):
            label.probability = (255 * frame_masks.foreground).round().astype(np.uint8)
            label.label_round = label_round

    def _track_object(
        self, teacher: ViewPredictor, labels: list[PseudoLabel], tracker: PseudoLabelTracker
    ) -> list[PseudoLabel]:
        tracks = tracker.create_tracks(self._observe_objects(teacher, labels))
        if not tracks:
            return labels
        while searches := {track: search for track in tracks if (search := track.advance_to_search())}:
            observations = self._search_objects(teacher, list(searches.values()))
            for track, observation in zip(searches, observations, strict=True):
                track.add_search_result(observation)
        return sorted({label for track in tracks for label in track.labels}, key=lambda label: label.position)

    def _search_objects(self, teacher: ViewPredictor, searches: Sequence[SearchRequest]) -> list[Observation]:
        labels = [PseudoLabel(label.frame, label.position, location_prior=prior) for label, prior in searches]
        self._compute_labels(teacher, labels, 0, {})
        observations = self._observe_objects(teacher, labels)
        # The crops that missed the object remain as negative examples, with no weight in the label.
        for label, (previous, _) in zip(labels, searches, strict=True):
            negatives = [
                WeightedView(view, 0.0) for view, _ in previous.views if view not in dict(label.views)
            ]
            label.views = [*label.views, *negatives]
        return observations

    def _observe_objects(self, teacher: ViewPredictor, labels: Sequence[PseudoLabel]) -> list[Observation]:
        views = {label: label.views or [WeightedView(self.ensemble.identity_view, 1.0)] for label in labels}
        requests = {
            (label, view): ViewRequest(label.frame, view) for label in labels for view, _ in views[label]
        }
        features = dict(zip(requests, teacher.extract_features(list(requests.values())), strict=True))

        def observe_object(label: PseudoLabel) -> Observation:
            mask, pooled = label.mask.astype(np.float32), []
            for view, weight in views[label]:
                tokens = normalize_tokens(features[label, view]).cpu().numpy()
                pooled.append(weight * np.tensordot(view.downsample_map(mask, tokens.shape[:2]), tokens))
            total = np.sum(pooled, axis=0)
            return Observation(label, total / max(float(np.linalg.norm(total)), 1e-9))

        return list(ordered_map(observe_object, labels))
