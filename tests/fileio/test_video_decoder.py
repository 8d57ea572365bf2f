from fractions import Fraction

import av
import numpy as np
import pytest
from media_support import create_counter_images, encode_video

from oast_mm.fileio.sources import open_source
from oast_mm.fileio.timestamps import assign_times
from oast_mm.fileio.video_decoder import VideoDecoder
from oast_mm.structures.frame_range import FrameRange

B_FRAMES = {"x264-params": "keyint=8:bframes=3:b-adapt=0:scenecut=0"}
OPEN_GOP = {"x264-params": "keyint=8:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}


def write_h264(path, count=20, **kwargs):
    return encode_video(
        path, create_counter_images(count), "libx264", **dict(rate=10, options=B_FRAMES) | kwargs
    )


def assert_regular_times(path, count=20, rate=10):
    source = open_source(path)
    assert [frame.time for frame in source] == [Fraction(index, rate) for index in range(count)]
    assert (source.constant_rate, source.damage) == (rate, None)


def shift_packets(tick_count):
    def shift_packet(packet):
        packet.pts, packet.dts = packet.pts + tick_count, packet.dts + tick_count

    return shift_packet


@pytest.mark.parametrize("name", ["a.avi", "a.flv", "a.ts", "a.mkv"])
def test_b_frames_have_regular_times(name, tmp_path):
    assert_regular_times(write_h264(tmp_path / name))


@pytest.mark.parametrize("name", ["a.mpg", "a.vob", "a.ts", "a.mxf"])
def test_mpeg2_has_regular_times(name, tmp_path):
    path = encode_video(tmp_path / name, create_counter_images(40), "mpeg2video", options=dict(g="9", bf="2"))
    assert_regular_times(path, 40, 25)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_single_frame_video_keeps_its_rate(name, tmp_path):
    assert_regular_times(write_h264(tmp_path / name, 1), 1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_timestamps_in_decoding_order_are_sorted(name, tmp_path):
    def use_decoding_time(packet):
        packet.pts = packet.dts = packet.dts + 2

    assert_regular_times(write_h264(tmp_path / name, edit_packet=use_decoding_time))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.m2v", "mpeg2video")]
)
def test_raw_stream_rate(name, codec, tmp_path):
    assert_regular_times(
        encode_video(tmp_path / name, create_counter_images(12, (64, 96)), codec, rate=60), 12, 60
    )


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts"])
@pytest.mark.parametrize("second_start", [0, 5, 10, 600], ids=["reset", "overlap", "continuous", "forward"])
def test_concatenated_transport_streams(name, second_start, tmp_path):
    path = tmp_path / name
    segments = [
        write_h264(path, 10, edit_packet=shift_packets(start + 2)).read_bytes() for start in (0, second_start)
    ]
    path.write_bytes(b"".join(segments))
    assert_regular_times(path)


def test_long_frame_in_a_variable_rate_file_is_kept(tmp_path):
    def delay_last_frame(packet):
        shift_packets(600 * (packet.pts == 2))(packet)

    source = open_source(
        encode_video(tmp_path / "a.mkv", create_counter_images(3), rate=10, edit_packet=delay_last_frame)
    )
    assert [float(frame.time) for frame in source] == [0, 0.1, 60.2]
    assert source.constant_rate is None


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        ([None, None, None], [0, 10, 20]),
        ([0, None, 20, None], [0, 10, 20, 30]),
        ([0, 0, 0, 0], [0, 10, 20, 30]),
        ([0, 10, 10, 30], [0, 10, 20, 30]),
        ([0, 10, 10, 20, 30], [0, 10, 15, 20, 30]),
        ([0, 20, 10, 30], [0, 10, 20, 30]),
    ],
)
def test_missing_repeated_and_reordered_timestamps(timestamps, expected):
    entries = [(index, time if time is None else Fraction(time)) for index, time in enumerate(timestamps)]
    assert list(assign_times(entries, Fraction(10), lookahead=2)) == list(enumerate(expected))


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts"])
def test_truncated_transport_stream_is_reported(name, tmp_path):
    path = write_h264(tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 50])
    source = open_source(path)
    assert 3 < len(list(source)) < 20
    assert "ends inside a transport stream packet" in source.damage


def test_lost_transport_stream_packet_is_reported(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (8, 32, 48, 3), np.uint8)
    path = encode_video(tmp_path / "a.ts", images, "libx264", options=dict(g="1", qp="10"))
    data, offset = path.read_bytes(), 188 * (path.stat().st_size // 376)
    path.write_bytes(data[:offset] + data[offset + 188 * 4 :])
    source = open_source(path)
    assert len(list(source)) >= 6
    assert source.damage


def drop_first_keyframe(path):
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux(video=0)][2]
    data = path.read_bytes()
    path.write_bytes(data[: 3 * 188] + data[position:])


@pytest.mark.parametrize("start", ["4.05", "83f"])
@pytest.mark.parametrize(
    ("name", "codec", "options", "edit_packet"),
    [
        ("a.mp4", "libx264", B_FRAMES, None),
        ("edit_list.mp4", "libx264", B_FRAMES, shift_packets(-3)),
        ("a.mkv", "libx264", OPEN_GOP, None),
        ("a.avi", "libx264", OPEN_GOP, None),
        ("a.h264", "libx264", OPEN_GOP, None),
        ("no_first_keyframe.ts", "libx264", OPEN_GOP, None),
        ("a.ts", "mpeg2video", dict(g="9", bf="2"), None),
        ("a.mpg", "mpeg2video", dict(g="9", bf="2"), None),
        ("a.flv", "libx264", B_FRAMES, None),
        ("a.avi", "mpeg4", dict(g="9", bf="2"), None),
        ("a.mov", "libx265", {"x265-params": "keyint=8:log-level=none"}, None),
        ("a.webm", "libvpx-vp9", dict(g="8", deadline="realtime"), None),
        ("a.mov", "prores_ks", {}, None),
    ],
)
def test_seeking_equals_decoding_from_the_beginning(
    name, codec, options, edit_packet, start, tmp_path, monkeypatch
):
    scene = np.random.default_rng(0).integers(0, 256, (64, 400, 3), np.uint8)
    images = [np.ascontiguousarray(scene[:, 3 * index : 3 * index + 96]) for index in range(100)]
    pixel_format = "yuv422p10le" if codec == "prores_ks" else "yuv420p"
    path = encode_video(tmp_path / name, images, codec, pixel_format, 20, options, edit_packet=edit_packet)
    if name.startswith("no_first_keyframe"):
        drop_first_keyframe(path)
    frame_range = FrameRange(start)
    expected = [frame for frame in open_source(path) if frame_range.contains_frame(frame.index, frame.time)]
    decoded_indices, decode_packet = set(), VideoDecoder._decode_packet

    def record_packet(self, packet, **kwargs):
        decoded_indices.add(packet and packet.index)
        return decode_packet(self, packet, **kwargs)

    monkeypatch.setattr(VideoDecoder, "_decode_packet", record_packet)
    source = open_source(path, frame_range)
    frames = list(source)
    assert [(frame.name, frame.time) for frame in frames] == [(frame.name, frame.time) for frame in expected]
    assert np.array_equal([frame.image for frame in frames], [frame.image for frame in expected])
    assert decoded_indices.isdisjoint(range(40, 60))
    assert source.damage is None
