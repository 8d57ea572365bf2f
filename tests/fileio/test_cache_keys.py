"""Release 0.3.0 keyed its caches by the fingerprint. That key is kept only where the pixels are unchanged."""

import av
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile
from support import make_panning_frames, make_square_mask, write_images, write_video

from oast_mm.datasets.layouts.shifted import ShiftedCopies
from oast_mm.fileio.cache import compute_digest, compute_fingerprint, get_cache_directory
from oast_mm.fileio.images import write_image
from oast_mm.fileio.sources import open_source

SD, HD = (64, 96), (32, 1280)
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SWAPPED_PROFILE = SRGB_PROFILE.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")


def assert_key_follows_pixels(source, legacy_images, is_kept):
    pairs = zip(source, legacy_images, strict=True)
    assert all(np.array_equal(frame.image, image) for frame, image in pairs) == is_kept
    assert (source.compute_cache_key() == compute_fingerprint(source.files)) == is_kept


def set_tags(**tags):
    def configure_stream(stream):
        for name, value in tags.items():
            setattr(stream.cctx, name, value)

    return configure_stream


@pytest.mark.parametrize(
    ("suffix", "mode", "options", "is_kept"),
    [
        (".jpg", "RGB", {}, True),
        (".jpg", "L", {}, True),
        (".jpg", "RGB", dict(icc_profile=SRGB_PROFILE), True),
        (".png", "RGB", {}, True),
        (".png", "P", {}, True),
        (".tif", "RGB", {}, True),
        (".jpg", "RGB", dict(icc_profile=SWAPPED_PROFILE), False),
        (".png", "RGBA", {}, False),
        (".tif", "F", {}, False),
    ],
)
def test_cache_key_of_directory_depends_on_every_header(suffix, mode, options, is_kept, tmp_path):
    first, last = map(Image.fromarray, make_panning_frames(2))
    first.save(tmp_path / "0.jpg")
    if mode == "RGBA":
        last.putalpha(128)
    last = last.convert(mode)
    (last.point(lambda value: value / 255) if mode == "F" else last).save(tmp_path / f"1{suffix}", **options)
    source = open_source(tmp_path)
    legacy_images = []
    for file in source.files:
        with Image.open(file) as image:
            legacy_images.append(np.array(image.convert("RGB")))
    assert_key_follows_pixels(source, legacy_images, is_kept)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_cache_key_of_16_bit_image_has_decoder_version(name, tmp_path):
    write_image(tmp_path / name, make_panning_frames(1)[0].astype(np.uint16) * 16)
    assert open_source(tmp_path).compute_cache_key() != compute_fingerprint([tmp_path / name])


def test_cache_key_decodes_no_image(tmp_path, monkeypatch):
    files = [tmp_path / "0.jpg", tmp_path / "1.png"]
    for file, image in zip(files, make_panning_frames(2), strict=True):
        write_image(file, image)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("an image was decoded"))
    assert open_source(tmp_path).compute_cache_key() == compute_fingerprint(files)


@pytest.mark.parametrize(
    ("name", "size", "prepare", "is_kept"),
    [
        ("sd.mp4", SD, None, True),
        ("sd.ts", SD, None, True),
        ("tagged_hd.mp4", HD, set_tags(colorspace=1), True),
        ("rotated.mp4", SD, lambda stream: stream.set_display_rotation(90), True),
        ("mirrored.mp4", SD, lambda stream: stream.set_display_rotation(0, hflip=True), False),
        ("untagged_hd.mp4", HD, None, False),
        ("interlaced.mp4", SD, set_tags(options={"x264-params": "tff=1"}), False),
    ],
)
def test_cache_key_of_video(name, size, prepare, is_kept, tmp_path):
    path = write_video(tmp_path / name, make_panning_frames(3, size), prepare=prepare)
    with av.open(path) as container:
        legacy_images = [
            np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
            for frame in container.decode(video=0)
        ]
    assert_key_follows_pixels(open_source(path), legacy_images, is_kept)


def test_cache_key_of_transport_stream_depends_on_later_frames(tmp_path):
    interlace = set_tags(options={"x264-params": "tff=1"})
    parts = [
        write_video(tmp_path / "part.ts", make_panning_frames(3), prepare=p).read_bytes()
        for p in (None, interlace)
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert open_source(path).compute_cache_key() != compute_fingerprint([path])


def test_cache_key_of_wide_gamut_video_has_decoder_version(tmp_path):
    path = write_video(tmp_path / "p3.mp4", make_panning_frames(2), prepare=set_tags(color_primaries=12))
    assert open_source(path).compute_cache_key() != compute_fingerprint([path])


@pytest.mark.parametrize(("form", "is_kept"), [("color", True), ("gray", False), ("16-bit", False)])
def test_cache_key_of_shifted_copies_depends_on_mask_form(form, is_kept, tmp_path):
    frames = write_images(tmp_path / "frames" / "a", make_panning_frames(1))
    (mask_path := tmp_path / "masks" / "a" / "00000.png").parent.mkdir(parents=True)
    mask = Image.fromarray(make_square_mask().astype(np.uint16 if form == "16-bit" else np.uint8))
    if form != "16-bit":
        mask.putpalette([0, 0, 0, 128, 0, 0] if form == "color" else [0, 0, 0, 40, 40, 40])
    mask.save(mask_path)
    ShiftedCopies(dict(type="VideoFolder", root=frames.parent, masks=tmp_path / "masks"), "ripples")
    frame_keys = [compute_fingerprint(frames.iterdir())]
    legacy_key = compute_digest("ripples", frame_keys, compute_fingerprint([mask_path]))
    assert (get_cache_directory("shifted") / legacy_key).exists() == is_kept
