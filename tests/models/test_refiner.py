import cv2
import numpy as np
import pytest
from support import make_square_mask, make_texture

from oast_mm.models.refiners.sam2 import SAM2Refiner
from oast_mm.ops.regions import compute_mask_iou

SIZE = (160, 240)
OBJECTS = make_square_mask(SIZE, 30, 50, 50) | make_square_mask(SIZE, 150, 60, 44)
IMAGE = np.where(OBJECTS[..., None], np.uint8([240, 200, 40]), make_texture(*SIZE) // 3)
COARSE_MASK = cv2.blur(np.roll(OBJECTS, (3, 4), (0, 1)).astype(np.float32), (9, 9))


@pytest.fixture(scope="module")
def refiner():
    return SAM2Refiner(prompt_scale=0.3, thin_structure_width=7)


def test_each_component_is_refined_to_its_object(refiner):
    assert (
        compute_mask_iou(COARSE_MASK > 0.5, OBJECTS)
        < 0.8
        < 0.93
        < compute_mask_iou(refiner(IMAGE, COARSE_MASK) > 0.5, OBJECTS)
    )


def test_thin_structures_are_kept(refiner):
    coarse_mask = COARSE_MASK.copy()
    coarse_mask[10:55, 54:56] = 1
    assert (refiner(IMAGE, coarse_mask)[10:40, 54:56] > 0.5).all()


def test_coarse_mask_is_kept_below_min_iou(refiner, monkeypatch):
    monkeypatch.setattr(refiner, "min_iou", 0.97)
    assert compute_mask_iou(refiner(IMAGE, COARSE_MASK) > 0.5, COARSE_MASK > 0.5) > 0.95


def test_empty_mask_stays_empty(refiner):
    assert not refiner(IMAGE, np.zeros(SIZE, np.float32)).any()
