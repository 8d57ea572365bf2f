import numpy as np
from support import write_images

from oast_mm.apis.label_propagation import LabelPropagator
from oast_mm.cli.main import main
from oast_mm.datasets.layouts.directories import VideoFolder
from oast_mm.datasets.layouts.generated import GeneratedClips
from oast_mm.evaluation.directories import Comparison
from oast_mm.fileio.masks import get_foreground, read_objects


def make_sparsely_labeled_clip(mask_directory, frames=9):
    clips = GeneratedClips(clips=1, frames=frames, size=(128, 192))
    write_images(
        mask_directory / "clip0",
        [get_foreground(read_objects(clips.videos()[0].masks["00002"]))],
        "00002.png",
    )
    return clips


def test_one_mask_is_propagated_in_both_directions(tmp_path):
    clips = make_sparsely_labeled_clip(tmp_path / "sparse", frames=5)
    command = ["spread", str(clips.root), str(tmp_path / "sparse"), "-o", str(tmp_path / "dense")]
    assert main(command) == 0
    report = Comparison(tmp_path / "dense", clips.masks, "labelled").build_report()
    assert report["J"] > 90
    assert report["videos"]["clip0"]["frames"]["00002"] == [100, 100]
    assert main(command) == 1  # the output directory is no longer empty


def test_distance_stride_and_min_iou_limit_generated_labels(tmp_path):
    (video,) = VideoFolder(make_sparsely_labeled_clip(tmp_path / "sparse").root, tmp_path / "sparse").videos()
    assert (
        LabelPropagator(
            lambda image, coarse_mask: coarse_mask, frame_stride=2, max_propagation_distance=4
        ).write_masks(video, None, tmp_path / "a")
        == 3
    )
    assert sorted(file.stem for file in (tmp_path / "a").iterdir()) == ["00000", "00002", "00004", "00006"]
    assert (
        LabelPropagator(lambda image, coarse_mask: 1 - coarse_mask).write_masks(video, None, tmp_path / "b")
        == 0
    )


def test_holdout_evaluation_scores_coarse_masks(tmp_path):
    clips = GeneratedClips(clips=1)
    (video,) = clips.videos()
    write_images(
        tmp_path / "clip0", [np.roll(read_objects(files) > 0, 3, 1) for files in video.masks.values()]
    )
    scores = LabelPropagator(lambda image, coarse_mask: coarse_mask).evaluate_holdout(
        video, VideoFolder(clips.root, tmp_path).videos()[0]
    )
    assert len(scores) == 3
    assert 30 < min(scores) <= max(scores) < 90
