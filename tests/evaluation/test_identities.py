import numpy as np
import pytest
from support import make_panning_frames, make_square_mask, write_images

from oast_mm.evaluation.directories import Comparison
from oast_mm.evaluation.metrics import VideoMetric
from oast_mm.fileio.sources import open_source
from oast_mm.outputs.directory import OutputDirectory
from oast_mm.structures.frame import FrameResult
from oast_mm.structures.video_index import VideoEntry

LEFT, RIGHT = make_square_mask(left=5), make_square_mask(left=60)
NAME = "day1/cage/trial"


@pytest.fixture(params=["eval", "metric"])
def score_ids(request, tmp_path):
    """Scores id maps against objects 1 and 2 under ``davis2017``, from files or from memory."""

    def score_ids(id_maps, scores=None):
        results = [
            FrameResult(index, f"{index:05d}", ids.shape, np.float32(ids > 0), None, np.int32(ids), scores)
            for index, ids in enumerate(id_maps)
        ]
        gt_directory = write_images(tmp_path / "gt" / NAME, [np.uint8(LEFT + 2 * RIGHT)] * len(results))
        if request.param == "metric":
            metric = VideoMetric("davis2017")
            video = VideoEntry(
                NAME, tmp_path, {file.stem: (file,) for file in sorted(gt_directory.iterdir())}
            )
            metric.process(None, [dict(video=video, result=result) for result in results])
            return {name.removeprefix("davis2017/"): value for name, value in metric.evaluate(1).items()}
        output = OutputDirectory(tmp_path / "out", ["masks", "objects"], {})
        with output.open_writers(
            NAME, open_source(write_images(tmp_path / "in", make_panning_frames(1)))
        ) as write_result:
            for result in results:
                write_result(result)
        return Comparison(tmp_path / "out", tmp_path / "gt", "davis2017").build_report()

    return score_ids


def test_ids_from_255_up_are_objects(score_ids):
    report = score_ids([255 * LEFT + 1000 * RIGHT] * 2)
    assert (report["J&F"], report["id_switches"]) == (100, 0)


@pytest.mark.parametrize(("score", "expected"), [(0.9, 100), (0.1, 50)])
def test_only_the_20_best_ranked_proposals_are_matched(score_ids, score, expected):
    ids = LEFT + 40 * RIGHT
    ids[60, :20] = np.arange(2, 22)
    assert score_ids([ids], dict.fromkeys(range(2, 22), 0.5) | {1: 1.0, 40: score})["J"] == expected


def test_id_switches_ignore_frames_without_a_match(score_ids):
    poor_match = make_square_mask(left=5, side=10)
    frames = [LEFT + 2 * RIGHT, 7 * poor_match, LEFT + 2 * RIGHT, 2 * LEFT + RIGHT, 2 * LEFT + 3 * RIGHT]
    assert score_ids(frames)["id_switches"] == 3
