from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from media_support import (
    GREEN,
    create_counter_images,
    create_display_p3_profile,
    create_yuv_frame,
    decode_images,
    encode_video,
    fill_image,
)
from PIL import Image
from support import write_video

from oast_mm.fileio.images import write_image
from oast_mm.fileio.masks import read_labels
from oast_mm.fileio.sources import open_source
from oast_mm.outputs.writers import WRITERS
from oast_mm.structures.frame import FrameResult
from oast_mm.structures.frame_range import FULL_RANGE, FrameRange

VIDEO_TYPES = ["overlay", "cutout", "cutout-webm"]
CUTOUT_TYPES = ["cutout", "cutout-webm", "cutout-png"]


def create_left_mask(size):
    return np.broadcast_to(np.arange(size[1]) < 24, size)


def save_results(output_type, input_path, frame_range=FULL_RANGE):
    """Save a mask of the first 24 columns for each frame."""
    source = open_source(input_path, frame_range)
    path = input_path.with_name(f"{output_type}{WRITERS[output_type].suffix}")
    with closing(WRITERS[output_type](path, source)) as writer:
        for frame in source.read_native_frames():
            probability = np.float32(create_left_mask(frame.size))
            writer.write(FrameResult(frame.index, frame.name, frame.size, probability), frame)
    return path


def read_first_frame(path):
    return next(open_source(path).read_native_frames())


def write_video_with_beep(path, codec="aac", rate=44100, layout="stereo", start_time=0):
    """Write two seconds of video whose last audio channel is silent except from 1.0 to 1.2 s."""
    with av.open(str(path), "w") as container:
        video, audio = container.add_stream("libx264", 10), container.add_stream(codec, rate, layout=layout)
        video.cctx.height, video.cctx.width = 32, 48
        time = np.arange(2 * rate) / rate
        samples = np.zeros((len(time), audio.cctx.channels), np.float32)
        samples[:, -1] = 0.9 * np.sin(2 * np.pi * 440 * time) * (abs(time - 1.1) < 0.1)
        audio_frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        audio_frame.sample_rate, audio_frame.pts = rate, start_time * rate
        audio_frame.time_base = Fraction(1, rate)
        container.mux([*audio.encode(audio_frame), *audio.encode()])
        for index, image in enumerate(create_counter_images(20)):
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts = 10 * start_time + index
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def measure_audio(path):
    """Return each beep's start relative to the first video frame, the duration, and the channel count."""
    with av.open(str(path)) as container:
        video_start = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt")
        frames = [packed for frame in container.decode(audio=0) for packed in resampler.resample(frame)]
    samples = np.concatenate([frame.to_ndarray().reshape(frame.samples, -1) for frame in frames])
    loud_times = frames[0].time - video_start + np.flatnonzero(abs(samples).max(axis=1) > 0.03) / 48000
    return loud_times[np.diff(loud_times, prepend=-1) > 0.5].tolist(), len(samples) / 48000, samples.shape[1]


@pytest.mark.parametrize("output_type", VIDEO_TYPES)
@pytest.mark.parametrize(
    ("frame_range", "expected_beep", "expected_duration"),
    [(FULL_RANGE, 1, 2), (FrameRange("0.7", "1.5"), 0.3, 0.8)],
)
def test_audio_stays_synchronized(output_type, frame_range, expected_beep, expected_duration, tmp_path):
    beeps, duration, _ = measure_audio(
        save_results(output_type, write_video_with_beep(tmp_path / "a.mp4"), frame_range)
    )
    assert beeps == pytest.approx([expected_beep], abs=0.01)
    assert duration == pytest.approx(expected_duration, abs=0.06)


@pytest.mark.parametrize("output_type", VIDEO_TYPES)
@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.mov", "pcm_u8", 8000, "mono"),
        ("a.mov", "ac3", 48000, "5.1(side)"),
        ("a.mov", "aac", 44100, "7.1"),
        ("a.mov", "pcm_s16le", 48000, "downmix"),
        ("a.mov", "pcm_s24le", 96000, "9 channels"),
        ("a.mkv", "pcm_s16le", 48000, "2 channels"),
        ("a.mkv", "pcm_s16le", 48000, "6 channels"),
        ("a.mkv", "pcm_f32le", 48000, "16 channels"),
        ("a.mov", "pcm_s16le", 48000, "ambisonic 1"),
        ("a.mov", "pcm_s16le", 48000, "FL+FR+TBL"),
        ("a.mkv", "flac", 22050, "quad"),
        ("a.mp4", "pcm_s16le", 48000, "22.2"),
    ],
)
def test_audio_layouts(output_type, name, codec, rate, layout, tmp_path):
    path = write_video_with_beep(tmp_path / name, codec, rate, layout)
    beeps, _, channel_count = measure_audio(save_results(output_type, path))
    assert beeps == pytest.approx([1], abs=0.02)
    assert output_type != "cutout" or channel_count == av.AudioLayout(layout).nb_channels


