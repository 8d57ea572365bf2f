import numpy as np
import pytest
from PIL import Image
from support import make_panning_frames, write_images, write_video

from oast_mm.errors import ConfigError, InputError
from oast_mm.fileio.cache import compute_fingerprint
from oast_mm.fileio.sources import convert_arrays_to_frames, open_source
from oast_mm.fileio.text_files import read_split_list
from oast_mm.structures.frame_range import FrameRange


def compute_max_error(frames, images):
    return max(
        np.abs(frame.image.astype(int) - image).mean() for frame, image in zip(frames, images, strict=True)
    )


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "size"),
    [
        ("a.mp4", "libx264", "yuv420p", (64, 96)),
        ("odd.mkv", "libx264", "yuv444p", (63, 95)),
        ("deep.mov", "libx265", "yuv420p10le", (64, 96)),
        ("a.webm", "libvpx-vp9", "yuv420p", (96, 64)),
        ("av1.mkv", "libsvtav1", "yuv420p", (64, 96)),
        ("no_duration.h264", "libx264", "yuv420p", (64, 96)),
        ("a.avi", "mjpeg", "yuvj420p", (64, 96)),
        ("a.ts", "mpeg2video", "yuv420p", (64, 96)),
        ("a.gif", "gif", "rgb8", (32, 32)),
    ],
)
def test_video_formats(name, codec, pix_fmt, size, tmp_path):
    images = make_panning_frames(4, size)
    source = open_source(write_video(tmp_path / name, images, codec, pix_fmt))
    frames = list(source)
    assert [frame.name for frame in frames] == ["00000", "00001", "00002", "00003"]
    assert compute_max_error(frames, images) < 20
    assert source.damage is None


def test_gray_video_with_wrong_suffix_and_latin1_title(tmp_path):
    images = [image[..., :1].repeat(3, axis=2) for image in make_panning_frames(3)]

    def set_title(stream):
        stream.container.metadata["title"] = "cafe au lait"

    path = write_video(tmp_path / "a.mp4", images, "ffv1", "gray", prepare=set_title, format="avi")
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert compute_max_error(open_source(path), images) < 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_truncated_video_keeps_decodable_frames_and_is_reported(name, tmp_path):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, make_panning_frames(40, step=40), options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    source = open_source(path)
    assert 5 < len(list(source)) < 40
    assert source.damage


def test_frames_after_a_corrupt_packet_are_kept(tmp_path):
    path = write_video(tmp_path / "a.mov", make_panning_frames(9), "png", "rgb24")
    before, *rest = path.read_bytes().split(b"PNG\r\n")
    path.write_bytes(b"PNG\r\n".join([before, *rest[:3]]) + b"XXXXX" + b"PNG\r\n".join(rest[3:]))
    source = open_source(path)
    assert len(list(source)) == 8
    assert "cannot be decoded" in source.damage


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [("0.2", "0.5", [2, 3]), ("0:00.2", None, [2, 3, 4]), ("1f", "3f", [1, 2]), (None, "0.04s", [0])],
)
def test_frame_range_keeps_frame_names(start, end, expected, tmp_path):
    images = make_panning_frames(5, step=9)
    path = write_video(tmp_path / "a.mkv", images, times=[1000, 1040, 1200, 1230, 1500])
    frames = list(open_source(path, FrameRange(start, end)))
    assert [int(frame.name) for frame in frames] == expected
    assert compute_max_error(frames, [images[n] for n in expected]) < 20


def test_frame_ranges_of_directories_and_invalid_ranges(tmp_path):
    write_images(tmp_path, make_panning_frames(5))
    assert [frame.name for frame in open_source(tmp_path, FrameRange("1", "3f"))] == ["00001", "00002"]
    with pytest.raises(InputError, match="have no times"):
        open_source(tmp_path, FrameRange("1.5"))
    with pytest.raises(InputError, match="between the start and the end"):
        open_source(tmp_path, FrameRange("3", "2"))
    with pytest.raises(ConfigError, match="not a time"):
        FrameRange("1,5")


def test_oversized_frame_is_rejected_from_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1 Ip A1:1 C420\nFRAME\n")
    (tmp_path / "a.pgm").write_bytes(b"P5 12000 7000 255\n")
    for name in ("a.y4m", "a.pgm"):
        with pytest.raises(InputError, match="over the limit of 80 megapixels"):
            list(open_source(tmp_path / name))


def test_frame_directory_with_mixed_formats_and_hidden_files(tmp_path):
    directory = tmp_path / "мой клип"
    directory.mkdir()
    image = make_panning_frames(1)[0]
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(image)).save(directory / "frame_9.JPG", exif=exif, quality=98)
    Image.fromarray(image).convert("RGBA").save(directory / "frame_10.png")
    Image.fromarray(image[..., 0].astype(np.uint16) * 257).save(directory / "Frame_11.tiff")
    for ignored_name in (".DS_Store", "._frame_9.JPG", "Thumbs.db"):
        (directory / ignored_name).write_bytes(b"x")
    frames = list(open_source(directory))
    assert [frame.name for frame in frames] == ["frame_9", "frame_10", "Frame_11"]
    assert compute_max_error(frames, [image, image, image[..., :1]]) < 10


def test_frames_of_two_sizes_are_rejected(tmp_path):
    with pytest.raises(InputError, match="frame 00001 is 32x32, but those before it are 96x64"):
        list(open_source(write_images(tmp_path, make_panning_frames(1) + make_panning_frames(1, (32, 32)))))


def test_two_files_for_one_frame_are_rejected(tmp_path):
    write_images(write_images(tmp_path, make_panning_frames(1)), make_panning_frames(1), "{:05d}.jpg")
    with pytest.raises(InputError, match="name the same frame"):
        open_source(tmp_path)


@pytest.mark.parametrize("arrays", [[], [np.zeros((8, 8, 3))], [np.zeros((8, 8), np.uint8)]])
def test_invalid_arrays_are_rejected(arrays):
    with pytest.raises(InputError):
        list(convert_arrays_to_frames(arrays))


@pytest.mark.parametrize(
    "text",
    [
        "bear\nred car\n",
        "\ufeffbear \r\n\r\nred car",
        "/JPEGImages/480p/bear/0.jpg /Annotations/480p/bear/0.png\n\\J\\red car\\0.jpg \\A\\red car\\0.png\n",
    ],
)
def test_split_lists(text, tmp_path):
    (tmp_path / "val.txt").write_bytes(text.encode())
    assert read_split_list(tmp_path / "val.txt") == ["bear", "red car"]


def test_content_key_matches_copies_but_not_a_shared_first_frame(tmp_path):
    black = np.zeros((64, 96, 3), np.uint8)
    first, copy, other = (
        open_source(write_images(tmp_path / name, [black, *make_panning_frames(2, step=step)]))
        for name, step in dict(first=2, copy=2, other=20).items()
    )
    assert copy.matches_content_keys({first.compute_content_key()})
    assert not other.matches_content_keys({first.compute_content_key()})


def test_decimal_order_changes_the_cache_key_but_not_the_fingerprint(tmp_path):
    files = [tmp_path / name for name in ("t_0.5.png", "t_0.25.png")]  # the order of version 0.3.0
    for file in files:
        Image.new("RGB", (8, 8)).save(file)
    source = open_source(tmp_path)
    assert [frame.name for frame in source] == ["t_0.25", "t_0.5"]
    assert source.compute_fingerprint() == compute_fingerprint(files) != source.compute_cache_key()
