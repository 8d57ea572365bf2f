"""Linking object proposals from frame to frame."""

import warnings
from dataclasses import dataclass, replace

import cv2
import numpy as np

from oast_mm.ops.flow_geometry import warp_backward
from oast_mm.ops.views import resize_to_max_size
from oast_mm.registry import MASK_TRANSFORMS
from oast_mm.structures.frame import Frame, fill_with_nearest_id
from oast_mm.structures.masks import FrameMasks, MaskBatch
from oast_mm.structures.window import FrameWindow

from .object_manager import ObjectManager, Observation, quantize_colors
from .proposals import compute_distances, find_boxes, propose_objects

_MAX_MERGE_VOTES = 2  # beyond this, a fragment is absorbed at once instead of at the end of the window
_MIN_OVERLAP_RATIO = 0.25  # of the smaller of a propagated mask and a proposal
_SPATIAL_WEIGHT = 0.1  # the embedding distance that one pixel outside a propagated mask is worth


@MASK_TRANSFORMS.register_module()
@dataclass
class IdentityTracker:
    """Gives each frame's masks an ``id_map``. The union of the masks does not change.

    Ids are propagated along the flow onto the proposals of the next frame. A proposal that receives several
    ids is divided between them, so objects keep their ids while they touch. One that receives none is matched
    to the missing objects by position and color, or else is a new object. At the end of a window, new tracks
    that mostly shared a proposal with another are merged into it.

    Attributes:
        max_objects: The limit per frame. The smallest further objects take their nearest neighbor's id.
        max_missing_objects: The number of most recently seen objects that can be re-identified.
        min_similarity: The Bhattacharyya coefficient of color histograms that re-identification needs.
        max_gap_ratio: See `propose_objects`.
        min_area_ratio: See `propose_objects`.
        max_size: The long edge of the id map.
    """

    max_objects: int = 200
    max_missing_objects: int = 200
    min_similarity: float = 0.75
    max_gap_ratio: float = 0.25
    min_area_ratio: float = 0.04
    max_size: int = 480

    def __post_init__(self) -> None:
        self.manager = ObjectManager()
        self._previous_keys: np.ndarray | None = None
        self._previous_frame: Frame | None = None
        self._has_embeddings = self._has_warned = False

    def __call__(self, masks: MaskBatch, window: FrameWindow) -> MaskBatch:
        key_maps = [self._track_frame(frame_masks) for frame_masks in masks]
        parents = self.manager.resolve_merges()
        results = []
        for frame_masks, keys in zip(masks, key_maps, strict=True):
            track_keys = {key: parents.get(key, key) for key in np.unique(keys[keys > 0]).tolist()}
            id_map = _relabel(keys, {key: self.manager.get_public_id(k) for key, k in track_keys.items()})
            dtype = np.uint8 if id_map.max() < 256 else np.int32
            results.append(replace(frame_masks, id_map=id_map.astype(dtype), embeddings=None))
        if masks:
            self._previous_keys = _relabel(key_maps[-1], track_keys)
        tracks = self.manager.tracks
        newest_first = sorted(tracks, key=lambda key: -tracks[key].frame_index)
        self.manager.remove_tracks(set(newest_first[self.max_objects + self.max_missing_objects :]))
        return results

    def _track_frame(self, frame_masks: FrameMasks) -> np.ndarray:
        """(h, w) int32 track keys."""
        frame, embedding = frame_masks.frame, frame_masks.embeddings
        mask = _downsample_mask(frame_masks.foreground > 0.5, self.max_size)
        if embedding is not None:
            embedding, self._has_embeddings = cv2.resize(embedding, mask.shape[::-1]), True
        proposals = self._limit_proposals(
            propose_objects(mask, embedding, self.max_gap_ratio, self.min_area_ratio)
        )
        prior = self._propagate_keys(frame, mask.shape)
        colors = quantize_colors(cv2.resize(frame.image, mask.shape[::-1]))
        owners = _assign_owners(prior, proposals)
        boxes = find_boxes(proposals)
        unowned = {
            index: Observation.from_mask(proposals[box] == index, box, colors)
            for index, box in boxes.items()
            if index not in owners
        }
        is_voting = embedding is not None or not self._has_embeddings
        owners |= self._identify_objects(unowned, {key for keys in owners.values() for key in keys}, frame)
        if is_voting:
            self.manager.record_votes(owners.values())

        keys = np.zeros_like(proposals)
        for index, candidates in owners.items():
            box = boxes[index]
            region = proposals[box] == index
            kept = [
                key
                for rank, key in enumerate(candidates)
                if all(self.manager.get_votes(key, other) <= _MAX_MERGE_VOTES for other in candidates[:rank])
            ]
            keys[box][region] = _divide_region(
                region, kept, prior[box], None if embedding is None else embedding[box]
            )
        for key, box in find_boxes(keys).items():
            observation = Observation.from_mask(keys[box] == key, box, colors)
            self.manager.tracks[key].update(observation, frame.index, frame.shot)
        self._previous_keys, self._previous_frame = keys, frame
        return keys

    def _limit_proposals(self, proposals: np.ndarray) -> np.ndarray:
        if proposals.max() <= self.max_objects:
            return proposals
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"a frame has {proposals.max()} objects, over the max_objects of {self.max_objects}; "
                "the smallest share their neighbors' ids",
                stacklevel=2,
            )
        largest = 1 + np.argsort(-np.bincount(proposals[proposals > 0])[1:])[: self.max_objects]
        return proposals * np.isin(proposals, largest)

    def _propagate_keys(self, frame: Frame, shape: tuple[int, ...]) -> np.ndarray:
        previous = self._previous_frame
        if previous is None or self._previous_keys is None or previous.shot != frame.shot:
            return np.zeros(shape, np.int32)
        # Without flow to the previous frame, the negated forward flow approximates it.
        flow = frame.flow[..., 2:4] if frame.flow.shape[2] >= 4 else -frame.flow[..., :2]
        return warp_backward(self._previous_keys.astype(np.float32), flow, cv2.INTER_NEAREST).astype(np.int32)

    def _identify_objects(
        self, observations: dict[int, Observation], visible_keys: set[int], frame: Frame
    ) -> dict[int, list[int]]:
        """The key of a missing track, or of a new one, for each proposal index in ``observations``."""
        if not observations:
            return {}
        missing = {key: track for key, track in self.manager.tracks.items() if key not in visible_keys}
        centers = np.array([observation.center for observation in observations.values()])
        long_edges = np.array([observation.long_edge for observation in observations.values()])
        histograms = np.sqrt([observation.histogram for observation in observations.values()])
        scores = np.zeros((len(observations), len(missing)))
        for column, track in enumerate(missing.values()):
            elapsed, last_center = frame.index - track.frame_index, track.observation.center
            # An object reappears where it vanished, or where its velocity has taken it.
            expected_centers = np.array([last_center, last_center + track.velocity * elapsed])
            distances = compute_distances(centers, expected_centers).min(axis=1)
            radius = np.maximum(long_edges, track.long_edge) * min(1.5 + 0.1 * elapsed, 3)
            similarity, proximity = histograms @ np.sqrt(track.histogram), 1 - distances / radius
            min_similarity = self.min_similarity - 0.3 * (elapsed <= 2)
            if track.shot != frame.shot:
                proximity, min_similarity = 0.5 + 0.1 * proximity.clip(0), (1 + self.min_similarity) / 2
            size_ratio = np.minimum(long_edges, track.long_edge) / np.maximum(long_edges, track.long_edge)
            score = similarity + 0.5 * proximity + 0.3 * size_ratio + 0.2 / elapsed
            scores[:, column] = np.where((similarity >= min_similarity) & (proximity > 0), score, 0)
        indices, keys, matches = list(observations), list(missing), {}
        while scores.any():  # best pair first
            row, column = divmod(int(scores.argmax()), len(keys))
            matches[indices[row]] = keys[column]
            scores[row] = scores[:, column] = 0
        return {
            index: [matches.get(index) or self.manager.add_track(observation, frame.index, frame.shot)]
            for index, observation in observations.items()
        }