@pytest.mark.parametrize("second_start", [1, 60])
def test_audio_follows_a_timestamp_discontinuity(second_start, tmp_path):
    path = tmp_path / "a.ts"
    path.write_bytes(
        b"".join(write_video_with_beep(path, start_time=start).read_bytes() for start in (1, second_start))
    )
    beeps, duration, _ = measure_audio(save_results("overlay", path))
    assert beeps == pytest.approx([1, 3], abs=0.06)
    assert duration == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("output_type", VIDEO_TYPES)
def test_videos_keep_a_variable_rate_and_a_rotated_aspect_ratio(output_type, tmp_path):
    def set_geometry(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90)

    times = [0, 40, 200, 230]
    path = write_video(tmp_path / "a.mp4", create_counter_images(4), times=times, prepare=set_geometry)
    with av.open(str(save_results(output_type, path))) as container:
        stream = container.streams.video[0]
        assert (stream.cctx.width, stream.cctx.height, stream.sample_aspect_ratio) == (32, 48, Fraction(3, 4))
        assert [round(frame.time * 1000) for frame in container.decode(stream)] == times


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
@pytest.mark.parametrize("rate", [Fraction(24000, 1001), Fraction(30000, 1001), Fraction(60)])
def test_prores_has_a_constant_rate(name, rate, tmp_path):
    path = encode_video(tmp_path / name, create_counter_images(12), "libx264", rate=rate)
    with av.open(str(save_results("cutout", path))) as container:
        durations = [packet.duration * packet.time_base for packet in container.demux(video=0) if packet.size]
    assert durations == [1 / rate] * 12


@pytest.mark.parametrize("output_type", VIDEO_TYPES)
@pytest.mark.parametrize(("start", "expected"), [(None, "01:02:03:24"), ("2f", "01:02:04:01")])
def test_timecode_is_kept(output_type, start, expected, tmp_path):
    def set_timecode(stream):
        stream.metadata["timecode"] = "01:02:03:24"

    path = encode_video(tmp_path / "a.mov", create_counter_images(4), "libx264", configure=set_timecode)
    assert open_source(save_results(output_type, path, FrameRange(start))).timecode == expected


@pytest.mark.parametrize("output_type", CUTOUT_TYPES)
def test_cutout_is_transparent_and_holds_no_background(output_type, tmp_path):
    path = encode_video(tmp_path / "a.mkv", [fill_image((220, 40, 30), (63, 95))] * 2, "ffv1", "bgr0")
    frame = read_first_frame(save_results(output_type, path))
    scale = np.iinfo(frame.native.alpha.dtype).max / 255
    assert np.array_equal(frame.native.alpha > 127 * scale, create_left_mask((63, 95)))
    assert frame.image[30, 8].tolist() == pytest.approx([220, 40, 30], abs=5)
    assert frame.native.pixels[:, 64:].max() <= 3 * scale


@pytest.mark.parametrize("output_type", CUTOUT_TYPES)
def test_cutout_keeps_the_source_alpha(output_type, tmp_path):
    rgba = fill_image((255, 0, 0, 0), (64, 48))
    rgba[32:] = (*GREEN, 128)
    write_image(tmp_path / "a.png", rgba)
    native = read_first_frame(save_results(output_type, tmp_path / "a.png")).native
    assert native.alpha[[8, 56], 8] / np.iinfo(native.alpha.dtype).max == pytest.approx([0, 0.5], abs=0.02)
    assert native.convert_to_srgb()[[8, 56], 8] == pytest.approx(np.array([(0, 0, 0), GREEN]), abs=4)


@pytest.mark.parametrize("output_type", CUTOUT_TYPES)
def test_cutout_of_a_display_p3_image_looks_the_same(output_type, tmp_path):
    Image.new("RGB", (48, 32), (200, 100, 50)).save(
        tmp_path / "a.png", icc_profile=create_display_p3_profile()
    )
    [image] = decode_images(save_results(output_type, tmp_path / "a.png"))
    assert image[8, 8].tolist() == pytest.approx((215, 93, 31), abs=4)


