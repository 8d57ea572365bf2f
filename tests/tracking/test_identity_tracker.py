import copy
from itertools import batched

import numpy as np
import pytest
from PIL import Image

from oast_mm.outputs.writers import MaskWriter
from oast_mm.structures.frame import Frame
from oast_mm.structures.masks import FrameMasks
from oast_mm.structures.window import FrameWindow
from oast_mm.tracking.identity_tracker import IdentityTracker

SIZE = (120, 240)
RED, BLUE = (220, 30, 30), (30, 30, 220)


def make_masks(index, squares, side=20, shot=0, embeddings=None):
    """``squares`` are (left, top, color, pixels per frame), back to front. The flow is exact."""
    image, flow = np.full((*SIZE, 3), 128, np.uint8), np.zeros((*SIZE, 4), np.float32)
    probability, embedding = np.zeros(SIZE, np.float32), np.zeros((*SIZE, 1), np.float32)
    for number, (left, top, color, speed) in enumerate(squares):
        box = np.s_[top : top + side, left : left + side]
        image[box], probability[box], flow[box] = color, 1, np.array([speed, 0, -speed, 0]) / SIZE[1]
        embedding[box] = embeddings[number] if embeddings else 0
    frame = Frame(index, str(index), image, SIZE, shot=shot, flow=flow)
    return FrameMasks(frame, probability[None], embeddings=embedding.repeat(2, 2) if embeddings else None)


def track(masks, window_size=7, **options):
    tracker = copy.deepcopy(IdentityTracker(**options))  # as each video does
    windows = (list(batch) for batch in batched(masks, window_size, strict=False))
    return [m.to_result() for batch in windows for m in tracker(batch, FrameWindow([m.frame for m in batch]))]


@pytest.mark.parametrize("embeddings", [None, (0, 3)])
@pytest.mark.parametrize("front_top", [50, 62])
def test_ids_survive_a_crossing_or_a_full_occlusion_across_windows(embeddings, front_top):
    squares = [[(20 + 4 * t, 50, RED, 4), (180 - 4 * t, front_top, BLUE, -4)] for t in range(40)]
    results = track([make_masks(t, pair, embeddings=embeddings) for t, pair in enumerate(squares)])
    assert {
        result.labels[52, pair[0][0] + 2]
        for result, pair in zip(results[:15] + results[30:], squares[:15] + squares[30:], strict=True)
    } == {1}
    assert {
        result.labels[front_top + 18, pair[1][0] + 10] for result, pair in zip(results, squares, strict=True)
    } == {2}


def test_an_object_that_returns_keeps_its_id_and_a_different_one_gets_a_new_id():
    colors = [RED] * 3 + [None] * 20 + [BLUE] * 3 + [None] * 20 + [RED] * 3
    results = track([make_masks(t, [(0, 50, color, 0)] if color else []) for t, color in enumerate(colors)])
    assert [result.object_ids for result in results] == [{RED: (1,), BLUE: (2,), None: ()}[c] for c in colors]


def test_objects_are_recognized_after_a_cut():
    before = make_masks(0, [(10, 10, RED, 0), (200, 90, BLUE, 0)])
    after = make_masks(1, [(200, 90, RED, 0), (10, 10, BLUE, 0)], shot=1)
    assert track([before, after])[1].labels[[95, 15], [205, 15]].tolist() == [1, 2]


def test_embeddings_separate_touching_objects_but_one_noisy_frame_does_not():
    squares = [(40, 50, RED, 0), (60, 50, RED, 0)]
    for usual, unusual, expected in [((0, 3), (0, 0), (1, 2)), ((0, 0), (0, 3), (1,))]:
        masks = [make_masks(t, squares, embeddings=unusual if t == 3 else usual) for t in range(7)]
        assert {result.object_ids for result in track(masks)} == {expected}


def make_grid(count, color=RED):
    return [(12 * (k % 20), 12 * (k // 20), color, 0) for k in range(count)]


def test_ids_pass_255_and_skip_the_void_label():
    masks = [make_masks(t, make_grid(150, color), side=6, shot=t) for t, color in enumerate((RED, BLUE))]
    assert track(masks)[1].object_ids == (*range(151, 255), *range(256, 302))


def test_the_object_limit_is_reported_and_keeps_the_union():
    masks = make_masks(0, make_grid(12), side=6)
    with pytest.warns(UserWarning, match="12 objects.*max_objects of 10"):
        (result,) = track([masks], max_objects=10)
    assert len(result.object_ids) == 10
    assert np.array_equal(result.labels > 0, masks.foreground > 0.5)


def test_state_is_bounded():
    tracker = IdentityTracker(max_objects=5, max_missing_objects=5, min_similarity=2)
    for t in range(30):
        tracker([masks := make_masks(t, make_grid(5), side=6, shot=t)], FrameWindow([masks.frame]))
    assert len(tracker.manager.tracks) == 10
    assert len(tracker.manager.merge_votes) == 20


def test_saved_masks_stay_binary_when_objects_have_ids(tmp_path):
    (result,) = track([make_masks(0, make_grid(3), side=6)])
    MaskWriter(tmp_path / "masks", None).write(result, None)
    assert result.object_ids == (1, 2, 3)
    assert np.array_equal(Image.open(tmp_path / "masks" / "0.png"), 255 * result.mask)


def test_a_chain_of_nearby_components_is_one_object():
    squares = [(left, 50, RED, 0) for left in (0, 23, 46, 69, 150)]
    (result,) = track([make_masks(0, squares)])
    assert result.labels[55, [5, 28, 51, 74, 155]].tolist() == [1, 1, 1, 1, 2]
