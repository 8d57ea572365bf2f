from contextlib import closing

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import make_panning_frames, make_square_mask, write_images, write_video

from oast_mm.fileio.sources import open_source
from oast_mm.outputs.coco import CocoWriter
from oast_mm.structures.frame import FrameResult

LEFT, RIGHT = make_square_mask(left=5), make_square_mask(left=60)


def write_coco(video):
    source, path = open_source(video), video.with_name("coco.json")
    object_ids, scores = np.int32(3 * LEFT + 300 * RIGHT), {3: 0.5, 300: 0.75}
    with closing(CocoWriter(path, source)) as writer:
        for frame in source:
            probability = np.float32(LEFT | RIGHT) * (frame.index != 1)
            writer.write(
                FrameResult(frame.index, frame.name, frame.size, probability, None, object_ids, scores), None
            )
    return COCO(path)


def test_each_object_has_an_annotation_with_its_track_id_and_score(tmp_path):
    coco = write_coco(write_images(tmp_path / "clip", make_panning_frames(3), "shot.{}.jpg"))
    assert [image["file_name"] for image in coco.imgs.values()] == ["shot.0.jpg", "shot.1.jpg", "shot.2.jpg"]
    assert [(a["image_id"], a["track_id"], a["score"]) for a in coco.anns.values()] == [
        (0, 3, 0.5), (0, 300, 0.75), (2, 3, 0.5), (2, 300, 0.75)
    ]  # fmt: skip
    assert (coco.anns[4]["bbox"], coco.anns[4]["attributes"]["track_id"]) == ([60, 20, 20, 20], 300)
    assert np.array_equal(coco.annToMask(coco.anns[4]), RIGHT)


def test_cocoeval_scores_the_output_against_itself(tmp_path):
    coco = write_coco(write_video(tmp_path / "00000.mp4", make_panning_frames(3)))
    assert coco.imgs[0]["file_name"] == "00000.png"
    evaluator = COCOeval(coco, coco.loadRes([dict(annotation) for annotation in coco.anns.values()]), "segm")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    assert evaluator.stats[0] == pytest.approx(1)
