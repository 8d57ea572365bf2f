"""Sources of frames. Each decodes lazily, and can be iterated more than once."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, islice, takewhile
from pathlib import Path

import av
import numpy as np

from oast_mm.errors import InputError
from oast_mm.structures.frame import Frame
from oast_mm.structures.frame_range import FULL_RANGE, FrameRange
from oast_mm.structures.video_index import VideoEntry

from .cache import compute_digest, compute_fingerprint
from .demuxer import DEFAULT_RATE, Demuxer
from .image_decoder import Page, decode_pages, is_plain_image, list_pages, validate_pixel_count
from .images import IMAGE_SUFFIXES, is_multi_frame_image, list_files_by_stem
from .native_image import NativeFrame, NativeImage, ValueRange, estimate_value_range
from .natural_order import sort_by_integers
from .timestamps import find_constant_rate
from .video_decoder import SeekPoint, VideoDecoder, find_seek_point
from .video_filters import FrameConverter, is_gray16, is_plain_frame, prepare_frames

# Increment it when an input decodes to other pixels or in another order. It invalidates the derived caches
# of every source for which `_matches_first_decoder` is False.
DECODER_VERSION = 2
_VALUE_RANGE_SAMPLE_COUNT = 64
_MILLISECOND = Fraction(1, 1000)


def format_frame_name(index: int) -> str:
    """Return the name of a frame that has no file of its own."""
    return f"{index:05d}"


class FrameSource(ABC):
    """Upright uint8 RGB frames of one size, as a player displays them. The file's first is at time 0.

    Attributes:
        has_frame_files: Whether ``files`` holds one image for each frame.
        length: The number of frames, if it is known before reading.
        damage: After reading, why frames are missing; otherwise None.
        rate: The nominal number of frames per second.
        pixel_aspect: The sample aspect ratio of the upright frames; valid once a frame has been read.
    """

    path: Path
    files: list[Path]
    has_frame_files = False
    frame_range = FULL_RANGE
    length: int | None = None
    damage: str | None = None
    rate = DEFAULT_RATE
    pixel_aspect = Fraction(1)

    @abstractmethod
    def _decode_frames(self, include_native: bool) -> Iterator[Frame]:
        """Yield the frames in ``frame_range``, as ``NativeFrame`` if ``include_native`` is set."""

    def __iter__(self) -> Iterator[Frame]:
        return validate_frame_sizes(self._decode_frames(include_native=False), str(self.path))

    def read_native_frames(self) -> Iterator[NativeFrame]:
        """Iterate over the same frames, with the source's own bit depth, color space and alpha attached."""
        for frame in validate_frame_sizes(self._decode_frames(include_native=True), str(self.path)):
            assert isinstance(frame, NativeFrame)
            yield frame

    @cached_property
    def constant_rate(self) -> Fraction | None:
        """The frame rate, or None if it is variable."""
        return self.rate

    def compute_fingerprint(self) -> str:
        """Identify the input files and the frame range. Result records store this key."""
        key = compute_fingerprint(self._list_key_files())
        if self.frame_range == FULL_RANGE:
            return key
        return compute_digest(key, self.frame_range.start, self.frame_range.end)

    def compute_cache_key(self) -> str:
        """Identify the decoded pixels, for caches of frames and of anything computed from them."""
        key = self.compute_fingerprint()
        return key if self._matches_first_decoder() else compute_digest(key, DECODER_VERSION)

    def compute_content_key(self) -> str:
        """Unlike the fingerprint, this key is the same for a copy on another machine."""
        files = self._list_key_files()
        first_key = _compute_header_key(files[0])
        return compute_digest(first_key, [file.stat().st_size for file in files]) if files[1:] else first_key

    def matches_content_keys(self, keys: Collection[str]) -> bool:
        return bool(keys) and self.compute_content_key() in keys

    def _list_key_files(self) -> list[Path]:
        return self.files

    def _matches_first_decoder(self) -> bool:
        """Whether the pixels and their order are those of release 0.3.0, whose cache keys have no version."""
        return False


def _compute_header_key(path: Path) -> str:
    with path.open("rb") as file:
        return compute_digest(file.read(1 << 16).hex(), path.stat().st_size)


def _create_frame(
    index: int, name: str, image: np.ndarray, time: Fraction | None = None, native: NativeImage | None = None
) -> Frame:
    size = image.shape[0], image.shape[1]
    if native is None:
        return Frame(index, name, image, size, time)
    return NativeFrame(index, name, image, size, time, native=native)


