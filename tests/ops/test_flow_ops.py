import numpy as np
import pytest
import torch
from support import make_panning_frames, make_square_mask
from torchvision.utils import flow_to_image

from oast_mm.fileio.sources import convert_arrays_to_frames
from oast_mm.ops.flow_color import convert_color_to_flow, convert_flow_to_color
from oast_mm.ops.flow_geometry import make_pixel_grid, remove_camera_motion, warp_backward
from oast_mm.ops.shots import detect_shots


def make_radial_flow():
    flow = torch.from_numpy(make_pixel_grid(40, 40) - 0.5).permute(2, 0, 1)[None]
    return flow / flow.norm(dim=1).max()


def test_flow_colors_match_torchvision():
    assert (
        convert_flow_to_color(make_radial_flow()) * 255 - flow_to_image(make_radial_flow())
    ).abs().max() < 3


def test_color_to_flow_inverts_flow_to_image():
    image = flow_to_image(make_radial_flow())[0].permute(1, 2, 0).numpy()
    assert convert_color_to_flow(image) == pytest.approx(
        make_radial_flow()[0].permute(1, 2, 0).numpy(), abs=0.025
    )


def test_camera_motion_removal_preserves_object_motion():
    object_flow = make_square_mask()[..., None] * np.float32([0.02, -0.01])
    zoom_and_pan = 0.05 * (make_pixel_grid(64, 96) - 0.5) + np.float32([0.03, 0.01])
    assert remove_camera_motion(zoom_and_pan + object_flow) == pytest.approx(object_flow, abs=1e-4)


def test_warp_backward_follows_the_flow():
    flow = np.tile(np.float32([6 / 96, 0]), (8, 12, 1))
    assert np.array_equal(
        warp_backward(make_square_mask(left=36).astype(np.float32), flow) > 0.5, make_square_mask(left=30)
    )


def get_shot_indices(images):
    return [frame.shot for frame in detect_shots(convert_arrays_to_frames(images))]


def test_hard_cut_starts_a_shot():
    assert get_shot_indices(make_panning_frames(4) + make_panning_frames(3, seed=1)) == [0, 0, 0, 0, 1, 1, 1]


def test_pans_exposure_changes_and_blank_frames_are_not_cuts():
    images = make_panning_frames(8, step=9)
    assert get_shot_indices([*images[:4], *(image // 2 for image in images[4:])]) == [0] * 8
    assert get_shot_indices([np.zeros((32, 32, 3), np.uint8)] * 4) == [0] * 4
