"""Selecting the frames that the network runs on, and interpolating masks between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice

import cv2
import numpy as np

from oast_mm.errors import ConfigError
from oast_mm.ops.propagation import Direction, PropagatedMask
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.ops.sampling import sample_uniformly
from oast_mm.structures.frame import Frame
from oast_mm.structures.masks import FrameMasks, MaskBatch
from oast_mm.structures.window import FrameWindow

_MIN_KEYFRAME_COUNT = 8  # a window with fewer gets no extra training frames, to keep its latency low
_NEW_OBJECT_AREA_RATIO = 0.001  # an area of this size that matches neither keyframe may be a new object


@dataclass(frozen=True, eq=False)
class Interval:
    """The ``frames`` (at least one) between two predicted frames."""

    left: FrameMasks
    frames: Sequence[Frame]
    right: FrameMasks

    def split_at(self, middle: FrameMasks) -> list[Interval]:
        """The nonempty intervals on both sides of the predicted middle frame."""
        index = len(self.frames) // 2
        halves = (self.left, self.frames[:index], middle), (middle, self.frames[index + 1 :], self.right)
        return [Interval(*half) for half in halves if half[1]]


@dataclass(frozen=True, eq=False)
class PredictionRequest:
    """The middle frame of an interval, which needs the network.

    Attributes:
        propagated_mask: (H, W) probabilities warped from the interval's ends. It selects the crop when the
            identity view's prediction is empty.
        is_reliable: ``propagated_mask`` replaces the identity view's prediction.
    """

    frame: Frame
    propagated_mask: np.ndarray
    is_reliable: bool


@dataclass(frozen=True)
class KeyframeScheduler:
    """The masks at both ends of an interval are propagated to its middle frame, and their IoU there decides
    whether the network runs on that frame. If it does, both halves are treated in the same way.

    Attributes:
        gap: Every ``gap``th frame is a keyframe, as are the first and last frames of a shot.
        skip_iou_threshold: From this IoU, the propagated masks are the result for the entire interval.
        prior_iou_threshold: From this IoU, they replace the identity view, so only the other views run.
        max_propagation_distance: No result is propagated over more frames than this.
        learn_from: If a window has fewer keyframes, self-tuning adds middle frames up to this count.
    """

    gap: int = 1
    skip_iou_threshold: float = 0.8
    prior_iou_threshold: float = 0.5
    max_propagation_distance: int = 2
    learn_from: int = 0

    def __post_init__(self) -> None:
        if self.gap < 1:
            raise ConfigError(f"inference.key_frames.gap is {self.gap}, but must be at least 1")

    def split_windows(self, frames: Iterable[Frame], keyframe_count: int | None) -> Iterator[FrameWindow]:
        """Windows of at most ``keyframe_count`` keyframes, or entire shots. It reads one frame ahead."""
        for _, shot in groupby(frames, key=lambda frame: frame.shot):
            yield from self._split_shot(shot, keyframe_count)

    def interpolate_masks(self, interval: Interval) -> MaskBatch | PredictionRequest:
        """The masks of all the interval's frames, or a request to predict its middle frame."""
        left, frames, right = interval.left, interval.frames, interval.right
        middle = len(frames) // 2
        forward = _propagate_mask(_start_propagation(left), frames[: middle + 1], 1)
        backward = _propagate_mask(_start_propagation(right), frames[middle:][::-1], -1)
        middle_mask, iou = _blend_masks(forward[-1], backward[-1], (middle + 1) / (len(frames) + 1))
        if iou < self.skip_iou_threshold or len(frames) > 2 * self.max_propagation_distance:
            return PredictionRequest(frames[middle], middle_mask, iou >= self.prior_iou_threshold)
        forward += _propagate_mask(forward[-1], frames[middle + 1 :], 1)
        backward += _propagate_mask(backward[-1], frames[:middle][::-1], -1)
        masks = [
            middle_mask if index == middle else _blend_masks(*pair, (index + 1) / (len(frames) + 1))[0]
            for index, pair in enumerate(zip(forward, reversed(backward), strict=True))
        ]
        return [FrameMasks(frame, mask[None]) for frame, mask in zip(frames, masks, strict=True)]

    def _split_shot(self, shot: Iterator[Frame], keyframe_count: int | None) -> Iterator[FrameWindow]:
        lookahead, starts_shot = [next(shot)], True
        while lookahead:
            first_keyframe = 0 if starts_shot else self.gap - 1
            last_keyframe = keyframe_count and first_keyframe + (keyframe_count - 1) * self.gap
            frames = [*lookahead, *islice(shot, last_keyframe)]
            lookahead = list(islice(shot, 1))
            yield self._create_window(frames, first_keyframe, starts_shot, not lookahead)
            starts_shot = False

    def _create_window(
        self, frames: list[Frame], first_keyframe: int, starts_shot: bool, ends_shot: bool
    ) -> FrameWindow:
        keyframes = frozenset(frame.index for frame in [*frames[first_keyframe :: self.gap], frames[-1]])
        runs = FrameWindow(frames, keyframes).split_at_keyframes()
        middles = [run[(len(run) - 1) // 2].index for run in runs if len(run) > 1]
        # With few training frames, a student overfits to the errors in their labels.
        needs_extra = middles and _MIN_KEYFRAME_COUNT <= len(keyframes) < self.learn_from
        extra = sample_uniformly(middles, self.learn_from - len(keyframes)) if needs_extra else []
        return FrameWindow(frames, keyframes, starts_shot, ends_shot, frozenset(extra))


def _start_propagation(masks: FrameMasks) -> PropagatedMask:
    return PropagatedMask.from_probability(masks.frame, masks.foreground)


def _propagate_mask(
    start: PropagatedMask, frames: Sequence[Frame], direction: Direction
) -> list[PropagatedMask]:
    return list(accumulate(frames, lambda mask, frame: mask.propagate_to(frame, direction), initial=start))[
        1:
    ]


def _blend_masks(
    forward: PropagatedMask, backward: PropagatedMask, progress: float
) -> tuple[np.ndarray, float]:
    """The confidence-weighted mean of two masks, and their IoU. ``progress`` is 0..1 along the interval."""
    first, first_confidence = forward.compute_probability_and_confidence()
    second, second_confidence = backward.compute_probability_and_confidence()
    blended = cv2.blendLinear(
        first, second, 1e3 * (1 - progress) * first_confidence + 0.1, 1e3 * progress * second_confidence + 0.1
    )
    masks = first > 0.5, second > 0.5
    if not (masks[0].any() or masks[1].any()):  # at a low frame rate, an object may appear in a single frame
        unmatched_ratio = np.mean(np.maximum(first_confidence, second_confidence) < 0.1)
        return blended, float(unmatched_ratio < _NEW_OBJECT_AREA_RATIO)
    return blended, compute_mask_iou(*masks)
