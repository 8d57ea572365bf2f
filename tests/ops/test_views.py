import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_square_mask, make_texture

from oast_mm.ops.regions import compute_bounding_box, compute_mask_iou
from oast_mm.ops.views import View

SIZE = (120, 160)
box_starts, box_ends = st.floats(0, 0.2), st.floats(0.8, 1)
views = st.builds(
    View,
    size=st.tuples(st.integers(80, 200), st.integers(80, 200)),
    box=st.tuples(box_starts, box_starts, box_ends, box_ends),
    flip=st.booleans(),
    angle=st.floats(-30, 30),
)


def compute_centroid(weights):
    moments = cv2.moments(weights)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


@given(views, st.integers(-8, 8), st.integers(-8, 8))
def test_warped_flow_matches_warped_object_displacement(view, dx, dy):
    before, after = (
        view.warp_map(cv2.blur(make_square_mask(SIZE, 70 + x, 50 + y).astype(np.float32), (7, 7)))
        for x, y in ((0, 0), (dx, dy))
    )
    flow = np.tile(np.float32([dx / SIZE[1], dy / SIZE[0], -dx / SIZE[1], -dy / SIZE[0]]), (30, 40, 1))
    forward, backward = view.flow(flow)[10, 10].reshape(2, 2) * view.size[::-1]
    assert forward == pytest.approx(compute_centroid(after) - compute_centroid(before), abs=0.15)
    assert backward == pytest.approx(-forward)


@given(views)
def test_unwarp_inverts_warp(view):
    mask = make_square_mask(SIZE, 50, 40, 40)
    restored, valid_mask = view.unwarp_map(view.warp_map(mask.astype(np.float32)), SIZE)
    assert compute_mask_iou(restored * valid_mask > 0.5, mask) > 0.97


def test_valid_mask_equals_the_crop_box():
    _, valid_mask = View((32, 32), (0.25, 0.5, 0.75, 1.0)).unwarp_map(np.ones((8, 8), np.float32), SIZE)
    assert compute_bounding_box(valid_mask > 0) == (0.25, 0.5, 0.75, 1.0)


def test_flip_is_exact():
    image = make_texture(*SIZE)
    assert np.array_equal(View(SIZE, flip=True).image(image), image[:, ::-1])


def test_color_factors():
    image = make_texture(*SIZE)
    assert View(SIZE, color_factors=(0.5, 1, 1)).image(image) == pytest.approx(image / 2, abs=0.51)
    assert np.ptp(View(SIZE, color_factors=(1, 1, 0)).image(image), axis=2).max() == 0


def test_downscaling_does_not_alias():
    stripes = np.tile(np.uint8([0, 255])[None, :, None], (600, 450, 3))
    assert View((60, 100)).image(stripes).std() < 20
