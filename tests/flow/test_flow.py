import cv2
import numpy as np
import pytest
import torch
from support import are_weights_equal, make_panning_frames, write_images
from torchvision.models import get_model
from torchvision.utils import flow_to_image

from oast_mm.errors import CheckpointError, InputError
from oast_mm.fileio.sources import convert_arrays_to_frames, open_source
from oast_mm.flow.estimators import RAFTFlow
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.flow.stores import FlowCache, PrecomputedFlow

DIS = dict(type="DISFlow")


def compute_median_pixels(flow):
    return np.median(flow, axis=(0, 1)) * ([96, 64] * (flow.shape[2] // 2))


def test_every_frame_of_every_shot_gets_its_own_motion():
    images = make_panning_frames(4) + make_panning_frames(3, seed=1)[::-1]
    frames = list(FlowPipeline(DIS, offsets=(1, -1)).attach_flow(convert_arrays_to_frames(images)))
    expected = [[-2, 0, 2, 0]] * 4 + [[2, 0, -2, 0]] * 3
    assert np.array([compute_median_pixels(frame.flow) for frame in frames]) == pytest.approx(
        np.array(expected), abs=0.2
    )


def test_the_model_sees_no_pan_once_the_camera_is_removed():
    frame = next(
        FlowPipeline(DIS, remove_camera=True).attach_flow(convert_arrays_to_frames(make_panning_frames(2)))
    )
    assert compute_median_pixels(np.abs(frame.motion)) == pytest.approx([0, 0], abs=0.15)


@pytest.mark.parametrize("size", [(64, 96), (1, 1), (9, 700)])
def test_a_still_scene_has_no_flow(size):
    for count in (1, 2):
        frame = next(
            FlowPipeline(DIS, remove_camera=True).attach_flow(
                convert_arrays_to_frames(make_panning_frames(1, size) * count)
            )
        )
        assert np.abs(frame.motion).max() < 1e-5


def test_the_cache_is_keyed_by_source_and_recipe(tmp_path):
    def count_computed_frames(estimator=DIS, **pipeline):
        return FlowCache(open_source(tmp_path), FlowPipeline(estimator, **pipeline)).fill_cache(range(3))

    write_images(tmp_path, make_panning_frames(3))
    assert (count_computed_frames(), count_computed_frames()) == (3, 0)
    assert count_computed_frames(offsets=(2,)) == count_computed_frames(dict(DIS, preset="fast")) == 3
    write_images(tmp_path, make_panning_frames(3, seed=1))
    assert count_computed_frames() == 3


def test_cached_flow_equals_fresh_flow(tmp_path):
    source, pipeline = (
        open_source(write_images(tmp_path, make_panning_frames(3))),
        FlowPipeline(DIS, (1, -1), True),
    )
    for cached, fresh in zip(
        FlowCache(source, pipeline).read_frames(), pipeline.attach_flow(source), strict=True
    ):
        assert np.array_equal(cached.motion, fresh.motion)


@pytest.mark.parametrize("form", ["flo", "image"])
def test_precomputed_flow(form, tmp_path):
    source, directory = (
        open_source(write_images(tmp_path / "frames", make_panning_frames(3))),
        tmp_path / "flow",
    )
    pixels = np.tile(np.float32([3, -4]), (64, 96, 1))
    image = flow_to_image(torch.from_numpy(pixels).permute(2, 0, 1)).permute(1, 2, 0).numpy()
    write_images(directory, [image] * 2 if form == "image" else [])
    if form == "flo":
        for name in ("00000", "00001"):
            cv2.writeOpticalFlow(str(directory / f"{name}.flo"), pixels)
    vectors = [
        compute_median_pixels(frame.flow)
        for frame in PrecomputedFlow(source, FlowPipeline(DIS), directory).read_frames()
    ]
    assert len(vectors) == 3
    assert vectors[2] / np.linalg.norm(vectors[2]) == pytest.approx([0.6, -0.8], abs=0.02)
    next(directory.glob("00000.*")).unlink()
    with pytest.raises(InputError, match="no flow for frame 00000"):
        PrecomputedFlow(source, FlowPipeline(DIS), directory)


@pytest.mark.parametrize(("variant", "other"), [("small", "large"), ("large", "small")])
def test_raft_from_a_weights_file(variant, other, tmp_path):
    network = get_model(f"raft_{variant}").eval()
    torch.save(network.state_dict(), tmp_path / "raft.pth")
    estimator = RAFTFlow(variant, str(tmp_path / "raft.pth"), size=(128, 160), iterations=2)
    estimator.device = torch.device("cpu")
    images = make_panning_frames(2, (128, 160))
    first, second = (torch.from_numpy(image).permute(2, 0, 1)[None] / 127.5 - 1 for image in images)
    expected = network(first, second, 2)[-1][0].permute(1, 2, 0).detach().numpy()
    assert estimator(*images) * [160, 128] == pytest.approx(expected, abs=1e-3)
    assert are_weights_equal(estimator.network.state_dict(), network.state_dict())
    with pytest.raises(CheckpointError, match="does not fit"):
        RAFTFlow(other, str(tmp_path / "raft.pth"))(*images)
