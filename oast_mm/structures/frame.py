"""An input frame and the prediction for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import overload

import cv2
import numpy as np

type Size = tuple[int, int]  # height, width


@dataclass
class Frame:
    """``image`` is (H, W, 3) uint8 RGB, upright, and may have been downscaled from ``size``.

    ``flow`` and ``motion`` are (h, w, 2K) float32: x and y for each of the flow pipeline's K offsets, as
    fractions of the frame's width and height. ``motion`` is the model's input, from which camera motion may
    have been subtracted. ``change`` is (h, w, 3) uint8, the comparison with a background model, if any.
    """

    index: int
    name: str
    image: np.ndarray
    size: Size
    time: Fraction | None = None
    shot: int = 0
    flow: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0), np.float32))
    motion: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0), np.float32))
    change: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class ObjectMasks(Sequence[np.ndarray]):
    """One (H, W) bool mask per object, computed on access. ``np.asarray`` gives (objects, H, W)."""

    labels: np.ndarray
    object_ids: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.object_ids)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> ObjectMasks: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | ObjectMasks:
        if isinstance(index, slice):
            return ObjectMasks(self.labels, self.object_ids[index])
        return self.labels == self.object_ids[index]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.labels == np.array(self.object_ids)[:, None, None], dtype)


@dataclass
class FrameResult:
    """The prediction for one frame. Arrays of the source frame's ``size`` are computed on first use.

    Attributes:
        coarse_probability: (h, w) float32 probability of the union of all objects, at any resolution.
        text: The text prompt of this result, if there is exactly one.
        coarse_objects: (h, w) uint8, uint16 or int32 object ids, at any resolution. Foreground pixels with
            id 0 take the nearest id. None means one object, with id 1.
        object_scores: Confidence by object id. The default is the mean probability inside the object's mask.
        has_prompt_ids: The ids number several text prompts, as benchmarks expect them in saved masks.
    """

    index: int
    name: str
    size: Size
    coarse_probability: np.ndarray
    text: str | None = None
    coarse_objects: np.ndarray | None = None
    object_scores: Mapping[int, float] | None = None
    has_prompt_ids: bool = False

    @cached_property
    def probability(self) -> np.ndarray:
        """(H, W) float32 in 0..1: the union of all objects."""
        return cv2.resize(self.coarse_probability, self.size[::-1], interpolation=cv2.INTER_LINEAR)

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool: the union of all objects."""
        return self.probability > 0.5

    @cached_property
    def labels(self) -> np.ndarray:
        """(H, W) object ids, 0 outside ``mask``, with the dtype of ``coarse_objects`` (uint8 by default)."""
        if self.coarse_objects is None:
            return self.mask.view(np.uint8)
        id_map = fill_with_nearest_id(self.coarse_objects)
        return self.mask * cv2.resize(id_map, self.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    @cached_property
    def object_ids(self) -> tuple[int, ...]:
        """The ids that occur in ``labels``, in ascending order."""
        return tuple(object_id for object_id in np.unique(self.labels[self.mask]).tolist() if object_id)

    @property
    def masks(self) -> ObjectMasks:
        """The disjoint mask of each of ``object_ids``."""
        return ObjectMasks(self.labels, self.object_ids)

    @cached_property
    def scores(self) -> np.ndarray:
        """(objects,) float32 in 0..1: the confidence of each of ``object_ids``."""
        if self.object_scores is not None:
            return np.array([self.object_scores[object_id] for object_id in self.object_ids], np.float32)
        labels, object_ids = self.labels[self.mask], list(self.object_ids)
        totals = np.bincount(labels, self.probability[self.mask])
        return (totals[object_ids] / np.bincount(labels)[object_ids]).astype(np.float32)

    @property
    def probability_uint8(self) -> np.ndarray:
        """(H, W) uint8: ``probability`` as it is saved."""
        return cv2.convertScaleAbs(self.probability, alpha=255)


def fill_with_nearest_id(id_map: np.ndarray) -> np.ndarray:
    is_background = id_map == 0
    if is_background.all() or not is_background.any():
        return id_map
    _, nearest = cv2.distanceTransformWithLabels(
        is_background.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return id_map[~is_background][nearest - 1]
