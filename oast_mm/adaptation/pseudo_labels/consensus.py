"""Correcting one frame's prediction by the other frames of its window.

A per-frame model sometimes masks a distractor, or loses the object when it stops moving. Matching backbone
features between frames reveals both errors, because the object is what is masked most often.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional

from oast_mm.registry import ADAPTATION
from oast_mm.utils.devices import get_compute_dtype
from oast_mm.utils.parallel import ordered_map

_MAP_SIZE = 104


def normalize_tokens(features: torch.Tensor) -> torch.Tensor:
    """A (C, h, w) backbone map as (h, w, C) features of zero mean and unit length."""
    tokens = features.permute(1, 2, 0).float()
    return functional.normalize(tokens - tokens.mean(dim=2, keepdim=True), dim=2)


class FrameFeatures(NamedTuple):
    """(h, w, C) normalized tokens, and the identity view's probabilities on a small square grid."""

    tokens: torch.Tensor
    probability: np.ndarray

    @classmethod
    def from_prediction(cls, features: torch.Tensor, probability: np.ndarray) -> FrameFeatures:
        """``features`` is one (C, h, w) backbone map."""
        tokens = normalize_tokens(features)
        resized = cv2.resize(probability, (_MAP_SIZE, _MAP_SIZE), interpolation=cv2.INTER_AREA)
        return cls(tokens.to(get_compute_dtype(tokens.device)), resized)

    def pool_to_tokens(self, values: np.ndarray) -> np.ndarray:
        """The mean of a map over each token, flattened."""
        height, width = self.tokens.shape[:2]
        return cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA).ravel()


class ConsensusMaps(NamedTuple):
    """Coarse maps in 0..1 over one frame.

    ``foreground_confidence`` is high where the objects of other frames match, and weights foreground labels.
    """

    lower_bound: np.ndarray
    upper_bound: np.ndarray
    foreground_confidence: np.ndarray

    def clip_probability(self, probability: np.ndarray) -> np.ndarray:
        size = probability.shape[::-1]
        lower, upper = cv2.resize(self.lower_bound, size), cv2.resize(self.upper_bound, size)
        return np.minimum(np.maximum(probability, lower), upper)


@ADAPTATION.register_module()
@dataclass
class ShotConsensus:
    """Each token of a frame is matched to its nearest token in every reference frame, and the matches vote.

    Attributes:
        reference_count: The number of reference frames, sampled uniformly.
        background_threshold: A token is background if under this fraction of its matches touch the object.
        foreground_threshold: In an empty frame, a token is foreground if more than this fraction of its
            matches are.
        confidence_threshold: Foreground has no confidence if less than this fraction of the references'
            objects match nearby.
        min_support: A component is removed if the references' objects match it less than this fraction of how
            much they match the best component.
    """

    reference_count: int = 12
    background_threshold: float = 0.3
    foreground_threshold: float = 0.7
    confidence_threshold: float = 0.3
    min_support: float = 0.4

    def compute_maps(self, frames: Sequence[FrameFeatures]) -> list[ConsensusMaps]:
        # Empty frames do not vote, or they would erase an object that is visible only briefly.
        nonempty = [frame for frame in frames if (frame.probability > 0.5).any()] or frames
        indices = np.linspace(0, len(nonempty) - 1, min(self.reference_count, len(nonempty))).round()
        references = [nonempty[int(index)] for index in indices]
        # An object in few frames may be a false positive, which must not be propagated.
        may_add = 2 * len(nonempty) >= len(frames)
        return list(ordered_map(lambda frame: self._compute_frame_maps(frame, references, may_add), frames))

    def _compute_frame_maps(
        self, frame: FrameFeatures, references: Sequence[FrameFeatures], may_add_foreground: bool
    ) -> ConsensusMaps:
        grid = frame.tokens.shape[:2]
        votes, match_counts = [], []
        for reference in references:
            similarity = (frame.tokens.flatten(0, 1) @ reference.tokens.flatten(0, 1).T).float().cpu().numpy()
            coverage = reference.pool_to_tokens(reference.probability)
            votes.append(coverage[similarity.argmax(axis=1)].reshape(grid))
            object_tokens = np.flatnonzero(coverage > 0.1)
            matches = similarity[:, object_tokens].argmax(axis=0)
            match_counts.append(np.bincount(matches, coverage[object_tokens], coverage.size))
        # Thin structures cover little of a token, and often match an adjacent token.
        object_ratio = _dilate_map(np.mean(np.array(votes) > 0.1, axis=0), 1)
        upper_bound = _apply_soft_threshold(object_ratio, self.background_threshold)
        upper_bound = cv2.resize(upper_bound, frame.probability.shape[::-1])
        mask = frame.probability > 0.5
        # A new object that is alone in its frame gets low confidence, but is not erased.
        if mask.any() and upper_bound[mask].mean() < 0.25:
            upper_bound[:] = 1
        upper_bound[self._find_unsupported_components(frame, np.array(match_counts))] = 0
        lower_bound = np.zeros(grid, np.float32)
        # In a nonempty frame, the votes would add distractors of similar appearance, such as parked cars.
        if may_add_foreground and not mask.any():
            # The votes are coarse, so they add only foreground more than one token from the prediction.
            is_missed = _dilate_map(frame.pool_to_tokens(frame.probability).reshape(grid), 1) <= 0.1
            lower_bound = _apply_soft_threshold(np.mean(votes, axis=0), self.foreground_threshold) * is_missed
        match_ratio = np.mean([_dilate_map(counts.reshape(grid), 2) > 0 for counts in match_counts], axis=0)
        confidence = _apply_soft_threshold(match_ratio, self.confidence_threshold)
        return ConsensusMaps(lower_bound, upper_bound, confidence)

    def _find_unsupported_components(self, frame: FrameFeatures, match_counts: np.ndarray) -> np.ndarray:
        """``match_counts`` is (references, tokens): how much of each reference's object matches a token."""
        count, components = cv2.connectedComponents((frame.probability > 0.3).astype(np.uint8))
        support = np.zeros(count)
        for component in range(1, count):
            coverage = frame.pool_to_tokens((components == component).astype(np.float32))
            # Relative to the smaller area, so that an object may grow, shrink or be one of several.
            max_matches = np.minimum(match_counts.sum(axis=1), coverage.sum()).clip(min=0.5)
            support[component] = np.mean(np.minimum(match_counts @ (coverage > 0.1) / max_matches, 1))
        removed = (components > 0) & (support < self.min_support * support.max())[components]
        return (_dilate_map(removed, 3) > 0) & (removed | (components == 0))


def _dilate_map(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(values.astype(np.float32), np.ones((2 * radius + 1,) * 2, np.uint8))


def _apply_soft_threshold(values: np.ndarray, threshold: float) -> np.ndarray:
    """A linear ramp from 0 to 1 within 0.1 of ``threshold``."""
    return np.clip(0.5 + (values - threshold) / 0.2, 0, 1).astype(np.float32)
