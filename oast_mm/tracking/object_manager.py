"""The objects of one video and their ids."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import combinations

import cv2
import numpy as np

from oast_mm.fileio.masks import VOID

_HISTOGRAM_BINS = (8, 6, 6)
_HISTOGRAM_RANGES = (0, 256, 80, 176, 80, 176)  # Y, Cr, Cb; stronger chroma is clipped into the end bins
_MOMENTUM = 0.8


@dataclass(frozen=True)
class Observation:
    """An object in one frame. ``center`` is (x, y) and ``long_edge`` its box's, in pixels of the id map."""

    center: np.ndarray
    long_edge: float
    area: int
    histogram: np.ndarray

    @classmethod
    def from_mask(cls, mask: np.ndarray, box: tuple[slice, ...], colors: np.ndarray) -> Observation:
        """``mask`` is bool within ``box``; ``colors`` is the whole frame from `quantize_colors`."""
        moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
        center = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (box[1].start, box[0].start)
        histogram = np.bincount(colors[box][mask], minlength=np.prod(_HISTOGRAM_BINS)) / moments["m00"]
        return cls(center, max(mask.shape), int(moments["m00"]), histogram)


def quantize_colors(image: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 RGB to (H, W) histogram bin indices."""
    indices = np.zeros(image.shape[:2], np.int16)
    for index, channel in enumerate(cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))):
        bins, (low, high) = _HISTOGRAM_BINS[index], _HISTOGRAM_RANGES[2 * index : 2 * index + 2]
        # Offset by half a bin, so that neutral chroma does not fall on a bin's edge.
        table = ((np.arange(256) - low) * bins / (high - low) + 0.5 * bool(index)).clip(0, bins - 1)
        indices = indices * bins + cv2.LUT(channel, table.astype(np.uint8))
    return indices


@dataclass
class Track:
    """The running state of one object. ``public_id`` is assigned when its first mask is released."""

    observation: Observation
    frame_index: int
    shot: int
    histogram: np.ndarray
    long_edge: float
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    total_area: int = 0
    public_id: int = 0

    def update(self, observation: Observation, frame_index: int, shot: int) -> None:
        if shot == self.shot and frame_index > self.frame_index:
            step = (observation.center - self.observation.center) / (frame_index - self.frame_index)
            self.velocity = _MOMENTUM * self.velocity + (1 - _MOMENTUM) * step
        # A partly hidden object changes its model less.
        rate = (1 - _MOMENTUM) * min(1, observation.long_edge / self.long_edge) ** 2
        self.histogram = (1 - rate) * self.histogram + rate * observation.histogram
        self.long_edge += rate * (observation.long_edge - self.long_edge)
        self.observation, self.frame_index, self.shot = observation, frame_index, shot
        self.total_area += observation.area


class ObjectManager:
    """Tracks by internal key, and the evidence that two of them are parts of one object."""

    def __init__(self) -> None:
        self.tracks: dict[int, Track] = {}
        # Frames in which two tracks shared a proposal, minus those in which they had one each.
        self.merge_votes: Counter[tuple[int, int]] = Counter()
        self._last_key = self._last_public_id = 0

    def add_track(self, observation: Observation, frame_index: int, shot: int) -> int:
        key = self._last_key = self._last_key + 1
        self.tracks[key] = Track(observation, frame_index, shot, observation.histogram, observation.long_edge)
        return key

    def remove_tracks(self, keys: Collection[int]) -> None:
        self.tracks = {key: track for key, track in self.tracks.items() if key not in keys}
        self.merge_votes = Counter(
            {pair: votes for pair, votes in self.merge_votes.items() if set(pair) <= self.tracks.keys()}
        )

    def record_votes(self, owners: Iterable[Collection[int]]) -> None:
        """``owners`` holds the keys of the tracks on each proposal of one frame."""
        proposal_indices = {key: index for index, keys in enumerate(owners) for key in keys}
        for first, second in combinations(sorted(proposal_indices), 2):
            self.merge_votes[first, second] += (
                1 if proposal_indices[first] == proposal_indices[second] else -1
            )

    def get_votes(self, first: int, second: int) -> int:
        return self.merge_votes[min(first, second), max(first, second)]

    def resolve_merges(self) -> dict[int, int]:
        """Map each unreleased track that is mostly part of another to that one, and remove it."""
        parents: dict[int, int] = {}
        by_rank = sorted(
            self.tracks, key=lambda key: (not self.tracks[key].public_id, -self.tracks[key].total_area)
        )
        for rank, key in enumerate(by_rank):
            parent = max(by_rank[:rank], key=lambda other: self.get_votes(key, other), default=None)
            if parent and not self.tracks[key].public_id and self.get_votes(key, parent) > 0:
                parents[key] = parents.get(parent, parent)
        for key, parent in parents.items():
            if (track := self.tracks[key]).frame_index > self.tracks[parent].frame_index:
                self.tracks[parent].update(track.observation, track.frame_index, track.shot)
        self.remove_tracks(parents)
        return parents

    def get_public_id(self, key: int) -> int:
        """Ids count from 1 in order of appearance, and skip the void label of indexed masks."""
        track = self.tracks[key]
        if not track.public_id:
            self._last_public_id += 2 if self._last_public_id + 1 == VOID else 1
            track.public_id = self._last_public_id
        return track.public_id
