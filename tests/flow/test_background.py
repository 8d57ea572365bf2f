import cv2
import numpy as np
import pytest

from oast_mm.fileio.sources import convert_arrays_to_frames
from oast_mm.flow.background import MedianBackground
from oast_mm.flow.pipeline import FlowPipeline

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 200, (24, 40, 3), np.uint8), (400, 240))


def make_frame(time, pan_speed):
    """A white square that moves 6 pixels per frame, and covers [100:120, 150:170] at time 0."""
    left = 40 + pan_speed * time
    frame = TEXTURE[:, left : left + 320].copy()
    frame[100:120, 150 + 6 * time : 170 + 6 * time] = 255
    return frame


@pytest.mark.parametrize("pan_speed", [0, 2])
def test_change_marks_the_object_but_not_the_camera_motion(pan_speed):
    change = MedianBackground()(
        make_frame(0, pan_speed), {t: make_frame(t, pan_speed) for t in range(-12, 13)}
    )
    is_changed = change[..., 0] > 150
    assert is_changed[100:120, 150:170].mean() > 0.95
    assert is_changed.sum() < 1.3 * 20 * 20
    assert change[120, 160, 2] == 255


def test_a_single_image_has_no_change():
    assert not MedianBackground()(make_frame(0, 0), {0: make_frame(0, 0)}).any()


def test_references_never_cross_a_cut():
    images = [TEXTURE] * 4 + [np.ascontiguousarray(TEXTURE[::-1, ::-1])] * 4
    pipeline = FlowPipeline(dict(type="DISFlow"), background={})
    frames = list(pipeline.attach_flow(convert_arrays_to_frames(images)))
    assert [frame.shot for frame in frames] == [0] * 4 + [1] * 4
    assert not any(frame.change[..., :2].any() for frame in frames)
