from fractions import Fraction

import cv2
import numpy as np
import pytest
import tifffile
from media_support import (
    GREEN,
    create_counter_images,
    create_display_p3_profile,
    create_gray_cmyk_profile,
    create_linear_gray_profile,
    create_srgb_profile,
    decode_images,
    fill_image,
)
from PIL import Image, ImageOps

from oast_mm.errors import InputError
from oast_mm.fileio.images import open_image, read_image, write_image
from oast_mm.fileio.sources import open_source
from oast_mm.structures.frame_range import FrameRange

NOISE = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)


def save_pages(path, arrays, **options):
    first, *others = map(Image.fromarray, arrays)
    first.save(path, save_all=True, append_images=others, **options)
    return path


@pytest.mark.parametrize(
    "profile", [None, create_srgb_profile(), b"corrupt", create_linear_gray_profile()], ids=range(4)
)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_srgb_and_unusable_profiles_leave_pixels_unchanged(name, profile, tmp_path):
    Image.fromarray(NOISE).save(tmp_path / name, icc_profile=profile)
    with Image.open(tmp_path / name) as expected:
        assert np.array_equal(read_image(tmp_path / name), expected)


@pytest.mark.parametrize(
    ("name", "mode", "color", "create_profile", "expected"),
    [
        ("a.png", "RGB", (200, 100, 50), create_display_p3_profile, (215, 93, 31)),
        ("a.jpg", "RGB", (200, 100, 50), create_display_p3_profile, (215, 93, 31)),
        ("a.png", "L", 128, create_linear_gray_profile, (188, 188, 188)),
        ("a.png", "I;16", 128 * 257, create_linear_gray_profile, (188, 188, 188)),
        ("a.jpg", "CMYK", (0, 255, 255, 0), create_gray_cmyk_profile, (119, 119, 119)),
        ("a.jpg", "CMYK", (0, 255, 255, 0), bytes, (255, 0, 0)),
    ],
)
def test_icc_profiles_are_converted_to_srgb(name, mode, color, create_profile, expected, tmp_path):
    Image.new(mode, (16, 16), color).save(tmp_path / name, icc_profile=create_profile())
    assert decode_images(tmp_path / name)[0][8, 8].tolist() == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_exif_orientations(name, orientation, tmp_path):
    image = Image.fromarray(NOISE)
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / name, exif=image.getexif())
    assert np.array_equal(read_image(tmp_path / name), ImageOps.exif_transpose(image))


def test_malformed_exif_tag_does_not_prevent_rotation(tmp_path):
    orientation, ascii_resolution = b"\x01\x12\0\3\0\0\0\1\0\6\0\0", b"\x01\x1a\0\2\0\0\0\3" + b"72\0\0"
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\2" + orientation + ascii_resolution + bytes(4)
    Image.fromarray(NOISE).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == (20, 12, 3)
    with open_image(tmp_path / "a.jpg") as image:
        assert image.size == (12, 20)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_pixels_are_displayed_black(mode, tmp_path):
    rgba = np.array([[[200, 200, 200, 255], [200, 200, 200, 128], [255, 255, 255, 0]]], np.uint8)
    Image.fromarray(rgba).convert(mode).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == [200, 100, 0]


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(
    ("name", "dtype", "scale", "offset"),
    [
        ("a.png", np.uint16, 257, 0),
        ("a.png", np.uint16, 16, 0),
        ("a.tif", np.uint16, 64, 0),
        ("a.tif", np.uint16, 4, 0),
        ("a.tif", np.uint16, 1, 0),
        ("a.tif", np.int16, 20, -1000),
        ("a.tif", np.int32, 100_000, 0),
        ("a.tif", np.float32, 1 / 255, 0),
        ("a.tif", np.float32, 1, 0),
        ("a.tif", np.float32, 0.01, -40),
        ("a.tif", np.float64, 1 / 255, 0),
    ],
)
def test_sample_types_get_a_normal_exposure(name, dtype, scale, offset, channel_count, tmp_path):
    expected = np.array([[0, 90, 135, 255]])
    samples = np.dstack([expected * scale + offset] * channel_count).astype(dtype)
    cv2.imwrite(tmp_path / name, samples, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if name == "a.tif" else [])
    [frame] = open_source(tmp_path / name).read_native_frames()
    assert frame.image[..., 1].tolist() == expected.tolist()
    assert np.array_equal(frame.native.pixels[..., 0], samples[..., 0])


