from dataclasses import replace

import numpy as np
import pytest
from support import make_panning_frames, make_square_mask

from oast_mm.fileio.sources import convert_arrays_to_frames
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.inference.keyframes import Interval, KeyframeScheduler
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.structures.frame import Frame
from oast_mm.structures.masks import FrameMasks

SCHEDULER = KeyframeScheduler(gap=4, learn_from=13)


def make_frame_masks(masks, images):
    frames = FlowPipeline(dict(type="DISFlow"), (1, -1)).attach_flow(convert_arrays_to_frames(images))
    return [FrameMasks(frame, np.float32([masks[frame.index]])) for frame in frames]


def make_interval(items):
    return Interval(items[0], [item.frame for item in items[1:-1]], items[-1])


def make_frames(count):
    return [Frame(index, str(index), np.empty((1, 1, 3), np.uint8), (1, 1)) for index in range(count)]


def test_consistent_masks_are_interpolated_without_the_network():
    masks = [make_square_mask(left=40 - 4 * index) for index in range(5)]
    results = SCHEDULER.interpolate_masks(
        make_interval(make_frame_masks(masks, make_panning_frames(5, step=4)))
    )
    assert [item.frame.index for item in results] == [1, 2, 3]
    assert min(compute_mask_iou(item.foreground > 0.5, masks[item.frame.index]) for item in results) > 0.9


def test_bisection_finds_the_frame_where_the_mask_changes():
    items = make_frame_masks(
        [make_square_mask(left=10)] * 2 + [make_square_mask(left=60)] * 3, make_panning_frames(5, step=0)
    )
    interval = make_interval(items)
    request = SCHEDULER.interpolate_masks(interval)
    assert (request.frame.index, request.is_reliable) == (2, False)
    first, second = map(SCHEDULER.interpolate_masks, interval.split_at(items[2]))
    assert first.frame.index == 1
    assert np.array_equal(second[0].foreground > 0.5, make_square_mask(left=60))


@pytest.mark.parametrize(("keyframe_count", "expected"), [(10, {6, 18, 30}), (13, set()), (4, set())])
def test_middle_frames_fill_the_training_set_up_to_learn_from(keyframe_count, expected):
    (window,) = SCHEDULER.split_windows(make_frames(4 * keyframe_count - 3), None)
    assert {frame.index for frame in window.training_frames} == set(
        range(0, 4 * keyframe_count, 4)
    ) | expected


def test_windows_end_at_keyframes_and_at_cuts():
    frames = [replace(frame, shot=frame.index // 15) for frame in make_frames(20)]
    windows = list(SCHEDULER.split_windows(frames, 2))
    assert [frame.index for window in windows for frame in window.frames] == list(range(20))
    assert [
        (sorted(window.keyframe_indices), window.starts_shot, window.ends_shot) for window in windows
    ] == [
        ([0, 4], True, False),
        ([8, 12], False, False),
        ([14], False, True),
        ([15, 19], True, True),
    ]
