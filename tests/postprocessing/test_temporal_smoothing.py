import numpy as np
import pytest
from support import make_panning_frames, make_square_mask

from oast_mm.fileio.sources import convert_arrays_to_frames
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.postprocessing.temporal_smoothing import TemporalSmoothing
from oast_mm.structures.masks import FrameMasks
from oast_mm.structures.window import FrameWindow

GT_MASKS = [[make_square_mask(left=40 - 4 * index, top=top) for top in (5, 35)] for index in range(5)]


@pytest.fixture(scope="module")
def masks():
    """Two objects, of which the second is missing in frame 2."""
    frames = FlowPipeline(dict(type="DISFlow"), (1, -1)).attach_flow(
        convert_arrays_to_frames(make_panning_frames(5, step=4))
    )
    masks = [FrameMasks(frame, np.float32(GT_MASKS[frame.index]), (1, 2)) for frame in frames]
    masks[2].probabilities[1] = 0
    return masks


def test_single_frame_dropout_is_filled_at_the_objects_position(masks):
    for item in TemporalSmoothing(0.7)(masks, FrameWindow([])):
        assert (
            min(map(compute_mask_iou, item.probabilities > 0.5, GT_MASKS[item.frame.index], strict=True))
            > 0.9
        )


@pytest.mark.parametrize("split_index", [1, 2, 4])
def test_result_does_not_depend_on_window_boundaries_or_the_previous_shot(masks, split_index):
    smoothing = TemporalSmoothing()
    expected = smoothing(masks, FrameWindow([]))
    results = smoothing(masks[:split_index], FrameWindow([], ends_shot=False))
    results += smoothing(masks[split_index:], FrameWindow([], starts_shot=False))
    assert np.array_equal([item.probabilities for item in results], [item.probabilities for item in expected])
