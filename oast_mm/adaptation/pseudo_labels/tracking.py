"""Tracking the object from the frames where the teacher detected it into those where it did not.

The identity view often misses a small object that is clear in a crop. A student that is trained on those
misses learns to drop the object in every frame.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from oast_mm.registry import ADAPTATION

from .pseudo_label import PseudoLabel


class Observation(NamedTuple):
    """``appearance`` is the labeled object's mean feature, of unit length, or zero for an empty label."""

    label: PseudoLabel
    appearance: np.ndarray

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.label.mask))


class SearchRequest(NamedTuple):
    """A request to relabel a frame with views around the (H, W) ``location_prior``."""

    label: PseudoLabel
    location_prior: np.ndarray


@ADAPTATION.register_module()
@dataclass
class PseudoLabelTracker:
    """Tracks forward and backward from the most typical label, comparing each label with the accepted ones.

    Attributes:
        match_threshold: A label with this cosine similarity is accepted. Below it, the teacher also searches
            at the object's last location.
        min_similarity: The better of the two labels is accepted from this similarity. Otherwise the frame is
            excluded from training.
        max_missed_frames: The search stops this many labeled frames after the last accepted one.
        min_match_ratio: Nothing is tracked unless this fraction of the labels, and at least three, match.
        max_growth: A label below ``match_threshold`` may have at most this multiple of the largest accepted
            area. A larger one is an occluder, which the student would learn as the object.
    """

    match_threshold: float = 0.85
    min_similarity: float = 0.65
    max_missed_frames: int = 2
    min_match_ratio: float = 0.2
    max_growth: float = 3.0

    def create_tracks(self, observations: Sequence[Observation]) -> list[Track]:
        """The backward and the forward track, or none if too few observations match."""
        appearances = np.array([observation.appearance for observation in observations])
        similarity = appearances @ appearances.T
        start = int(similarity.sum(axis=1).argmax())
        if np.sum(similarity[start] >= self.min_similarity) < max(
            3, self.min_match_ratio * len(observations)
        ):
            return []
        references = list(compress(observations, similarity[start] >= self.match_threshold))
        return [
            Track(self, observations[start], pending, references)
            for pending in (observations[:start][::-1], observations[start + 1 :])
        ]


class Track:
    """One direction of tracking. The caller alternates `advance_to_search` and `add_search_result`.

    Attributes:
        labels: The accepted labels, beginning with that of ``start``.
    """

    def __init__(
        self,
        settings: PseudoLabelTracker,
        start: Observation,
        pending: Sequence[Observation],
        references: Sequence[Observation],
    ) -> None:
        self.settings, self.labels, self._pending = settings, [start.label], deque(pending)
        self._appearances = [reference.appearance for reference in references]
        self._max_area = max(reference.area for reference in references)

    def advance_to_search(self) -> SearchRequest | None:
        """Consume observations until one needs a search. None means that the track is complete."""
        while self._pending:
            observation, last = self._pending[0], self.labels[-1]
            is_near = abs(observation.label.position - last.position) <= self.settings.max_missed_frames
            if is_near and self._compute_similarity(observation) < self.settings.match_threshold:
                return SearchRequest(observation.label, _predict_location(last, observation.label))
            self._accept_if_similar(self._pending.popleft())
        return None

    def add_search_result(self, observation: Observation) -> None:
        self._accept_if_similar(max(self._pending.popleft(), observation, key=self._compute_similarity))

    def _accept_if_similar(self, observation: Observation) -> None:
        if self._compute_similarity(observation) >= self.settings.min_similarity:
            self._appearances.append(observation.appearance)
            self._max_area = max(self._max_area, observation.area)
            self.labels.append(observation.label)

    def _compute_similarity(self, observation: Observation) -> float:
        similarity = float(np.max(np.array(self._appearances) @ observation.appearance))
        is_too_large = observation.area > self.settings.max_growth * self._max_area
        return 0.0 if is_too_large and similarity < self.settings.match_threshold else similarity


def _predict_location(source: PseudoLabel, target: PseudoLabel) -> np.ndarray:
    """The union of the last mask (for a camera that follows the object) and its constant-velocity shift."""
    mask, flow = source.mask.astype(np.float32), source.frame.flow[..., :2]
    weights = cv2.resize(mask, flow.shape[1::-1], interpolation=cv2.INTER_AREA) + 1e-9
    x, y = np.average(flow, (0, 1), weights) * mask.shape[::-1] * (target.frame.index - source.frame.index)
    return np.maximum(mask, cv2.warpAffine(mask, np.array([[1, 0, x], [0, 1, y]]), mask.shape[::-1]))
