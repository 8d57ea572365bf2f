import cv2
import numpy as np
import pytest
from support import make_square_mask

from oast_mm.adaptation.pseudo_labels.line_segments import LineSegmentDetector, draw_segments
from oast_mm.adaptation.pseudo_labels.pseudo_label import PseudoLabel
from oast_mm.ops.views import View

SIZE = (480, 854)
ATTACHED, DETACHED = ((350, 200), (500, 20)), ((600, 400), (800, 400))


def make_scene(*lines, line_probability=0.02, noise_std=0):
    """A square object, and dark lines on which the probability is ``line_probability``."""
    image = (
        np.random.default_rng(0).normal(150, noise_std, (*SIZE, 1)).clip(0, 255).repeat(3, 2).astype(np.uint8)
    )
    probability = np.zeros(SIZE, np.float32)
    for line in lines:
        cv2.line(image, *line, (90, 90, 90), 1)
        cv2.line(probability, *line, line_probability, 7)
    return image, np.maximum(probability, make_square_mask(SIZE, left=300, top=200, side=100))


@pytest.mark.parametrize("scale", [1, 0.75])
def test_only_lines_that_point_at_the_object_are_detected(scale):
    image, probability = (
        cv2.resize(array, None, fx=scale, fy=scale) for array in make_scene(ATTACHED, DETACHED)
    )
    segments = draw_segments(LineSegmentDetector().detect_segments(image, probability), probability.shape)
    assert segments[110, 425] and segments[38, 485]
    assert not segments[:, 520:].any()


def test_line_needs_a_higher_probability_than_its_surroundings():
    assert not len(LineSegmentDetector().detect_segments(*make_scene(ATTACHED, line_probability=0)))
    image, probability = make_scene(ATTACHED)
    assert not len(LineSegmentDetector().detect_segments(image, np.maximum(probability, 0.02)))


def test_noise_gives_no_segments():
    image, _ = make_scene(noise_std=60)
    assert not len(LineSegmentDetector().detect_segments(image, make_scene(ATTACHED)[1]))


def test_segments_must_occur_in_most_frames():
    detector = LineSegmentDetector()
    detected, none = detector.detect_segments(*make_scene(ATTACHED)), detector.detect_segments(*make_scene())
    assert detector.are_persistent([detected, detected, none])
    assert not detector.are_persistent([detected, none, none])


def test_segment_is_added_to_the_target_with_extra_weight_in_any_view():
    image, probability = make_scene(ATTACHED)
    label = PseudoLabel(
        None,
        0,
        probability=np.uint8(255 * probability),
        segments=LineSegmentDetector().detect_segments(image, probability),
    )
    target, weights = label.get_target_and_weights(View((364, 364), flip=True), (182, 182))
    row, column = round(110 / 480 * 182), round((1 - 425 / 854) * 182)
    near = np.s_[row - 1 : row + 2, column - 1 : column + 2]
    assert target[near].max() > 0.8 and weights[near].max() > 5
    assert (weights[100:] == 1).all()