def test_nonfinite_samples_do_not_affect_exposure(tmp_path):
    Image.fromarray(np.float32([[np.nan, 90 / 255, 170 / 255, np.inf]])).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 90, 170, 255]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
def test_16_bit_color_keeps_its_channel_order(name, tmp_path):
    write_image(tmp_path / name, fill_image((60001, 30001, 1001), dtype=np.uint16))
    [frame] = open_source(tmp_path / name).read_native_frames()
    assert frame.native.pixels[0, 0].tolist() == [60001, 30001, 1001]


@pytest.mark.parametrize("dtype", [np.uint16, np.float16])
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_rotated_tiff_sample_layouts(layout, dtype, tmp_path):
    stored = (NOISE if layout == "contig" else NOISE.transpose(2, 0, 1)).astype(dtype)
    orientation_tag = (274, "H", 1, 6, True)
    tifffile.imwrite(
        tmp_path / "a.tif", stored, photometric="rgb", planarconfig=layout, extratags=[orientation_tag]
    )
    assert np.array_equal(read_image(tmp_path / "a.tif"), np.rot90(NOISE, -1))


def test_exposure_is_constant_across_frames_and_ranges(tmp_path):
    for index, value in enumerate([10, 50, 135]):
        write_image(tmp_path / f"{index}.png", fill_image(value * 16, dtype=np.uint16))
    assert [image[0, 0, 0] for image in decode_images(tmp_path)] == [10, 50, 135]
    assert [frame.image[0, 0, 0] for frame in open_source(tmp_path, FrameRange(end="1f"))] == [10]


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.gif"])
def test_multi_frame_images_are_videos(name, tmp_path):
    durations = {} if name == "a.tif" else dict(duration=[40, 160, 30, 40])
    path = save_pages(tmp_path / name, create_counter_images(4), lossless=True, **durations)
    frames = list(open_source(path, FrameRange("1f")))
    assert [(frame.name, frame.image[0, 0, 0]) for frame in frames] == [
        ("00001", 10),
        ("00002", 12),
        ("00003", 14),
    ]
    expected_times = [Fraction(time, 100) for time in (4, 20, 23)] if durations else [None] * 3
    assert [frame.time for frame in frames] == expected_times


def test_16_bit_stacks(tmp_path):
    for shape in ((), (3,)):
        cv2.imwritemulti(
            tmp_path / "a.tif", [fill_image(np.full(shape, 16 * value), dtype=np.uint16) for value in (9, 99)]
        )
        assert [image[0, 0, 0] for image in decode_images(tmp_path / "a.tif")] == [9, 99]


def test_thumbnails_and_default_images_are_not_frames(tmp_path):
    images = create_counter_images(3)
    assert len(decode_images(save_pages(tmp_path / "a.jpg", images, format="MPO"))) == 1
    animation = decode_images(save_pages(tmp_path / "a.png", images, default_image=True))
    assert [image[0, 0, 0] for image in animation] == [10, 12]
    main_image = Image.fromarray(fill_image(GREEN))
    main_image.encoderinfo = dict(tiffinfo={254: 0})  # NewSubfileType
    Image.fromarray(NOISE).save(tmp_path / "a.tif", append_images=[main_image], tiffinfo={254: 1})
    assert [tuple(image[0, 0]) for image in decode_images(tmp_path / "a.tif")] == [GREEN]


def test_stack_in_a_frame_directory_is_an_error(tmp_path):
    save_pages(tmp_path / "a.tif", create_counter_images(3))
    with pytest.raises(InputError, match=r"a\.tif: has 3 frames"):
        decode_images(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp"])
def test_truncated_multi_frame_image_is_an_error(name, tmp_path):
    path = save_pages(tmp_path / name, [NOISE, ~NOISE, NOISE])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        decode_images(path)
