import numpy as np
import pytest
from support import make_square_mask

from oast_mm.ops.regions import touches_box_border
from oast_mm.prediction.views import CropView


def select_boxes(probability):
    return [
        view.box for view in CropView()((32, 32), probability.astype(np.float32), np.random.default_rng(0))
    ]


@pytest.mark.parametrize(
    ("probability", "count"),
    [
        (make_square_mask(left=5) | make_square_mask(left=70), 2),
        (make_square_mask(left=5) | make_square_mask(left=27), 1),  # one partially occluded object
        (make_square_mask(left=5) | make_square_mask(left=70, side=6), 1),  # below min_area_ratio
        (0.3 * make_square_mask(), 1),
        (0.05 * make_square_mask(), 0),
    ],
)
def test_crop_count(probability, count):
    assert len(select_boxes(probability)) == count


def test_crop_that_truncates_the_object_is_detected():
    (box,) = select_boxes(make_square_mask())
    assert not touches_box_border(make_square_mask(), box)
    assert touches_box_border(make_square_mask(side=40), box)
    assert not touches_box_border(make_square_mask(left=0), select_boxes(make_square_mask(left=0))[0])
