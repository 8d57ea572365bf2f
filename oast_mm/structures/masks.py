"""Masks as they pass between stages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .frame import Frame, FrameResult
from .window import FrameWindow


@dataclass(eq=False)
class FrameMasks:
    """The masks of one frame, at the size of ``frame.image``.

    Attributes:
        probabilities: (objects, H, W) float32 in 0..1. One merged mask is the case of one object.
        object_ids: The id of each row of ``probabilities``.
        id_map: (h, w) object ids at any resolution, which divide the union of ``probabilities`` into objects
            and take precedence over ``object_ids``. Its size does not depend on the number of objects.
        scores: Confidence by object id.
        embeddings: (h, w, C) float32 instance embeddings of the identity view, on keyframes, if the decoder
            outputs them.
    """

    frame: Frame
    probabilities: np.ndarray
    object_ids: tuple[int, ...] = (1,)
    id_map: np.ndarray | None = None
    scores: Mapping[int, float] | None = None
    embeddings: np.ndarray | None = None

    @property
    def foreground(self) -> np.ndarray:
        """(H, W) float32: the probability of the union of all objects."""
        return self.probabilities[0] if len(self.probabilities) == 1 else self.probabilities.max(axis=0)

    def to_result(self, text: str | None = None) -> FrameResult:
        id_map, frame = self.id_map, self.frame
        has_prompt_ids = self.object_ids != (1,)
        if id_map is None and has_prompt_ids:
            object_ids = np.array(self.object_ids, np.uint8 if max(self.object_ids) < 256 else np.int32)
            id_map = object_ids[self.probabilities.argmax(axis=0)]
        return FrameResult(
            frame.index, frame.name, frame.size, self.foreground, text, id_map, self.scores, has_prompt_ids
        )


type MaskBatch = list[FrameMasks]  # in frame order


class MaskTransform(Protocol):
    """A postprocessor or tracker. Each video gets a deep copy, so it may keep state between windows.

    It may withhold the last masks of a batch until its next call, except where ``window.ends_shot``.
    """

    def __call__(self, masks: MaskBatch, window: FrameWindow) -> MaskBatch: ...
