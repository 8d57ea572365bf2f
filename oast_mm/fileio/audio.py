"""Transcoding a video's audio into an output file."""

from collections.abc import Iterator
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from .demuxer import Demuxer, open_container
from .video_filters import FilterSpec, pull_frames

_SAMPLE_RATE = 48_000  # the only rate that AAC, Opus and video editors all accept
_BIT_RATE_PER_CHANNEL = 96_000
_COMPRESSED_LAYOUTS = {1: "mono", 6: "5.1"}
_MAX_SURROUND_CHANNELS = 8
_PREROLL = 1  # seconds decoded before the start, for codecs whose frames overlap


class AudioStream:
    """Transcodes ``input_stream`` from the container time ``start_time`` on. Gaps become silence.

    PCM keeps every channel. Other codecs get mono, stereo or 5.1.

    Args:
        time_offsets: The corrections that were applied to the segments of the video stream.
    """

    def __init__(
        self,
        input_stream: av.AudioStream,
        output: av.container.OutputContainer,
        codec: str,
        start_time: Fraction,
        time_offsets: list[Fraction],
    ) -> None:
        self._input_stream, self._output = input_stream, output
        self._start_time, self._time_offsets = start_time, time_offsets
        self._keeps_channels = codec.startswith("pcm")
        self._layout = _select_layout(input_stream.cctx.layout, self._keeps_channels)
        self._stream = output.add_stream(codec, _SAMPLE_RATE, layout=self._layout)
        self._stream.cctx.bit_rate = _BIT_RATE_PER_CHANNEL * self._stream.cctx.channels
        self._frames, self._sample_count = self._resample_frames(), 0

    @classmethod
    def from_file(
        cls, path: Path, output: av.container.OutputContainer, codec: str, start_time: Fraction
    ) -> Self | None:
        """Transcode the first audio stream of ``path`` that has a decoder, if there is one."""
        container = open_container(path)
        for stream in container.streams.audio:
            if stream.cctx is not None and stream.cctx.channels:
                return cls(stream, output, codec, start_time, _scan_time_offsets(path))
        container.close()
        return None

    def write_until(self, time: Fraction | None) -> None:
        """Write up to ``time`` seconds after ``start_time``, or to the end for None."""
        while (time is None or self._sample_count < time * _SAMPLE_RATE) and (
            frame := next(self._frames, None)
        ):
            frame.pts, frame.time_base = self._sample_count, Fraction(1, _SAMPLE_RATE)
            self._sample_count += frame.samples
            self._output.mux(self._stream.encode(frame))

    def finish_stream(self, end_time: Fraction | None) -> None:
        with self._input_stream.container:
            self.write_until(end_time)
            self._output.mux(self._stream.encode())

    def _resample_frames(self) -> Iterator[av.AudioFrame]:
        graph = None
        for frame in self._decode_frames():
            graph = graph or self._build_graph(frame)
            yield from pull_frames(graph, frame)
        if graph is not None:
            yield from pull_frames(graph, None)

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        """Corrupt audio must not fail the video, so an undecodable packet only leaves a gap."""
        first_format = None
        with suppress(av.FFmpegError):
            for packet in self._read_packets():
                with suppress(av.FFmpegError):
                    for frame in packet.decode():
                        frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
                        first_format = first_format or frame_format
                        # Broadcasts switch between stereo and surround, but a graph's input format is fixed.
                        if frame_format == first_format:
                            yield frame
                        else:
                            yield from av.AudioResampler(*first_format).resample(frame)

    def _read_packets(self) -> Iterator[av.Packet]:
        """Yield packets timed from ``start_time``, with the video's discontinuities removed."""
        previous_time = None
        for packet in self._input_stream.container.demux(self._input_stream):
            if packet.pts is not None:
                time_base = Fraction(packet.time_base.numerator, packet.time_base.denominator)
                times = [packet.pts * time_base + offset for offset in self._time_offsets]
                time = times[0] if previous_time is None else _find_closest(times, previous_time)
                previous_time, duration = time, (packet.duration or 0) * time_base
                if time + duration < self._start_time - _PREROLL:
                    continue
                packet.pts = packet.dts = round((time - self._start_time) / time_base)
            yield packet

    def _build_graph(self, template: av.AudioFrame) -> av.filter.Graph:
        filters: list[FilterSpec] = [("aresample", f"{_SAMPLE_RATE}:async=1:first_pts=0")]
        channel_count = template.layout.nb_channels
        if not self._keeps_channels and channel_count > 1 and not _is_speaker_layout(template.layout):
            # Without speaker positions FFmpeg has no downmix matrix, so channels alternate between the sides.
            left, right = (
                "+".join(f"c{index}" for index in range(side, channel_count, 2)) for side in (0, 1)
            )
            filters.append(("pan", f"stereo|c0<{left}|c1<{right}"))
        filters += [("aformat", f"channel_layouts={self._layout}"), ("asetnsamples", "480:p=0")]
        graph = av.filter.Graph()
        source = graph.add_abuffer(
            sample_rate=template.sample_rate,
            format=template.format,
            layout=template.layout,
            time_base=template.time_base,
        )
        graph.link_nodes(
            source, *(graph.add(*spec) for spec in filters), graph.add("abuffersink")
        ).configure()
        return graph


def _is_speaker_layout(layout: av.AudioLayout) -> bool:
    names = {channel.name for channel in layout.channels}
    return (
        layout.nb_channels <= _MAX_SURROUND_CHANNELS
        and {"FL", "FR"} <= names
        and "channels" not in layout.name
    )


def _select_layout(layout: av.AudioLayout, keeps_channels: bool) -> str:
    if keeps_channels and layout.nb_channels > 2:
        return layout.name
    if layout.nb_channels == 1 or _is_speaker_layout(layout):
        return _COMPRESSED_LAYOUTS.get(layout.nb_channels, "stereo")
    return "stereo"


def _find_closest(times: list[Fraction], target: Fraction) -> Fraction:
    return min(times, key=lambda time: abs(time - target))


def _scan_time_offsets(path: Path) -> list[Fraction]:
    with closing(Demuxer(path)) as demuxer:
        if demuxer.discontinuities.allows_discontinuities:
            for _ in demuxer:
                pass
        return demuxer.discontinuities.offsets