@pytest.mark.parametrize(("samples", "expected"), [(np.uint16(2161), 2161), (np.float32(0.4), 26214)])
def test_png_cutout_keeps_the_bit_depth(samples, expected, tmp_path):
    Image.fromarray(np.full((32, 48), samples)).save(tmp_path / "a.tif")
    cutout = cv2.imread(save_results("cutout-png", tmp_path / "a.tif") / "a.png", cv2.IMREAD_UNCHANGED)
    assert cutout[8, 8].tolist() == [expected] * 3 + [65535]


@pytest.mark.parametrize("output_type", CUTOUT_TYPES)
def test_cutout_keeps_hdr_samples_and_tags(output_type, tmp_path, monkeypatch):
    tags = dict(colorspace=9, color_range=1, color_primaries=9, color_trc=18)
    path = encode_video(tmp_path / "a.mkv", [create_yuv_frame((601, 402, 563), "yuv420p10le", **tags)])
    # Cutouts do not use the tone-mapped image, whose lookup table takes seconds to compute.
    monkeypatch.setattr(
        "oast_mm.fileio.video_filters.FrameConverter.render_image", lambda *_: fill_image(GREEN)
    )
    output = save_results(output_type, path)
    if output_type == "cutout-png":
        output /= "00000.png"
        assert b"cICP\x09\x12\0\1" in output.read_bytes()
    else:
        with av.open(str(output)) as container:
            for owner in (container.streams.video[0].cctx, next(container.decode(video=0))):
                assert (owner.colorspace, owner.color_primaries, owner.color_trc) == (9, 9, 18)
    expected = read_first_frame(path).native.pixels[8, 8].tolist()
    # VP9 with alpha has 8 bits, and one 8-bit level is 257.
    scale, tolerance = (257, 600) if output_type == "cutout-webm" else (1, 100)
    assert read_first_frame(output).native.pixels[8, 8].astype(int) * scale == pytest.approx(
        expected, abs=tolerance
    )


def save_objects(output_type, input_path, second_id):
    """Save object 1 beside object ``second_id`` in every frame but the first, which is empty."""
    labels = np.zeros((32, 48), np.int32)
    labels[4:20, 2:22], labels[8:30, 22:46] = 1, second_id
    source, path = (
        open_source(input_path),
        input_path.with_name(f"{output_type}{WRITERS[output_type].suffix}"),
    )
    with closing(WRITERS[output_type](path, source)) as writer:
        for frame in source.read_native_frames():
            probability, scores = np.float32(labels > 0) * (frame.index > 0), {1: 0.75, second_id: 0.5}
            result = FrameResult(
                frame.index, frame.name, frame.size, probability, coarse_objects=labels, object_scores=scores
            )
            writer.write(result, frame)
    return path, labels


@pytest.mark.parametrize("second_id", [7, 254, 255, 300])
def test_object_ids_are_read_back(second_id, tmp_path):
    path, labels = save_objects(
        "objects", encode_video(tmp_path / "a.mkv", create_counter_images(2)), second_id
    )
    assert not read_labels(path / "00000.png").any()
    assert np.array_equal(read_labels(path / "00001.png"), labels)
    with Image.open(path / "00001.png") as image:
        assert second_id > 254 or image.getpalette()[:9] == [0, 0, 0, 128, 0, 0, 0, 128, 0]


@pytest.mark.parametrize(("name", "expected_time"), [("a.mkv", "0.040000"), ("a.tif", "")])
def test_tracks_table(name, expected_time, tmp_path):
    images = create_counter_images(2)
    encode_video(tmp_path / "a.mkv", images)
    cv2.imwritemulti(tmp_path / "a.tif", images)
    path, _ = save_objects("tracks", tmp_path / name, 300)
    assert path.read_text().splitlines() == [
        "frame,time,object_id,x,y,area,left,top,width,height,score",
        f"1,{expected_time},1,11.50,11.50,320,2,4,20,16,0.7500",
        f"1,{expected_time},300,33.50,18.50,528,22,8,24,22,0.5000",
    ]


def test_overlay_colors_each_object(tmp_path):
    path, _ = save_objects("overlay", encode_video(tmp_path / "a.mkv", [fill_image((0, 0, 0))] * 2), 2)
    empty, colored = decode_images(path)
    assert empty.max() < 8
    assert colored[12, 12].tolist() == pytest.approx(0.45 * np.array([255, 40, 120]), abs=12)
    assert colored[18, 34].tolist() == pytest.approx(0.45 * np.array([58, 255, 40]), abs=12)
