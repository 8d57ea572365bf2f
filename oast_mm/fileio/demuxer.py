"""Reading a video file's packets, and detecting truncation."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av

from oast_mm.errors import InputError

from .image_decoder import validate_pixel_count
from .timestamps import DiscontinuityRemover

DEFAULT_RATE = Fraction(24)
# Their headers state an exact duration. Other formats only estimate it.
_FORMATS_WITH_DURATION = ("matroska", "avi")
_DURATION_TOLERANCE = 0.1  # seconds, in addition to two frames
_TS_SYNC_BYTE = 0x47
_TS_PACKET_LAYOUTS = ((188, 188), (192, 188), (204, 204))  # packet size; bytes from the sync byte to its end
_TS_SPLICE_PACKET_COUNT = 3


def open_container(path: Path) -> av.container.InputContainer:
    try:
        # A playlist with a video's suffix must not access the network.
        return av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as a video ({error.strerror})") from error


@dataclass(frozen=True)
class VideoPacket:
    """``index`` counts in decoding order, and ``time`` is the presentation time in seconds."""

    index: int
    data: av.Packet
    time: Fraction | None


@dataclass(frozen=True)
class _SuspectPacket:
    """A packet that is flagged as corrupt, or closely follows one."""

    is_keyframe: bool
    follows_gap: bool


class Demuxer:
    """Iterates once over the packets of the best video stream.

    Attributes:
        rates: The candidates for the frame rate, the most reliable first.
        error: Why data is missing from the packets read so far, or None.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.container = path, open_container(path)
        self.stream = self.container.streams.best("video")
        if self.stream is None or self.stream.cctx is None:
            raise InputError(f"{path}: the file holds no video that can be decoded")
        validate_pixel_count(path, self.stream.cctx.width, self.stream.cctx.height)
        self.format_name = self.container.format.name
        flags = av.format.Flags(self.container.format.flags)
        self.has_timestamps = av.format.Flags.no_timestamps not in flags
        # A raw stream's average rate is the demuxer's default, not a measurement.
        rates = [self.stream.average_rate if self.has_timestamps else self.stream.cctx.framerate]
        rates.append(self.stream.guessed_rate)
        self.rates = [Fraction(rate.numerator, rate.denominator) for rate in rates if rate] or [DEFAULT_RATE]
        self.discontinuities = DiscontinuityRemover(1 / self.rates[0], av.format.Flags.ts_discont in flags)
        self.error: str | None = None

    def __iter__(self) -> Iterator[VideoPacket]:
        packet_count, end_time = 0, 0.0
        suspects: list[_SuspectPacket] = []
        try:
            for packet in self.container.demux():
                if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end_time = max(end_time, float((timestamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index != self.stream.index or not packet.size:
                    continue
                previous_time, time = self.discontinuities.max_time, self._get_time(packet)
                if packet.is_corrupt or suspects:
                    step = 0 if time is None or previous_time is None else time - previous_time
                    suspects.append(_SuspectPacket(packet.is_keyframe, step > 1.5 / self.rates[0]))
                if len(suspects) == _TS_SPLICE_PACKET_COUNT:
                    self._report_corruption(suspects)
                    suspects = []
                yield VideoPacket(packet_count, packet, time)
                packet_count += 1
        except av.FFmpegError as error:
            self.error = f"reading failed after {packet_count} frames ({error.strerror})"
        if suspects:
            self._report_corruption(suspects)
        self.error = self._detect_truncation(packet_count, end_time) or self.error

    def close(self) -> None:
        self.container.close()

    def read_timecode(self) -> str | None:
        """Return the timecode of the first frame."""
        owners = (self.stream, self.container, *self.container.streams.data)
        return next(
            filter(
                None, (owner.metadata.get("timecode") or owner.metadata.get("TIMECODE") for owner in owners)
            ),
            None,
        )

    def _get_time(self, packet: av.Packet) -> Fraction | None:
        # AVI stores decoding times only, from which FFmpeg guesses presentation times.
        timestamp = packet.dts if self.format_name == "avi" else packet.pts
        if timestamp is None or not self.has_timestamps:
            return None
        time = Fraction(timestamp * packet.time_base.numerator, packet.time_base.denominator)
        # An edit list's preroll packets overlap the preceding edit, and are not presented.
        return time if packet.is_discard else self.discontinuities.correct_time(time, packet.is_keyframe)

    def _report_corruption(self, suspects: list[_SuspectPacket]) -> None:
        """Concatenating transport streams resets their continuity counter, which FFmpeg flags as corruption.

        Unlike packet loss, such a splice is followed by a keyframe, with no frame missing before it.
        """
        keyframes = [suspect for suspect in suspects if suspect.is_keyframe]
        if (
            self.format_name != "mpegts"
            or not keyframes
            or any(keyframe.follows_gap for keyframe in keyframes)
        ):
            self.error = self.error or "a frame's data is truncated or corrupt"

    def _detect_truncation(self, packet_count: int, end_time: float) -> str | None:
        frame_count, rate = self.stream.frames, self.rates[0]
        if "mp4" in self.format_name and packet_count < min(frame_count, len(self.stream.index_entries)):
            return f"the file ends after {packet_count} of its {frame_count} frames"
        if self.format_name == "mpegts" and not _ends_with_complete_ts_packet(self.path):
            return f"the file ends inside a transport stream packet, after {packet_count} frames"
        duration = (
            frame_count / rate if self.format_name == "avi" else (self.container.duration or 0) / av.time_base
        )
        if (
            self.format_name.startswith(_FORMATS_WITH_DURATION)
            and end_time + 2 / rate + _DURATION_TOLERANCE < duration
        ):
            return f"the file ends after {end_time:.1f} of its {float(duration):.1f} seconds"
        return None


def _ends_with_complete_ts_packet(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 512, 0))
        tail = file.read().rjust(512, b"\0")
    return any(tail[-offset] == tail[-offset - size] == _TS_SYNC_BYTE for size, offset in _TS_PACKET_LAYOUTS)