def _downsample_mask(mask: np.ndarray, max_size: int) -> np.ndarray:
    """Any coverage counts, so that no small object is lost."""
    return resize_to_max_size(mask * np.uint8(255), max_size) > 0


def _relabel(keys: np.ndarray, mapping: dict[int, int]) -> np.ndarray:
    """Replace the values of an int32 map; 0 stays 0."""
    table = np.zeros(max(mapping, default=0) + 1, np.int32)
    table[list(mapping)] = list(mapping.values())
    return table[keys]


def _assign_owners(prior: np.ndarray, proposals: np.ndarray) -> dict[int, list[int]]:
    """For each proposal index, the track keys of ``prior`` that overlap it most, largest overlap first."""
    is_shared = (prior > 0) & (proposals > 0)
    stride = int(proposals.max()) + 1
    pairs, overlaps = np.unique(
        prior[is_shared].astype(np.int64) * stride + proposals[is_shared], return_counts=True
    )
    prior_areas = dict(zip(*np.unique(prior[prior > 0], return_counts=True), strict=True))
    proposal_areas = np.bincount(proposals[proposals > 0])
    owners: dict[int, list[int]] = {}
    for position in np.argsort(-overlaps):
        key, index = divmod(int(pairs[position]), stride)
        if key in prior_areas and overlaps[position] >= _MIN_OVERLAP_RATIO * min(
            prior_areas[key], proposal_areas[index]
        ):
            owners.setdefault(index, []).append(key)
            del prior_areas[key]
    return owners


def _divide_region(
    region: np.ndarray, keys: list[int], prior: np.ndarray, embedding: np.ndarray | None
) -> np.ndarray:
    """The key of each pixel of a bool ``region``, by distance to each key's propagated mask and embedding."""
    if len(keys) == 1:
        return np.array(keys[0])
    if embedding is None:
        return fill_with_nearest_id(prior * (region & np.isin(prior, keys)))[region]
    costs = []
    for key in keys:
        seed = region & (prior == key)
        distances = cv2.distanceTransform((~seed).view(np.uint8), cv2.DIST_L2, 3)[region]
        costs.append(
            _SPATIAL_WEIGHT * distances
            + np.linalg.norm(embedding[region] - embedding[seed].mean(axis=0), axis=1)
        )
    return np.array(keys)[np.argmin(costs, axis=0)]
