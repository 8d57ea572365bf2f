import cv2
import numpy as np
import pytest
from PIL import Image
from support import DATA, make_square_mask, needs_data

from oast_mm.errors import InputError
from oast_mm.fileio.masks import (
    VOID,
    build_davis_palette,
    get_foreground,
    merge_objects,
    read_labels,
    write_labels,
)
from oast_mm.fileio.stored_masks import CocoMask

MASK = make_square_mask(left=32, top=16, side=32)
GRAY = MASK.astype(np.uint8) * 255


def make_palette_image(indices, colors):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colors)
    return image


FORMS = {
    "0-1.png": Image.fromarray(MASK.astype(np.uint8)),
    "0-255.png": Image.fromarray(GRAY),
    "one-bit.png": Image.fromarray(MASK),
    "sixteen-bit.png": Image.fromarray(MASK.astype(np.uint16) * 65535),
    "rgb.bmp": Image.fromarray(GRAY).convert("RGB"),
    "gray-alpha.png": Image.fromarray(GRAY).convert("LA"),
    "alpha-only.png": Image.fromarray(np.dstack([np.zeros((64, 96, 3), np.uint8), GRAY])),
    "palette.png": make_palette_image(MASK, [0, 0, 0, 128, 0, 0]),
    "gray-palette.png": Image.fromarray(GRAY).convert("P"),
    "lossy.jpg": Image.fromarray(GRAY),
    "soft-edge.png": Image.fromarray(cv2.blur(GRAY, (3, 1))),
    "gray-region.pgm": Image.fromarray(GRAY // 3),
    "red-on-black.png": Image.fromarray(MASK[..., None] * np.uint8([128, 0, 0])),
    "red-on-white_gt.ppm": Image.fromarray(255 - MASK[..., None] * np.uint8([0, 255, 255])),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_mask(name, tmp_path):
    FORMS[name].save(tmp_path / name)
    assert np.array_equal(get_foreground(read_labels(tmp_path / name)), MASK)


@pytest.mark.parametrize(("name", "is_object"), [("full.png", True), ("empty_gt.ppm", False)])
def test_white_image_is_foreground_except_in_fbms(name, is_object, tmp_path):
    Image.new("RGB", (8, 8), "white").save(tmp_path / name)
    assert (get_foreground(read_labels(tmp_path / name)) == is_object).all()


def test_corrupt_file_error_names_the_file(tmp_path):
    (tmp_path / "bad.png").write_bytes(b"\x89PNG\r\n\x1a\nnothing")
    with pytest.raises(InputError, match=r"bad\.png"):
        read_labels(tmp_path / "bad.png")


@needs_data
@pytest.mark.parametrize(
    ("name", "areas", "void"),
    [
        ("davis-bear-00077.png", [46035], 0),
        ("davis2017-tennis-00000.png", [362, 17015], 225),
        ("ducks01_0001_gt.ppm", [2133, 2564, 3331, 3530, 3716], 0),
    ],
)
def test_real_odd_masks(name, areas, void):
    counts = np.bincount(read_labels(DATA / "odd-masks" / name).ravel(), minlength=256)
    assert (sorted(counts[1:VOID][counts[1:VOID] > 0]), counts[VOID]) == (areas, void)


@pytest.mark.parametrize("ids", [[0, 7], [0, 7, 40], [0, 255], [3, 255, 256], [0, 1, 60000]])
def test_object_ids_read_back(ids, tmp_path):
    write_labels(tmp_path / "a.png", np.int32([ids]))
    labels = read_labels(tmp_path / "a.png")
    assert labels.tolist() == [ids]
    assert merge_objects(labels).tolist() == [[int(value > 0) for value in ids]]


@pytest.mark.parametrize("palette", [[0, 0, 0] * 3, [255, 255, 255, 9, 9, 9, 0, 0, 0]])
def test_palette_indices_are_labels_whatever_the_colors(palette, tmp_path):
    make_palette_image(2 * MASK, palette).save(tmp_path / "a.png")
    assert np.array_equal(read_labels(tmp_path / "a.png"), 2 * MASK)


def test_davis_palette():
    colors = build_davis_palette()[[1, 2, 7, 9, 255]].tolist()
    assert colors == [[128, 0, 0], [0, 128, 0], [128, 128, 128], [192, 0, 0], [224, 224, 192]]


@pytest.mark.parametrize(("extra", "area"), [([], 0), ([[30, 20, 50, 20, 50, 40, 30, 40]], 400)])
def test_polygons_of_fewer_than_three_points_are_ignored(extra, area, tmp_path):
    Image.new("RGB", (96, 64)).save(tmp_path / "a.png")
    assert CocoMask(tmp_path / "a.png", [[[10, 10, 20, 20], [5, 5], *extra]]).read().sum() == area