class _ImageSequenceSource(FrameSource):
    """Frames from image files. Those that are not uint8 share one value range, so exposure is constant."""

    @abstractmethod
    def _decode_images(self, indices: Sequence[int]) -> Iterator[NativeImage]: ...

    @property
    @abstractmethod
    def _frame_count(self) -> int:
        """The number of frames, including those outside ``frame_range``."""

    @cached_property
    def _value_range(self) -> ValueRange:
        indices = np.unique(np.linspace(0, self._frame_count - 1, _VALUE_RANGE_SAMPLE_COUNT).astype(int))
        images = self._decode_images(indices.tolist())
        return estimate_value_range(image.pixels for image in images if image.pixels.dtype != np.uint8)

    def _select_indices(self, times: Sequence[Fraction] | None = None) -> list[int]:
        if times is None and self.frame_range.requires_timestamps:
            raise InputError(
                f"{self.path}: images have no times; give the start and end as frames, such as 120f"
            )
        indices = [
            index
            for index in range(self._frame_count)
            if self.frame_range.contains_frame(index, None if times is None else times[index])
        ]
        if not indices:
            raise InputError(
                f"{self.path}: none of its {self._frame_count} frames lies between the start and the end"
            )
        return indices

    def _render_frame(
        self, index: int, name: str, image: NativeImage, time: Fraction | None, include_native: bool
    ) -> Frame:
        # An ICC profile defines the full range of an integer type.
        is_calibrated = image.pixels.dtype == np.uint16 and image.color_space.icc_profile
        if image.pixels.dtype != np.uint8 and not is_calibrated:
            image = replace(image, value_range=self._value_range)
        return _create_frame(index, name, image.render_image(), time, image if include_native else None)


class ImageSource(_ImageSequenceSource):
    """A directory of frames in natural order, or one image. ``names`` selects and orders the frames."""

    has_frame_files = True

    def __init__(
        self, path: Path, frame_range: FrameRange = FULL_RANGE, names: Sequence[str] | None = None
    ) -> None:
        self.path, self.frame_range, self._has_explicit_order = path, frame_range, bool(names)
        files = list_files_by_stem(path) if path.is_dir() else {path.stem: path}
        if missing := [name for name in names or () if name not in files]:
            raise InputError(f"{path}: frame {missing[0]} is listed but missing ({len(missing)} in all)")
        self.files = [files[name] for name in names or files]
        if not self.files:
            raise InputError(f"{path}: the directory holds no frames")
        self.indices = self._select_indices()
        self.length = len(self.indices)

    @property
    def _frame_count(self) -> int:
        return len(self.files)

    def _decode_images(self, indices: Sequence[int]) -> Iterator[NativeImage]:
        for file in (self.files[index] for index in indices):
            if len(pages := list_pages(file)) > 1:
                raise InputError(f"{file}: has {len(pages)} frames, so it must be an input of its own")
            yield from (page.image for page in decode_pages(file, pages))

    def _decode_frames(self, include_native: bool) -> Iterator[Frame]:
        for index, image in zip(self.indices, self._decode_images(self.indices), strict=True):
            yield self._render_frame(index, self.files[index].stem, image, None, include_native)

    def _list_key_files(self) -> list[Path]:
        """Stored keys depend on this order, which differs from the frames' for decimal names."""
        return self.files if self._has_explicit_order else sort_by_integers(self.files)

    def _matches_first_decoder(self) -> bool:
        return self.files == self._list_key_files() and all(map(is_plain_image, self.files))


class MultiFrameImageSource(_ImageSequenceSource):
    """A TIFF stack, which has no times, or an animated PNG, WebP or AVIF."""

    def __init__(self, path: Path, frame_range: FrameRange = FULL_RANGE) -> None:
        self.path, self.files, self.frame_range = path, [path], frame_range
        self._pages: list[Page] = list_pages(path)
        self._times: list[Fraction] | None = None
        if self._pages[0].tags is None:
            durations = [page.duration or 1 / DEFAULT_RATE for page in decode_pages(path, self._pages)]
            self._times = list(accumulate(durations[:-1], initial=Fraction(0)))
            self.rate = (len(durations) / sum(durations, Fraction(0))).limit_denominator(1001)
        self.indices = self._select_indices(self._times)
        self.length = len(self.indices)

    @cached_property
    def constant_rate(self) -> Fraction | None:
        return find_constant_rate(self._times or (), [self.rate], _MILLISECOND)

    @property
    def _frame_count(self) -> int:
        return len(self._pages)

    def _decode_images(self, indices: Sequence[int]) -> Iterator[NativeImage]:
        return (page.image for page in decode_pages(self.path, (self._pages[index] for index in indices)))

    def _decode_frames(self, include_native: bool) -> Iterator[Frame]:
        for index, image in zip(self.indices, self._decode_images(self.indices), strict=True):
            time = self._times[index] if self._times else None
            yield self._render_frame(index, format_frame_name(index), image, time, include_native)


