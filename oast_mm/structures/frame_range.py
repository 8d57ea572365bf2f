"""The requested range of a video's frames."""

import re
from dataclasses import dataclass
from fractions import Fraction

from oast_mm.errors import ConfigError

# Containers round timestamps, so a frame within this many seconds of a bound is on it.
_TIME_TOLERANCE = Fraction(1, 2000)


@dataclass(frozen=True)
class FrameRange:
    """The frames from ``start`` (inclusive) to ``end`` (exclusive).

    Each bound is a zero-based frame index (``120f``) or a time (``12.5s``, ``1:30``). A bare number is in
    seconds if the source has timestamps, and is a frame index otherwise.
    """

    start: str | None = None
    end: str | None = None

    def __post_init__(self) -> None:
        for bound in (self.start, self.end):
            if bound is not None and not re.fullmatch(r"\d+f|(\d+:){0,2}\d*\.?\d+s?", bound):
                raise ConfigError(f"'{bound}' is not a time such as 12.5 or 1:30, or a frame such as 120f")

    @property
    def requires_timestamps(self) -> bool:
        return any(bound and not bound.removesuffix("f").isdecimal() for bound in (self.start, self.end))

    def has_started(self, index: int, seconds: Fraction | None) -> bool:
        return self.start is None or _is_at_or_after(self.start, index, seconds)

    def has_ended(self, index: int, seconds: Fraction | None) -> bool:
        return self.end is not None and _is_at_or_after(self.end, index, seconds)

    def contains_frame(self, index: int, seconds: Fraction | None) -> bool:
        return self.has_started(index, seconds) and not self.has_ended(index, seconds)


FULL_RANGE = FrameRange()


def _is_at_or_after(bound: str, index: int, seconds: Fraction | None) -> bool:
    if bound.endswith("f") or seconds is None:
        return index >= int(bound.removesuffix("f"))
    fields = reversed(bound.removesuffix("s").split(":"))
    return seconds + _TIME_TOLERANCE >= sum(Fraction(field) * 60**power for power, field in enumerate(fields))
