"""How a model's motion inputs are computed from a video."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import cv2
import numpy as np

from oast_mm.ops.flow_geometry import remove_camera_motion
from oast_mm.ops.shots import detect_shots
from oast_mm.ops.views import resize_to_max_size
from oast_mm.registry import FLOW_ESTIMATORS, ComponentConfig, build_component
from oast_mm.structures.frame import Frame
from oast_mm.utils.parallel import ordered_map

from .background import MedianBackground

MAX_SIZE = 960
type Neighbors = Mapping[int, Frame]  # the frames of the same shot, by offset; 0 is the frame itself


class FlowPipeline:
    """Flow from each frame to the frames ``offsets`` away from it.

    Where that frame is past the end of the shot, the negated flow to the opposite side is used. A shot of
    one frame has zero flow.

    Args:
        remove_camera: The model sees the flow minus the camera's motion.
        max_size: The long edge that larger frames are resized to, so that 4K costs no more than 540p.
        min_size: The long edge that smaller frames are enlarged to, so that flow resolves small objects.
        background: The arguments of `MedianBackground`, which gives each frame its ``change`` map.
    """

    def __init__(
        self,
        estimator: ComponentConfig,
        offsets: Sequence[int] = (1,),
        remove_camera: bool = False,
        max_size: int = MAX_SIZE,
        min_size: int = 0,
        background: Mapping[str, int] | None = None,
    ) -> None:
        self.estimator_cfg = dict(estimator)
        self.estimator = build_component(FLOW_ESTIMATORS, estimator)
        self.offsets = tuple(offsets)
        self.remove_camera, self.max_size, self.min_size = remove_camera, max_size, min_size
        self.background = None if background is None else MedianBackground(**background)

    def attach_flow(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The frames at working size, with their shot, flow, motion and change."""

        def process_frame(neighborhood: tuple[Frame, Neighbors]) -> Frame:
            return self.add_flow(
                neighborhood[0], self.compute_flow(*neighborhood), self.compute_change(*neighborhood)
            )

        return ordered_map(process_frame, self.iterate_neighborhoods(frames))

    def iterate_neighborhoods(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Neighbors]]:
        """Each frame at working size, with its neighbors."""
        radius = max(*map(abs, self.offsets), self.background.max_offset if self.background else 0)
        buffer: deque[Frame | None] = deque([None] * 2 * radius, maxlen=2 * radius + 1)
        resized = (replace(frame, image=self.resize_image(frame.image)) for frame in frames)
        for newest in chain(detect_shots(resized), [None] * radius):
            buffer.append(newest)
            if frame := buffer[radius]:
                yield (
                    frame,
                    {
                        k - radius: other
                        for k, other in enumerate(buffer)
                        if other and other.shot == frame.shot
                    },
                )

    def select_offsets(self, available_offsets: Collection[int]) -> list[int]:
        """The neighbors that are read, and 0."""
        required = {sign * offset for offset in self.offsets for sign in (1, -1)} & set(available_offsets)
        return sorted(
            {0, *required, *(self.background.select_offsets(available_offsets) if self.background else ())}
        )

    def resize_image(self, image: np.ndarray) -> np.ndarray:
        if (scale := self.min_size / max(image.shape[:2])) > 1:
            return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        return resize_to_max_size(image, self.max_size)

    def compute_flow(self, frame: Frame, neighbors: Neighbors) -> np.ndarray:
        """(h, w, 2K) float16, the precision of the cache, so that cached and fresh flow are equal."""
        steps = [next((k for k in (offset, -offset) if k in neighbors), 0) for offset in self.offsets]
        flows = {step: self.estimator(frame.image, neighbors[step].image) for step in set(steps) - {0}}
        flows[0] = np.zeros_like(next(iter(flows.values()), np.empty((32, 32, 2), np.float32)))
        signed = [
            flows[k] if k == offset else -flows[k] for k, offset in zip(steps, self.offsets, strict=True)
        ]
        return np.concatenate(signed, axis=2).astype(np.float16)

    def compute_change(self, frame: Frame, neighbors: Neighbors) -> np.ndarray | None:
        if self.background is None:
            return None
        return self.background(frame.image, {offset: other.image for offset, other in neighbors.items()})

    def add_flow(self, frame: Frame, flow: np.ndarray, change: np.ndarray | None = None) -> Frame:
        flow = flow.astype(np.float32)
        return replace(frame, flow=flow, motion=self.compute_motion(flow), change=change)

    def compute_motion(self, flow: np.ndarray) -> np.ndarray:
        """The flow as the model sees it."""
        if not self.remove_camera:
            return flow
        pairs = np.split(flow, len(self.offsets), axis=2)
        return np.concatenate([remove_camera_motion(np.ascontiguousarray(pair)) for pair in pairs], axis=2)
