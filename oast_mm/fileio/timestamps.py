"""Repairing a video stream's timestamps."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from heapq import heappop, heappush
from itertools import chain, repeat

_MAX_GAP = 10  # seconds; the default of FFmpeg's dts_delta_threshold
_MAX_REORDERED_FRAMES = 32


@dataclass
class DiscontinuityRemover:
    """Joins the segments of a stream whose clock jumps, as it does in concatenated recordings.

    Attributes:
        allows_discontinuities: Whether the format is one like MPEG-TS. In other formats, a forward jump is a
            frame with a long duration.
        offsets: The seconds added to each segment so far.
        max_time: The latest corrected time so far.
    """

    frame_duration: Fraction
    allows_discontinuities: bool
    offsets: list[Fraction] = field(default_factory=lambda: [Fraction(0)])
    max_time: Fraction | None = None

    def correct_time(self, time: Fraction, is_keyframe: bool) -> Fraction:
        """Correct the presentation time of the next packet in decoding order."""
        time += self.offsets[-1]
        if self.max_time is not None and self._is_discontinuity(time - self.max_time, is_keyframe):
            correction = self.max_time + self.frame_duration - time
            self.offsets.append(self.offsets[-1] + correction)
            time += correction
        self.max_time = time if self.max_time is None else max(self.max_time, time)
        return time

    def _is_discontinuity(self, step: Fraction, is_keyframe: bool) -> bool:
        if step >= 0:
            return self.allows_discontinuities and step > _MAX_GAP + self.frame_duration
        if is_keyframe:  # it is presented after every earlier packet
            return self.allows_discontinuities or -step > 2 * self.frame_duration
        return -step > _MAX_GAP + _MAX_REORDERED_FRAMES * self.frame_duration


def assign_times[T](
    items: Iterable[tuple[T, Fraction | None]], frame_duration: Fraction, lookahead: int
) -> Iterator[tuple[T, Fraction]]:
    """Give ``items`` strictly increasing times, and keep their order.

    Timestamps are sorted within ``lookahead`` items. A missing or repeated one follows its predecessor by
    ``frame_duration``, or by less if that is needed to precede the next valid timestamp.
    """
    pending: deque[tuple[T, Fraction | None]] = deque()
    timestamps: list[Fraction] = []
    previous: Fraction | None = None
    for entry in chain(items, repeat(None)):
        if entry is not None:
            pending.append(entry)
            if entry[1] is not None:
                heappush(timestamps, entry[1])
            if len(pending) <= lookahead:
                continue
        if not pending:
            return
        item, timestamp = pending.popleft()
        time = None if timestamp is None else heappop(timestamps)
        if previous is None:
            time = min(timestamps, default=frame_duration) - frame_duration if time is None else time
        elif time is None or time <= previous:
            later = [candidate for candidate in timestamps if candidate > previous]
            step_count = len(timestamps) - len(later) + 2
            time = previous + min(
                [frame_duration, *((candidate - previous) / step_count for candidate in later)]
            )
        previous = time
        yield item, time


def find_constant_rate(
    times: Iterable[Fraction], rates: Iterable[Fraction], precision: Fraction
) -> Fraction | None:
    """Return the first of ``rates`` that explains ``times``, which were rounded to ``precision`` seconds."""
    candidates, first_time = list(rates), None
    for index, time in enumerate(times):
        first_time = time if first_time is None else first_time
        candidates = [
            rate
            for rate in candidates
            if abs(time - first_time - index / rate) <= min(precision, 1 / (4 * rate))
        ]
        if not candidates:
            return None
    return candidates[0]
