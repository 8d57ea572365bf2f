"""Converting decoded video frames to upright, progressive RGB with FFmpeg's filters."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

from .icc import build_srgb_transform
from .native_image import ColorSpace, NativeImage, ValueRange, composite_over_black, split_alpha
from .orientation import Orientation

# ITU-T H.273 matrix coefficients. PyAV's Colorspace enumeration uses swscale's numbers instead.
MATRIX_BT709, MATRIX_BT601, MATRIX_YCGCO, MATRIX_BT2020 = 1, 6, 8, 9
_MATRIX_UNSPECIFIED = 2
_SUPPORTED_MATRICES = (MATRIX_BT709, 4, 5, MATRIX_BT601, 7, MATRIX_YCGCO, MATRIX_BT2020)
# swscale lacks constant luminance, SMPTE 2085, ICtCp, IPT-C2 and YCgCo-R, so the closest matrix is used.
_MATRIX_APPROXIMATIONS = dict.fromkeys((10, 11, 14, 15), MATRIX_BT2020) | dict.fromkeys(
    (16, 17), MATRIX_YCGCO
)
_UNSPECIFIED_CODES = (0, 2, 3)  # for primaries and transfer characteristics

type FilterSpec = tuple[str, str]  # name, arguments


def pull_frames(graph: av.filter.Graph, frame: av.frame.Frame | None) -> Iterator[av.frame.Frame]:
    """Push ``frame``, or None to flush, and yield the frames that ``graph`` then has ready."""
    graph.push(frame)
    with suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield graph.pull()


@dataclass(frozen=True)
class _FrameFormat:
    """The properties for which a filter graph is configured."""

    width: int
    height: int
    pixel_format: str
    matrix: int
    color_range: int
    primaries: int
    transfer: int


def _get_frame_format(frame: av.VideoFrame) -> _FrameFormat:
    tags = frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc
    return _FrameFormat(frame.width, frame.height, frame.format.name, *tags)


def _build_graph(template: av.VideoFrame, filters: Sequence[FilterSpec]) -> av.filter.Graph:
    graph = av.filter.Graph()
    source = graph.add(
        "buffer",
        video_size=f"{template.width}x{template.height}",
        pix_fmt=template.format.name,
        time_base="1",
        colorspace=str(template.colorspace),
        range=str(template.color_range),
    )
    graph.link_nodes(source, *(graph.add(*spec) for spec in filters), graph.add("buffersink")).configure()
    return graph


def _resolve_matrix(frame: av.VideoFrame) -> int:
    """Return a matrix that FFmpeg supports. An untagged frame gets the one that players assume."""
    if frame.format.is_rgb or frame.colorspace in _SUPPORTED_MATRICES:
        return frame.colorspace
    if frame.colorspace in _MATRIX_APPROXIMATIONS:
        return _MATRIX_APPROXIMATIONS[frame.colorspace]
    if frame.color_primaries == ColorPrimaries.BT2020:
        return MATRIX_BT2020
    return MATRIX_BT709 if frame.width >= 1280 or frame.height > 576 else MATRIX_BT601


def prepare_frames[T](items: Iterable[tuple[av.VideoFrame, T]]) -> Iterator[tuple[av.VideoFrame, T]]:
    """Resolve each frame's color matrix, and deinterlace the frames that are flagged as interlaced.

    Each frame gives one frame, and keeps the value that accompanies it.
    """

    def resolve_format(item: tuple[av.VideoFrame, T]) -> _FrameFormat:
        item[0].colorspace = _resolve_matrix(item[0])
        return _get_frame_format(item[0])

    for _, group in groupby(items, resolve_format):
        graph = None
        pending: deque[T] = deque()
        for frame, value in group:
            if graph is None and not frame.interlaced_frame:
                yield frame, value
                continue
            graph = graph or _build_graph(frame, [("bwdif", "mode=send_frame:deint=interlaced")])
            pending.append(value)
            yield from ((output, pending.popleft()) for output in pull_frames(graph, frame))
        if graph is not None:
            yield from ((output, pending.popleft()) for output in pull_frames(graph, None))


class FrameConverter:
    """Converts frames from ``prepare_frames`` that have the format of ``template`` to upright RGB arrays.

    Args:
        value_range: The black and white levels of 16-bit gray frames.
    """

    def __init__(self, template: av.VideoFrame, value_range: ValueRange) -> None:
        self._format, self._value_range = _get_frame_format(template), value_range
        matrix, profile = (template.side_data.get(name) for name in ("DISPLAYMATRIX", "ICC_PROFILE"))
        self.orientation = Orientation() if matrix is None else Orientation.from_display_matrix(bytes(matrix))
        self.color_space = _resolve_color_space(template, None if profile is None else bytes(profile))
        components = template.format.components
        self.has_alpha = template.format.has_palette or any(component.is_alpha for component in components)
        self._is_high_depth = any(component.bits > 8 for component in components)
        self._graphs: dict[tuple[FilterSpec, ...], av.filter.Graph] = {}

    def supports_frame(self, frame: av.VideoFrame) -> bool:
        return _get_frame_format(frame) == self._format

    def render_image(self, frame: av.VideoFrame) -> np.ndarray:
        """Return (H, W, 3) uint8 RGB as a player shows it on an sRGB display."""
        if self.color_space.icc_profile or self._value_range != ValueRange():
            return self.extract_native_image(frame).render_image()
        pixel_format = "rgba" if self.has_alpha else "rgb24"
        filters: list[FilterSpec] = []
        if not self.color_space.is_standard:
            # An SDR curve stays as it is, so it is labeled as the output's.
            keeps_curve = not self.color_space.is_hdr and self.color_space.transfer != ColorTrc.LINEAR
            transfer = ColorTrc.IEC61966_2_1 if keeps_curve else self.color_space.transfer
            intent = "perceptual" if self.color_space.is_hdr else "relative_colorimetric"
            filters = [
                ("format", "rgba64le"),  # swscale's color mapping is inaccurate from YUV input
                ("setparams", f"color_primaries={self.color_space.primaries:d}:color_trc={transfer:d}"),
                ("scale", f"out_primaries=bt709:out_transfer=iec61966-2-1:intent={intent}"),
                ("format", pixel_format),
            ]
        return composite_over_black(*split_alpha(self._convert_frame(frame, pixel_format, filters)))

    def extract_native_image(self, frame: av.VideoFrame) -> NativeImage:
        """Return RGB in the source's color space, as uint16 if the source has more than 8 bits."""
        if is_gray16(frame.format.name):
            pixel_format = "gray16le"
        elif self._is_high_depth:
            pixel_format = "rgba64le" if self.has_alpha else "rgb48le"
        else:
            pixel_format = "rgba" if self.has_alpha else "rgb24"
        pixels, alpha = split_alpha(self._convert_frame(frame, pixel_format))
        return NativeImage(pixels, alpha, self.color_space, self._value_range)

    def _convert_frame(
        self, frame: av.VideoFrame, pixel_format: str, filters: Sequence[FilterSpec] = ()
    ) -> np.ndarray:
        if self._format.matrix == MATRIX_YCGCO and not frame.format.is_rgb:
            frame = _convert_ycgco(frame)
        if key := tuple(filters):
            if key not in self._graphs:  # tone mapping computes a lookup table once per graph
                self._graphs[key] = _build_graph(frame, key)
            [frame] = pull_frames(self._graphs[key], frame)
        return self.orientation.transform_array(frame.to_ndarray(format=pixel_format))


