"""The unit of work of every stage after optical flow."""

from dataclasses import dataclass
from itertools import batched, chain

from .frame import Frame


@dataclass(frozen=True, eq=False)
class FrameWindow:
    """Consecutive frames of one shot.

    Attributes:
        keyframe_indices: ``Frame.index`` of the frames that the network always runs on. The last frame of a
            window is one, and so is the first frame of a shot.
        starts_shot: No earlier window belongs to this shot.
        ends_shot: No later window belongs to this shot.
        extra_training_indices: ``Frame.index`` of the frames that self-tuning uses besides the keyframes.
    """

    frames: list[Frame]
    keyframe_indices: frozenset[int] = frozenset()
    starts_shot: bool = True
    ends_shot: bool = True
    extra_training_indices: frozenset[int] = frozenset()

    @property
    def keyframes(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.index in self.keyframe_indices]

    @property
    def training_frames(self) -> list[Frame]:
        indices = self.keyframe_indices | self.extra_training_indices
        return [frame for frame in self.frames if frame.index in indices]

    def split_into_chunks(self, keyframe_count: int | None) -> list[FrameWindow]:
        """Consecutive windows of at most ``keyframe_count`` keyframes; None gives one."""
        runs = self.split_at_keyframes()
        chunks = list(batched(runs, keyframe_count or len(runs), strict=False))
        return [
            FrameWindow(
                list(chain(*chunk)),
                frozenset(run[-1].index for run in chunk),
                self.starts_shot and chunk is chunks[0],
                self.ends_shot and chunk is chunks[-1],
            )
            for chunk in chunks
        ]

    def split_at_keyframes(self) -> list[list[Frame]]:
        """The frames in runs that each end with a keyframe."""
        runs: list[list[Frame]] = [[]]
        for frame in self.frames:
            runs[-1].append(frame)
            if frame.index in self.keyframe_indices:
                runs.append([])
        return runs[:-1]
