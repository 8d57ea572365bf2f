"""Decoding a video file, from its beginning or from a keyframe."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av

from oast_mm.structures.frame_range import FrameRange

from .demuxer import Demuxer, VideoPacket
from .timestamps import assign_times

# Each packet of these codecs, and of intra-only ones, decodes to exactly one frame.
_SEEKABLE_CODECS = ("h264", "hevc", "av1", "vp9", "mpeg1video", "mpeg2video", "mpeg4", "ffv1", "png")
_MAX_MPEG4_PLACEHOLDER_SIZE = 19  # bytes; such a packet may decode to no frame
_PROBE_PACKET_COUNT = 24
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's native decoders ignore WebM's alpha


@dataclass(frozen=True)
class SeekPoint:
    """Where decoding starts, as packet indices.

    Attributes:
        preroll_index: The keyframe from which packets are decoded, to provide reference frames.
        output_index: The keyframe from which decoded frames are used.
        undecodable_indices: The packets at the start of the file that produce no frame.
    """

    preroll_index: int = 0
    output_index: int = 0
    undecodable_indices: frozenset[int] = frozenset()


FILE_START = SeekPoint()


class VideoDecoder:
    """Reads one video file once. ``error`` then says why frames are missing, or is None."""

    def __init__(self, path: Path) -> None:
        self.demuxer = Demuxer(path)
        stream = self.demuxer.stream
        self.context = stream.cctx
        self.codec_name = self.context.codec.canonical_name
        # B-frames are reordered by up to 8 positions at the slowest of x264's and x265's usual presets.
        self._lookahead = 8 if self.context.has_b_frames else 2
        has_alpha = "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE"))
        if has_alpha and self.codec_name in _ALPHA_DECODERS:
            self.context = av.CodecContext.create(_ALPHA_DECODERS[self.codec_name], "r")
        self._decode_error: str | None = None

    @property
    def error(self) -> str | None:
        return self.demuxer.error or self._decode_error

    def close(self) -> None:
        self.demuxer.close()

    def decode_frames(
        self, seek_point: SeekPoint = FILE_START
    ) -> Iterator[tuple[av.VideoFrame | None, Fraction]]:
        """Yield every frame with its time in seconds. A frame before ``seek_point`` is None."""
        return assign_times(self._decode_packets(seek_point), 1 / self.demuxer.rates[0], self._lookahead)

    def scan_packets(
        self, undecodable_indices: frozenset[int] = frozenset()
    ) -> Iterator[tuple[VideoPacket, Fraction]]:
        """Yield the presented packets in decoding order with the sorted frame times, without decoding."""
        packets = (packet for packet in self.demuxer if _is_presented(packet, undecodable_indices))
        entries = ((packet, packet.time) for packet in packets)
        return assign_times(entries, 1 / self.demuxer.rates[0], self._lookahead)

    def probe_undecodable_packets(self) -> frozenset[int] | None:
        """Decode the first packets, and return those that lack their reference frames.

        Returns:
            None if later frames cannot be counted by their packets.
        """
        if self.codec_name not in _SEEKABLE_CODECS and not self.context.codec.intra_only:
            return None
        frames: dict[int, bool] = {}  # whether each is interlaced, by packet index
        indices, count_since_keyframe = [], 0
        for packet in self.demuxer:
            indices += [] if packet.data.is_discard else [packet.index]
            count_since_keyframe += bool(
                indices and (count_since_keyframe or packet.data.is_keyframe or frames)
            )
            frames |= {frame.pts: frame.interlaced_frame for frame in self._decode_packet(packet)}
            if count_since_keyframe == _PROBE_PACKET_COUNT:
                break
        frames |= {frame.pts: frame.interlaced_frame for frame in self._decode_packet(None)}
        may_have_field_packets = self.codec_name == "h264" and any(frames.values())
        if may_have_field_packets or not frames.keys() >= set(indices[-_PROBE_PACKET_COUNT // 2 :]):
            return None
        return frozenset(indices).difference(frames)

    def _decode_packets(
        self, seek_point: SeekPoint
    ) -> Iterator[tuple[av.VideoFrame | None, Fraction | None]]:
        times: dict[int, Fraction | None] = {}

        def attach_times(frames: list[av.VideoFrame]) -> Iterator[tuple[av.VideoFrame, Fraction | None]]:
            for frame in frames:
                if frame.pts is None or frame.pts >= seek_point.output_index:
                    # The demuxer cannot tell packet loss before a keyframe from concatenation.
                    if frame.decode_error_flags and self.demuxer.format_name == "mpegts":
                        self._decode_error = "a frame's data is truncated or corrupt"
                    yield frame, times.pop(frame.pts, None)

        for packet in self.demuxer:
            is_skipped = packet.index < seek_point.output_index
            if not is_skipped:
                times[packet.index] = packet.time
            elif _is_presented(packet, seek_point.undecodable_indices):
                yield None, packet.time
            if packet.index >= seek_point.preroll_index:
                yield from attach_times(self._decode_packet(packet, ignore_errors=is_skipped))
        yield from attach_times(self._decode_packet(None))

    def _decode_packet(self, packet: VideoPacket | None, ignore_errors: bool = False) -> list[av.VideoFrame]:
        """Decode ``packet``, or flush for None. Each frame's ``pts`` is the index of its packet."""
        if packet is not None:
            packet.data.pts = packet.data.dts = packet.index
        try:
            return self.context.decode(packet and packet.data)
        except av.FFmpegError as error:
            if not ignore_errors:
                self._decode_error = f"some frames cannot be decoded ({error.strerror})"
            return []


def find_seek_point(path: Path, frame_range: FrameRange) -> SeekPoint:
    """Find the last keyframes before ``frame_range`` whose frame indices follow from counting packets."""
    if frame_range.start is None:
        return FILE_START
    with closing(VideoDecoder(path)) as decoder:
        undecodable_indices = decoder.probe_undecodable_packets()
    if undecodable_indices is None:
        return FILE_START
    seek_point, first_time, keyframe_index = FILE_START, None, 0
    with closing(VideoDecoder(path)) as decoder:
        for index, (packet, time) in enumerate(decoder.scan_packets(undecodable_indices)):
            first_time = time if first_time is None else first_time
            is_placeholder = decoder.codec_name == "mpeg4" and packet.data.size <= _MAX_MPEG4_PLACEHOLDER_SIZE
            is_spliced = packet.data.is_corrupt or len(decoder.demuxer.discontinuities.offsets) > 1
            if is_placeholder or is_spliced or frame_range.has_started(index, time - first_time):
                break
            if packet.data.is_keyframe:
                # The preceding GOP is decoded too, because an open GOP's first frames refer to it.
                seek_point = SeekPoint(keyframe_index, packet.index, undecodable_indices)
                keyframe_index = packet.index
    return seek_point


def _is_presented(packet: VideoPacket, undecodable_indices: frozenset[int]) -> bool:
    return not packet.data.is_discard and packet.index not in undecodable_indices