def is_plain_frame(frame: av.VideoFrame) -> bool:
    """Whether a decoded ``frame`` is displayed as FFmpeg's default RGB conversion of it, at most rotated."""
    default_matrix = MATRIX_BT601 if frame.colorspace == _MATRIX_UNSPECIFIED else frame.colorspace
    converter = FrameConverter(frame, ValueRange())
    return (
        (frame.format.is_rgb or _resolve_matrix(frame) == default_matrix != MATRIX_YCGCO)
        and converter.color_space.is_standard
        and not converter.has_alpha
        and not converter.orientation.is_mirrored
        and not frame.interlaced_frame
        and not is_gray16(frame.format.name)
    )


def _convert_ycgco(frame: av.VideoFrame) -> av.VideoFrame:
    """Convert to 16-bit RGBA. swscale rejects YCgCo, and the colorspace filter drops two of its terms."""
    planes = frame.reformat(
        format="yuva444p16le", src_colorspace="ITU709", dst_colorspace="ITU709", dst_color_range="MPEG"
    )
    luma, cg, co, alpha = np.moveaxis(planes.to_ndarray().astype(np.float32), -1, 0)
    luma, cg, co = (luma / 256 - 16) / 219, (cg / 256 - 128) / 224, (co / 256 - 128) / 224
    rgb = np.dstack([luma - cg + co, luma + cg, luma - cg - co]).clip(0, 1) * 65535
    return av.VideoFrame.from_ndarray(np.dstack([rgb, alpha]).round().astype(np.uint16), "rgba64le")


def is_gray16(pixel_format: str | None) -> bool:
    """Whether samples are in 16-bit words whose significant bit count the format does not state."""
    return pixel_format in ("gray16le", "gray16be")


def _resolve_color_space(frame: av.VideoFrame, profile: bytes | None) -> ColorSpace:
    color_space = ColorSpace()
    if frame.color_trc not in _UNSPECIFIED_CODES:
        color_space = replace(color_space, transfer=frame.color_trc)
    if frame.color_primaries not in _UNSPECIFIED_CODES:
        color_space = replace(color_space, primaries=frame.color_primaries)
    elif color_space.is_hdr:
        color_space = replace(color_space, primaries=ColorPrimaries.BT2020)
    if not color_space.is_hdr and build_srgb_transform(profile, "RGB"):
        return ColorSpace(icc_profile=profile)
    return color_space