class VideoSource(FrameSource):
    """A video file. A corrupt one yields the frames that can be decoded, and sets ``damage``.

    Attributes:
        timecode: The SMPTE timecode of the file's first frame, if it has one.
        start_time: The container's time of that frame, in seconds; valid once a frame has been read.
    """

    def __init__(self, path: Path, frame_range: FrameRange = FULL_RANGE) -> None:
        self.path, self.files, self.frame_range = path, [path], frame_range
        self.start_time = Fraction(0)
        with closing(Demuxer(path)) as demuxer:
            stream = demuxer.stream
            self.length = (stream.frames or None) if frame_range == FULL_RANGE else None
            self.rate, self.timecode = demuxer.rates[0], demuxer.read_timecode()
            self._stored_aspect = self.pixel_aspect = stream.sample_aspect_ratio or self.pixel_aspect
            self._is_gray16 = is_gray16(stream.cctx.pix_fmt)

    @cached_property
    def constant_rate(self) -> Fraction | None:
        with closing(VideoDecoder(self.path)) as decoder:
            demuxer = decoder.demuxer
            indexed_times = takewhile(
                lambda entry: not self.frame_range.has_ended(entry[0], entry[1] - self.start_time),
                enumerate(time for _, time in decoder.scan_packets(self._seek_point.undecodable_indices)),
            )
            time_base = Fraction(demuxer.stream.time_base.numerator, demuxer.stream.time_base.denominator)
            # FFmpeg's guess is a standard rate where the average is skewed by rounded timestamps.
            rates = reversed(demuxer.rates)
            return find_constant_rate(
                (time for _, time in indexed_times), rates, max(time_base, _MILLISECOND)
            )

    @cached_property
    def _seek_point(self) -> SeekPoint:
        return find_seek_point(self.path, self.frame_range)

    @cached_property
    def _value_range(self) -> ValueRange:
        if not self._is_gray16:
            return ValueRange()
        with closing(VideoDecoder(self.path)) as decoder:
            frames = (frame for frame, _ in decoder.decode_frames() if frame is not None)
            return estimate_value_range(frame.to_ndarray(format="gray16le") for frame in frames)

    def _decode_frames(self, include_native: bool) -> Iterator[Frame]:
        converter, has_frames = None, False
        try:
            with closing(VideoDecoder(self.path)) as decoder:
                for decoded, (index, time) in prepare_frames(self._index_frames(decoder)):
                    has_frames = True
                    if self.frame_range.has_ended(index, time):
                        break
                    if not self.frame_range.has_started(index, time):
                        continue
                    if converter is None or not converter.supports_frame(decoded):
                        converter = self._create_converter(decoded)
                    native = converter.extract_native_image(decoded) if include_native else None
                    if native and native.pixels.dtype == np.uint8 and native.color_space.is_standard:
                        image = native.render_image()  # the same result without a second conversion
                    else:
                        image = converter.render_image(decoded)
                    yield _create_frame(index, format_frame_name(index), image, time, native)
                self.damage = decoder.error
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path}: its frames cannot be converted to RGB ({error.strerror})"
            ) from error
        if converter is None:
            cause = "lies between the start and the end" if has_frames else "can be decoded"
            raise InputError(f"{self.path}: no frame {cause}")

    def _matches_first_decoder(self) -> bool:
        if self.frame_range.requires_timestamps:  # repaired timestamps may select other frames
            return False
        with closing(VideoDecoder(self.path)) as decoder:
            # Broadcast streams and MPEG-2 can switch format or interlacing at any frame.
            is_broadcast = decoder.demuxer.discontinuities.allows_discontinuities
            frame_count = None if is_broadcast or decoder.codec_name == "mpeg2video" else 1
            frames = islice(decoder.decode_frames(), frame_count)
            return all(frame is not None and is_plain_frame(frame) for frame, _ in frames)

    def _index_frames(self, decoder: VideoDecoder) -> Iterator[tuple[av.VideoFrame, tuple[int, Fraction]]]:
        for index, (frame, time) in enumerate(decoder.decode_frames(self._seek_point)):
            if index == 0:
                self.start_time = time
            if frame is not None:
                validate_pixel_count(self.path, frame.width, frame.height)
                yield frame, (index, time - self.start_time)

    def _create_converter(self, template: av.VideoFrame) -> FrameConverter:
        converter = FrameConverter(template, self._value_range)
        self.pixel_aspect = (
            1 / self._stored_aspect if converter.orientation.transpose else self._stored_aspect
        )
        return converter


def open_source(
    path: Path, frame_range: FrameRange = FULL_RANGE, names: Sequence[str] | None = None
) -> FrameSource:
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if path.is_dir():
        return ImageSource(path, frame_range, names)
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return VideoSource(path, frame_range)
    if is_multi_frame_image(path):
        return MultiFrameImageSource(path, frame_range)
    return ImageSource(path, frame_range, names)


def open_entry(video: VideoEntry) -> FrameSource:
    return open_source(video.path, names=video.frames)


def convert_arrays_to_frames(arrays: Iterable[np.ndarray]) -> Iterator[Frame]:
    def create_frames() -> Iterator[Frame]:
        index = -1
        for index, array in enumerate(map(np.asarray, arrays)):
            if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
                raise InputError(f"frame {index} is {array.dtype} {array.shape}, not uint8 RGB (H, W, 3)")
            # A copy, because capture loops often reuse one buffer.
            yield _create_frame(index, format_frame_name(index), array.copy())
        if index < 0:
            raise InputError("no frames were given")

    return validate_frame_sizes(create_frames(), "the arrays")


def validate_frame_sizes(frames: Iterable[Frame], origin: str) -> Iterator[Frame]:
    size = None
    for frame in frames:
        size = size or frame.size
        if frame.size != size:
            raise InputError(
                f"{origin}: frame {frame.name} is {frame.size[1]}x{frame.size[0]}, "
                f"but those before it are {size[1]}x{size[0]}"
            )
        yield frame
