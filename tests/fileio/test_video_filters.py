import av
import numpy as np
import pytest
from media_support import GREEN, create_yuv_frame, decode_images, encode_video, fill_image

from oast_mm.fileio.sources import open_source

BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
LOSSLESS = dict(qp="0", preset="ultrafast")


def convert_to_yuv(rgb, coefficients, is_full_range=False, bit_depth=8):
    """``coefficients`` are Kr and Kb, or None for YCgCo."""
    red, green, blue = np.array(rgb) / 255
    if coefficients is None:
        luma, chroma = (red + 2 * green + blue) / 4, [(2 * green - red - blue) / 4, (red - blue) / 2]
    else:
        kr, kb = coefficients
        luma = kr * red + (1 - kr - kb) * green + kb * blue
        chroma = [(blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)]
    black, luma_scale, chroma_scale = (0, 255, 255) if is_full_range else (16, 219, 224)
    values = [black + luma_scale * luma, *(128 + chroma_scale * value for value in chroma)]
    return [round(value * 2 ** (bit_depth - 8)) for value in values]


@pytest.mark.parametrize("bit_depth", [8, 10])
@pytest.mark.parametrize("is_full_range", [False, True])
@pytest.mark.parametrize(
    ("matrix", "coefficients"),
    [(1, BT709), (4, (0.3, 0.11)), (5, BT601), (6, BT601), (7, (0.212, 0.087)), (8, None), (9, BT2020)],
)
def test_color_matrices_and_ranges(matrix, coefficients, is_full_range, bit_depth, tmp_path):
    yuv = convert_to_yuv(GREEN, coefficients, is_full_range, bit_depth)
    pixel_format = "yuv420p" if bit_depth == 8 else "yuv420p10le"
    frame = create_yuv_frame(yuv, pixel_format, colorspace=matrix, color_range=1 + is_full_range)
    [decoded] = open_source(encode_video(tmp_path / "a.mkv", [frame])).read_native_frames()
    assert decoded.image[8, 8].tolist() == pytest.approx(GREEN, abs=4)
    assert decoded.native.pixels[8, 8] / (1 if bit_depth == 8 else 257) == pytest.approx(GREEN, abs=3)


@pytest.mark.parametrize("matrix", [3, *range(10, 18)])
def test_matrices_that_swscale_lacks_keep_their_luma(matrix, tmp_path):
    frame = create_yuv_frame((126, 128, 128), colorspace=matrix)
    path = encode_video(tmp_path / "a.mp4", [frame], "libx264", options=LOSSLESS)
    assert decode_images(path)[0][8, 8].tolist() == pytest.approx([128] * 3, abs=1)


@pytest.mark.parametrize(
    ("size", "coefficients"),
    [((576, 720), BT601), ((720, 1280), BT709), ((536, 1280), BT709), ((1280, 720), BT709)],
)
def test_untagged_matrix_depends_on_frame_size(size, coefficients, tmp_path):
    frame = create_yuv_frame(convert_to_yuv(GREEN, coefficients), "yuv420p", size)
    path = encode_video(tmp_path / "a.mp4", [frame], "libx264", options=LOSSLESS)
    assert decode_images(path)[0][8, 8].tolist() == pytest.approx(GREEN, abs=3)


def test_untagged_sd_video_equals_ffmpeg_default_conversion(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (3, 32, 48, 3), np.uint8)
    path = encode_video(tmp_path / "a.mp4", images, "libx264")
    with av.open(str(path)) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert np.array_equal(decode_images(path), expected)


def test_display_p3_video_is_converted_to_srgb(tmp_path):
    frame = create_yuv_frame(
        convert_to_yuv((200, 100, 50), BT709), colorspace=1, color_primaries=12, color_trc=13
    )
    [image] = decode_images(encode_video(tmp_path / "a.mkv", [frame]))
    assert image[8, 8].tolist() == pytest.approx((215, 93, 31), abs=3)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_is_tone_mapped_for_display_only(transfer, tmp_path):
    colors = [(20, 20, 20), (148, 148, 148), (190, 190, 190), (230, 230, 230), (110, 150, 100)]
    tags = dict(colorspace=9, color_range=1, color_primaries=9, color_trc=transfer)
    frames = [
        create_yuv_frame(convert_to_yuv(rgb, BT2020, False, 10), "yuv420p10le", **tags) for rgb in colors
    ]
    decoded = list(open_source(encode_video(tmp_path / "a.mkv", frames)).read_native_frames())
    *grays, green = (frame.image[8, 8].astype(int) for frame in decoded)
    assert np.diff([gray[1] for gray in grays]).min() > 20  # highlights are compressed, not clipped
    assert np.ptp(grays, axis=1).max() <= 3
    assert green[1] - green[0] > 55  # read as SDR, this color is washed out, with a difference of 40
    assert np.array([frame.native.pixels[8, 8] for frame in decoded]) / 257 == pytest.approx(
        np.array(colors), abs=1.5
    )


def test_12_bit_samples_in_16_bit_gray_video(tmp_path):
    frames = [
        av.VideoFrame.from_ndarray(fill_image(16 * value, dtype=np.uint16), "gray16le") for value in (9, 135)
    ]
    assert [image[0, 0, 0] for image in decode_images(encode_video(tmp_path / "a.mkv", frames))] == [9, 135]


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mov", "qtrle", "argb"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
    ],
)
def test_video_alpha(name, codec, pixel_format, tmp_path):
    rgba = fill_image((200, 200, 200, 255))
    rgba[:, 32:, 3] = 0
    [frame] = open_source(encode_video(tmp_path / name, [rgba], codec, pixel_format)).read_native_frames()
    assert frame.image[8, [8, 44], 0].tolist() == pytest.approx([200, 0], abs=3)
    assert frame.native.alpha[8, 44] == 0


@pytest.mark.parametrize("is_flipped", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_matrices(quarter_turns, is_flipped, tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)

    def set_matrix(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=is_flipped)

    expected = np.rot90(image, quarter_turns)[:, :: -1 if is_flipped else 1]
    path = encode_video(tmp_path / "a.mov", [image], "png", "rgb24", configure=set_matrix)
    assert np.array_equal(decode_images(path), [expected])


@pytest.mark.parametrize("field_order", ["tff", "bff"])
def test_interlaced_video_shows_the_first_field_without_combing(field_order, tmp_path):
    fields = np.zeros((8, 32, 128, 3), np.uint8)
    for index, field in enumerate(fields):
        field[:, 14 * index : 14 * index + 14] = 255
    woven, second_field_row = fields[::2].copy(), int(field_order == "tff")
    woven[:, second_field_row::2] = fields[1::2, second_field_row::2]
    graph = av.filter.Graph()
    source = graph.add("buffer", "video_size=128x32:pix_fmt=rgb24:time_base=1/25")
    graph.link_nodes(source, graph.add("setfield", field_order), graph.add("buffersink")).configure()
    frames = [graph.push(av.VideoFrame.from_ndarray(image)) or graph.pull() for image in woven]
    path = encode_video(
        tmp_path / "a.mov", frames, "libx264", "yuv422p", options=dict(flags="+ildct", qp="1")
    )
    errors = np.abs(np.array(decode_images(path), int) - fields[::2])[:, 4:-4]
    assert errors[1:].max() < 30
    assert errors.shape[0] == 4
