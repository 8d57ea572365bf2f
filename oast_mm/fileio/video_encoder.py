"""Writing a video that keeps its source's timing, aspect ratio, timecode and audio."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange

from oast_mm.structures.frame import Frame

from .audio import AudioStream
from .native_image import ColorSpace
from .sources import FrameSource, VideoSource
from .timecode import advance_timecode
from .video_filters import MATRIX_BT709, MATRIX_BT2020

_VARIABLE_RATE_TIME_BASE = Fraction(1, 90_000)
_RGB_FORMATS = {(3, 1): "rgb24", (4, 1): "rgba", (3, 2): "rgb48le", (4, 2): "rgba64le"}  # by channels, bytes


@dataclass(frozen=True)
class Encoding:
    """Encoder settings.

    Attributes:
        requires_even_size: Whether an odd width or height is padded by repeating the last column or row.
    """

    codec: str
    pixel_format: str
    options: Mapping[str, str]
    audio_codec: str
    requires_even_size: bool = False


H264 = Encoding("libx264", "yuv420p", dict(crf="20", preset="veryfast"), "aac", requires_even_size=True)
# A fixed quantizer (4, in units of 118) avoids the encoder's slow rate control.
PRORES_4444 = Encoding(
    "prores_ks", "yuva444p10le", dict(profile="4444", flags="+qscale", global_quality="472"), "pcm_s24le"
)
VP9_ALPHA = Encoding(
    "libvpx-vp9", "yuva420p", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6"}, "libopus"
)


class VideoEncoder:
    """Encodes frames that correspond to those of ``source``. The streams are created at the first frame."""

    def __init__(self, path: Path, source: FrameSource, encoding: Encoding) -> None:
        self._container = av.open(str(path.absolute()), "w")
        self._source, self._encoding = source, encoding
        self._stream: av.VideoStream | None = None
        self._audio: AudioStream | None = None
        self._start_time, self._last_pts = Fraction(0), -1
        self._rate, self._time_base = source.rate, _VARIABLE_RATE_TIME_BASE

    def write_frame(self, image: np.ndarray, color_space: ColorSpace, frame: Frame) -> None:
        """Encode ``image``, (H, W, 3) RGB or (H, W, 4) RGBA of uint8 or uint16, at ``frame``'s time."""
        if self._encoding.requires_even_size:
            image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), mode="edge")
        time = frame.index / self._source.rate if frame.time is None else frame.time
        if self._stream is None:
            self._stream = self._create_streams(image, color_space, time)
        context = self._stream.cctx
        converted = av.VideoFrame.from_ndarray(image, _RGB_FORMATS[image.shape[2], image.itemsize]).reformat(
            format=context.pix_fmt,
            dst_colorspace="BT2020" if context.colorspace == MATRIX_BT2020 else "ITU709",
            dst_color_range="MPEG",
        )
        # ProRes takes the tags in its frame headers from here, not from the codec context.
        converted.color_primaries, converted.color_trc = context.color_primaries, context.color_trc
        self._last_pts = max(self._last_pts + 1, round((time - self._start_time) / self._time_base))
        converted.pts, converted.time_base = self._last_pts, self._time_base
        converted.duration = round(1 / self._rate / self._time_base)
        self._container.mux(self._stream.encode(converted))
        if self._audio:
            self._audio.write_until(time - self._start_time)

    def close(self) -> None:
        with self._container:
            if self._stream is not None:
                self._container.mux(self._stream.encode())
            if self._audio:
                end_time = self._last_pts * self._time_base + 1 / self._rate
                self._audio.finish_stream(end_time if self._source.frame_range.end else None)

    def _create_streams(self, image: np.ndarray, color_space: ColorSpace, time: Fraction) -> av.VideoStream:
        source, encoding, self._start_time = self._source, self._encoding, time
        if source.constant_rate:
            self._rate, self._time_base = source.constant_rate, 1 / source.constant_rate
        stream = self._container.add_stream(encoding.codec, self._rate, dict(encoding.options))
        context = stream.cctx
        context.height, context.width = image.shape[:2]
        context.pix_fmt = encoding.pixel_format
        context.time_base, context.sample_aspect_ratio = self._time_base, source.pixel_aspect
        context.color_primaries, context.color_trc = color_space.primaries, color_space.transfer
        context.colorspace = MATRIX_BT2020 if color_space.primaries == ColorPrimaries.BT2020 else MATRIX_BT709
        context.color_range = ColorRange.MPEG
        if isinstance(source, VideoSource):
            if timecode := advance_timecode(source.timecode or "", round(time * self._rate), self._rate):
                stream.metadata["timecode"] = timecode
            start_time = source.start_time + time
            self._audio = AudioStream.from_file(
                source.path, self._container, encoding.audio_codec, start_time
            )
        return stream
