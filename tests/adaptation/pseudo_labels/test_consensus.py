import cv2
import numpy as np
import pytest
import torch

from oast_mm.adaptation.pseudo_labels.consensus import FrameFeatures, ShotConsensus

GRID = 26
APPEARANCES = torch.randn(
    3, 32, GRID, GRID, generator=torch.Generator().manual_seed(0)
)  # background, two objects


def make_frame_features(first_column, second_column=None, masked=(0,)):
    """Each object is 4x4 tokens, with the same features at any position."""
    features, probability = APPEARANCES[0].clone(), np.zeros((GRID, GRID), np.float32)
    for object_index, (row, column) in enumerate([(4, first_column), (16, second_column)]):
        if column is not None:
            features[:, row : row + 4, column : column + 4] = APPEARANCES[object_index + 1, :, :4, :4]
            probability[row : row + 4, column : column + 4] = object_index in masked
    return FrameFeatures.from_prediction(
        features, cv2.resize(probability, (104, 104), interpolation=cv2.INTER_NEAREST)
    )


def correct_masks(frames):
    frame_maps = ShotConsensus().compute_maps(frames)
    return np.array(
        [maps.clip_probability(f.probability) > 0.5 for maps, f in zip(frame_maps, frames, strict=True)]
    )


def test_rarely_masked_distractor_is_removed():
    masks = correct_masks([make_frame_features(n, 10, masked=(0, 1) if n == 3 else (0,)) for n in range(8)])
    assert np.array_equal(masks[3], make_frame_features(3).probability > 0.5)


def test_object_missed_in_one_frame_is_recovered():
    masks = correct_masks([make_frame_features(n, masked=() if n == 3 else (0,)) for n in range(8)])
    assert masks[3][make_frame_features(3).probability > 0.5].mean() == pytest.approx(1, abs=0.05)


def test_similar_distractor_beside_the_object_is_not_added():
    frames = [make_frame_features(n) for n in range(8)]
    frames[3].tokens[16:20, 10:14] = frames[3].tokens[4:8, 3:7]
    assert np.array_equal(correct_masks(frames)[3], frames[3].probability > 0.5)


@pytest.mark.parametrize("masked", [(), (0, 1)])
def test_consensus_preserves_consistent_masks(masked):
    frames = [make_frame_features(n, 20 - n, masked) for n in range(8)]
    assert np.array_equal(correct_masks(frames), [frame.probability > 0.5 for frame in frames])


def test_late_object_in_an_empty_shot_is_kept():
    frames = [make_frame_features(n if n > 9 else None) for n in range(12)]
    assert np.array_equal(correct_masks(frames), [frame.probability > 0.5 for frame in frames])


def test_object_that_replaces_another_is_kept():
    frames = [make_frame_features(n) for n in range(10)] + [
        make_frame_features(None, n, masked=(1,)) for n in range(2)
    ]
    assert np.array_equal(correct_masks(frames)[10:], [frame.probability > 0.5 for frame in frames[10:]])
