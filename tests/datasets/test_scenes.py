import numpy as np
import pytest

from oast_mm.datasets.scene_dataset import SceneDataset
from oast_mm.datasets.scenes.distractors import add_captions
from oast_mm.datasets.scenes.library import find_empty_box
from oast_mm.datasets.scenes.scene import Scene
from oast_mm.datasets.scenes.sprites import Sprite, Trajectory, draw_shadow, draw_sprite

FLOW = dict(estimator=dict(type="DISFlow", max_size=128), offsets=(1, -1), background=dict(reference_count=2))
WHITE_SQUARE = Sprite(np.full((20, 20, 4), 255, np.uint8))


def make_scene():
    return Scene.from_image(np.full((100, 160, 3), 100, np.uint8), [-2, 0, 3])


def test_a_sprite_follows_its_trajectory_and_its_mask_matches_its_pixels():
    scene, trajectory = make_scene(), Trajectory.make_static(np.array([49.5, 39.5]))
    trajectory.velocity[:] = 5, -2
    mask = draw_sprite(scene, WHITE_SQUARE, trajectory)
    assert np.array_equal(mask, scene.frames[0][..., 0] > 170)
    for time, frame in scene.frames.items():
        center = np.argwhere(frame[..., 0] > 170).mean(axis=0)
        np.testing.assert_allclose(center, (39.5 - 2 * time, 49.5 + 5 * time), atol=0.1)


def test_shadows_and_captions_are_background():
    scene = make_scene()
    draw_shadow(scene, WHITE_SQUARE, Trajectory.make_static(np.array([50, 40])), np.array([0.5, 0.6, 0.5]))
    assert scene.frames[0].min() == pytest.approx(50, abs=2)
    assert not scene.instance_map.any()
    scene = make_scene()
    scene.add_instance(np.ones(scene.size, bool), 1)
    add_captions(scene, np.random.default_rng(1))
    is_caption = np.abs(scene.frames[0] - 100.0).max(axis=2) > 75
    assert is_caption.any()
    assert not scene.subject_map[is_caption].any()


def test_an_empty_box_avoids_the_mask():
    mask, rng = np.zeros((100, 200), bool), np.random.default_rng(0)
    mask[:, 60:90] = True
    assert not any(mask[find_empty_box(mask, rng)].any() for _ in range(10))
    assert find_empty_box(np.ones_like(mask), rng) is None


def test_a_scene_depends_only_on_its_index_and_is_cached():
    dataset = SceneDataset([dict(type="GeneratedClips")], FLOW, scene_count=12)
    scenes = [dataset[index] for index in range(12)]
    for scene in scenes:
        assert scene["gt_instance_map"][scene["gt_seg_map"] == 1].all()
    assert len({int(scene["gt_instance_map"].max()) for scene in scenes}) > 2
    (dataset.directory / "3.npz").unlink()
    assert dataset.fill_cache() == 1
    recomposed = dataset[3]
    assert all(np.array_equal(recomposed[key], scenes[3][key]) for key in ("img", "flow", "change"))
    assert len(list(dataset.directory.glob("*.npz"))) == 12
