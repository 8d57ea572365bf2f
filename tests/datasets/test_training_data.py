from itertools import islice
from unittest import mock

import numpy as np
import pytest
from support import make_panning_frames, make_square_mask, make_texture, write_images, write_video

from oast_mm.datasets.frame_dataset import FrameDataset, SeededIndex
from oast_mm.datasets.samplers import SeededInfiniteSampler
from oast_mm.errors import InputError

FLOW = dict(estimator=dict(type="DISFlow"))
CLIPS = dict(type="GeneratedClips", clips=2, frames=4)
VIEW = dict(type="RandomView", size=(64, 96))


def write_panning_video(root, mask_name="{:05d}.png"):
    write_video(root / "videos" / "a.mp4", make_panning_frames(4))
    write_images(root / "masks" / "a", [make_square_mask(left=5)], mask_name)
    return dict(type="VideoFolder", root=root / "videos", masks=root / "masks")


def test_flip_transforms_mask_and_flow(tmp_path):
    sample = FrameDataset(
        [write_panning_video(tmp_path)], FLOW, [dict(VIEW, flip_prob=1, crop=1, max_angle=0)]
    )[0]
    assert np.array_equal(sample["gt_seg_map"], make_square_mask(left=5)[:, ::-1])
    assert np.median(sample["flow"][..., 0]) * 96 == pytest.approx(2, abs=0.2)


def test_mask_index_beyond_the_video_is_rejected(tmp_path):
    with pytest.raises(InputError, match="has only 4 frames"):
        FrameDataset([write_panning_video(tmp_path, "9{}.png")], FLOW)


def test_frame_sampling_options():
    assert len(FrameDataset([CLIPS], FLOW)) == 9
    assert (
        len(
            FrameDataset(
                [dict(CLIPS, frame_stride=2), dict(CLIPS, max_frames_per_video=2, repeat_count=3)], FLOW
            )
        )
        == 5 + 12
    )
    assert "gt_seg_map" not in FrameDataset([CLIPS], FLOW, labelled=False)[0]


@pytest.mark.parametrize("deterministic", [False, True])
def test_seed_controls_augmentation_unless_it_is_deterministic(deterministic):
    dataset = FrameDataset(
        [dict(CLIPS, repeat_count=2)], FLOW, [VIEW], deterministic_augmentation=deterministic
    )
    first, repeated, reseeded, other_repetition = (
        dataset[SeededIndex(*d)]["img"] for d in ((0, 1), (0, 1), (0, 2), (1, 2))
    )
    assert np.array_equal(first, repeated)
    assert np.array_equal(first, reseeded) == deterministic
    assert not np.array_equal(first, other_repetition)


def test_synthetic_motion_moves_the_labeled_objects(tmp_path):
    write_images(tmp_path / "images", [make_texture(64, 96)])
    write_images(tmp_path / "masks", [make_square_mask(left=2, top=2, side=24)])
    static_images = dict(type="Stills", root=tmp_path)
    paste = dict(type="PasteObject", source=static_images, prob=1, scale=(0.3, 0.4))
    dataset = FrameDataset(
        [static_images], FLOW, [VIEW, paste, dict(type="SyntheticMotion")], deterministic_augmentation=True
    )
    samples = [dataset[SeededIndex(0, seed)] for seed in range(30)]
    assert all(np.array_equal(sample["img"], samples[0]["img"]) for sample in samples)
    labels = np.array([sample["gt_seg_map"] == 1 for sample in samples])
    assert len({mask.tobytes() for mask in labels}) == 3  # either object, or both
    magnitudes = np.array(
        [(magnitude := np.linalg.norm(s["flow"], axis=2)) / magnitude.max() for s in samples]
    )
    assert magnitudes[labels].mean() > 2 * magnitudes[labels.any(axis=0) & ~labels].mean()


def test_sampler_stages_sharding_and_resume():
    dataset = FrameDataset([CLIPS, CLIPS], FLOW)
    stages = [dict(epochs=1, sources=[0, 1]), dict(epochs=2, sources=[0])]
    stream = list(islice(SeededInfiniteSampler(dataset, 0, stages), 36))
    assert sorted(index.sample for index in stream[:18]) == list(range(18))
    assert sorted(index.sample for index in stream[18:]) == sorted([*range(9)] * 2)
    with mock.patch("oast_mm.datasets.samplers.get_dist_info", return_value=(1, 2)):
        second_rank = SeededInfiniteSampler(dataset, 0, stages)
    second_rank.skip(4)
    assert len(second_rank) == 18
    assert list(islice(second_rank, 14)) == stream[1::2][4:]
