"""Regression guard on each bundled model's region similarity J, on development clips."""

from statistics import mean

import pytest
from support import DATA, needs_data

from oast_mm import Inferencer
from oast_mm.fileio.masks import VOID, get_foreground, read_objects
from oast_mm.ops.regions import compute_mask_iou

CLIPS = ("sbi2015-ibmtest2", "sbi2015-cavignal", "ucsd-rain")
FRAME_COUNTS = dict(fast=14, balanced=6, best=2)
# Minimum mean J in percent on each of CLIPS: 4 to 5 below the measured value, to allow for other CPUs.
MIN_SCORES = dict(
    fast=(79, 86, 84),
    balanced=(79, 88, 89),
    best=(80, 90, 89),
)


def compute_clip_score(inferencer, clip, frame_count):
    scores = []
    for result in inferencer(DATA / "development" / "frames" / clip, end=f"{frame_count}f"):
        labels = read_objects([DATA / "development" / "masks" / clip / f"{result.name}.png"])
        valid_mask = labels != VOID
        scores.append(compute_mask_iou(result.mask & valid_mask, get_foreground(labels) & valid_mask))
    assert len(scores) == frame_count
    return 100 * mean(scores)


@needs_data
@pytest.mark.parametrize("model", MIN_SCORES)
def test_region_similarity_on_development_clips(model):
    inferencer = Inferencer(model)
    scores = [compute_clip_score(inferencer, clip, FRAME_COUNTS[model]) for clip in CLIPS]
    assert all(score >= minimum for score, minimum in zip(scores, MIN_SCORES[model], strict=True)), scores
