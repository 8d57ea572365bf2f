"""SMPTE timecode arithmetic."""

import re
from fractions import Fraction


def advance_timecode(timecode: str, frame_count: int, rate: Fraction) -> str | None:
    """Return the timecode ``frame_count`` frames later, or None if ``timecode`` is malformed.

    A semicolon or period before the frame number marks drop-frame timecode, which omits the first labels of
    each minute but every tenth.
    """
    match = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", timecode)
    if match is None or not (fps := round(rate)):
        return None
    hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
    dropped = fps // 15 if match[4] != ":" and fps % 30 == 0 else 0
    minutes += 60 * hours
    index = (60 * minutes + seconds) * fps + frames - dropped * (minutes - minutes // 10) + frame_count
    block_count, remainder = divmod(index, 600 * fps - 9 * dropped)
    label = index + dropped * (9 * block_count + max(remainder - dropped, 0) // (60 * fps - dropped))
    seconds, frames = divmod(label, fps)
    separator = ";" if dropped else ":"
    return f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{separator}{frames:02d}"
