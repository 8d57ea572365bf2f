from statistics import harmonic_mean

import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt
from support import make_square_mask, write_images

from oast_mm.errors import InputError
from oast_mm.evaluation.directories import Comparison
from oast_mm.evaluation.region import compute_decay, compute_j_and_f
from oast_mm.evaluation.saliency import compute_saliency_scores
from oast_mm.evaluation.shift import compute_distribution_shift

EMPTY, LEFT, RIGHT = make_square_mask(side=0), make_square_mask(left=5), make_square_mask(left=60)


@pytest.fixture
def score_masks(tmp_path):
    def score_masks(pred_masks, gt, protocol):
        write_images(tmp_path / "pred" / "clip", [np.uint8(mask) for mask in pred_masks])
        write_images(tmp_path / "gt" / "clip", [np.uint8(mask) for mask in gt])
        return Comparison(tmp_path / "pred", tmp_path / "gt", protocol).build_report()

    return score_masks


def test_empty_masks():
    assert compute_j_and_f(EMPTY, EMPTY) == (1, 1)
    assert (
        compute_j_and_f(LEFT, EMPTY) == compute_j_and_f(EMPTY, LEFT) == compute_j_and_f(LEFT, RIGHT) == (0, 0)
    )


def test_the_boundary_tolerance_is_one_pixel_at_this_size():
    assert compute_j_and_f(make_square_mask(left=6), LEFT) == (19 / 21, 1)
    assert compute_j_and_f(make_square_mask(left=7), LEFT)[1] < 0.7


def test_decay_past_256_frames():
    assert compute_decay(np.linspace(1, 0, 1001)) == pytest.approx(0.75)


@pytest.mark.parametrize(("protocol", "expected"), [("davis2016", 50), ("labelled", 25), ("fbms", 100 / 3)])
def test_which_frames_count(score_masks, protocol, expected):
    assert score_masks([RIGHT, LEFT, LEFT, RIGHT], [LEFT, LEFT, EMPTY, LEFT], protocol)["J"] == pytest.approx(
        expected
    )


def test_proposals_are_matched_one_to_one(score_masks):
    gt = [LEFT + 2 * RIGHT, LEFT]
    assert (
        score_masks([3 * LEFT + RIGHT + 2 * make_square_mask(top=45), 3 * LEFT], gt, "davis2017")["J&F"]
        == 100
    )
    rows = score_masks([LEFT | RIGHT, LEFT], gt, "davis2017")["videos"]
    assert (rows["clip_1"]["J"], rows["clip_2"]["J"]) == (75, 50)


def test_void_is_ignored(score_masks):
    assert score_masks([LEFT | RIGHT], [LEFT + 255 * RIGHT], "davis2017")["J&F"] == 100


def test_nothing_is_skipped_silently(score_masks, tmp_path):
    with pytest.raises(InputError, match=r"no prediction for .*00001\.png"):
        score_masks([LEFT], [LEFT, LEFT], "labelled")
    with pytest.raises(InputError, match="its prediction is 96x32"):
        score_masks([LEFT, LEFT[:32]], [LEFT, LEFT], "labelled")
    with pytest.raises(InputError, match="at least three"):
        score_masks([LEFT, LEFT], [LEFT, LEFT], "davis2016")
    write_images(tmp_path / "pred" / "extra", [LEFT])
    assert score_masks([LEFT, LEFT], [LEFT, LEFT], "labelled")["unscored"] == ["extra"]
    write_images(tmp_path / "gt" / "forgotten", [LEFT])
    with pytest.raises(InputError, match="forgotten"):
        score_masks([], [], "labelled")


@pytest.mark.parametrize("gt", [EMPTY, ~EMPTY, LEFT, make_square_mask(left=95, top=63)])
def test_a_perfect_saliency_map(gt):
    scores = compute_saliency_scores(gt.astype(np.uint8) * 255, gt)
    assert (scores.structure, scores.error) == pytest.approx((1, 0))


def test_the_shift_is_the_same_at_any_scale():
    values = np.random.default_rng(0).standard_normal((20000, 3))
    assert compute_distribution_shift(values, values) == pytest.approx(0)
    assert compute_distribution_shift(50 * values, 50 * (values + 2)) == pytest.approx(4 / 6, rel=0.02)
    assert compute_distribution_shift(np.zeros((5, 3)), np.ones((5, 3))) == 1


@given(st.integers(1, 500), st.integers(1, 500), st.integers(0, 1000))
def test_boundary_accuracy_equals_its_definition_by_distances(height, width, seed):
    coarse = np.random.default_rng(seed).random((2, 5, 5), np.float32)
    masks = [cv2.resize(values, (width, height)) > 0.5 for values in coarse]
    padded = [np.pad(mask, ((0, 1), (0, 1)), mode="edge") for mask in masks]
    edges = [
        (m ^ p[:-1, 1:]) | (m ^ p[1:, :-1]) | (m ^ p[1:, 1:]) for m, p in zip(masks, padded, strict=True)
    ]
    assume(all(edge.any() for edge in edges))
    radius = np.ceil(0.008 * np.hypot(height, width))
    ratios = [np.mean(distance_transform_edt(~other)[edge] <= radius) for edge, other in (edges, edges[::-1])]
    assert compute_j_and_f(*masks)[1] == pytest.approx(harmonic_mean(list(map(float, ratios))))
