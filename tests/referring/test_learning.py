"""The quick ReferFormer, trained as committed, through every interface."""

import json
import shutil
import zipfile
from itertools import groupby
from unittest import mock

import numpy as np
import pytest
from mmengine.optim import DefaultOptimWrapperConstructor
from support import REFERRING_QUICK, are_weights_equal, read_file_contents, run_tool

from oast_mm import Inferencer
from oast_mm.apis.model_zoo import load_config
from oast_mm.cli.main import main
from oast_mm.datasets.layouts.generated_scenes import GeneratedScenes
from oast_mm.engine import StrictRunner
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.fileio.masks import read_labels
from oast_mm.inference.referring import QueryTrack
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.ops.text import swap_left_right
from oast_mm.registry import OPTIM_WRAPPER_CONSTRUCTORS

POSITION_PROMPTS = ["the one on the left", "the one in the middle", "the one on the right"]


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """Merges adjacent parameter groups with equal options, which leaves the updates unchanged.

    mmengine creates one group per parameter, whose overhead is significant for this small model.
    """

    def add_params(self, params, module, prefix="", **kwargs):
        super().add_params(params, module, prefix, **kwargs)
        if not prefix:
            params[:] = [
                options | dict(params=[weight for group in groups for weight in group["params"]])
                for options, groups in groupby(params, lambda group: group | dict(params=None))
            ]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    directory = tmp_path_factory.mktemp("referring")
    options = ["--cfg-options", "optim_wrapper.constructor=MergedGroupsConstructor"]
    assert run_tool("train.py", REFERRING_QUICK, "--work-dir", directory, *options) == 0
    return directory / "final.safetensors"


@pytest.fixture(scope="module")
def scene():
    """A directory of frames, and each frame's object-id map."""
    path = GeneratedScenes(clips=1, frames=7, seed=9).videos()[0].path
    return path, [
        read_labels(file) for file in sorted((path.parents[1] / "Annotations" / path.name).iterdir())
    ]


def test_trained_model_is_accurate_and_its_submission_scores_equally(weights, tmp_path):
    assert (
        run_tool("test.py", REFERRING_QUICK, weights, "--work-dir", tmp_path, "--out", tmp_path / "out") == 0
    )
    tested = json.loads((tmp_path / "metrics.json").read_text())
    assert tested["ref-youtube-vos/J"] > 65
    submission = tmp_path / "out" / "submission.zip"
    assert "Annotations/scene0/colour/00000.png" in zipfile.ZipFile(submission).namelist()
    gt_arguments = [GeneratedScenes(clips=30, seed=1).root, "--layout", "RefYouTubeVOS", "--split", "all"]
    arguments = [submission, *gt_arguments, "--protocol", "ref-youtube-vos", "--json", tmp_path / "eval.json"]
    assert main(["eval", *map(str, arguments)]) == 0
    assert json.loads((tmp_path / "eval.json").read_text())["J&F"] == pytest.approx(
        tested["ref-youtube-vos/J&F"]
    )


@pytest.mark.parametrize(
    "options", [[], ["inference.window=3"], ["inference.flip=True", "inference.scales=(60,64)"]]
)
def test_each_prompt_selects_its_object(options, weights, scene):
    rows = Inferencer(REFERRING_QUICK, weights, options=options)(scene[0], POSITION_PROMPTS)
    for row, labels in zip(rows, scene[1], strict=True):
        assert all(
            compute_mask_iou(result.mask, labels == object_id) > 0.5
            for object_id, result in enumerate(row, start=1)
        )


def test_prompts_share_features_and_match_separate_runs(weights, scene):
    inferencer = Inferencer(REFERRING_QUICK, weights)
    with mock.patch.object(
        inferencer.model, "extract_features", wraps=inferencer.model.extract_features
    ) as extract_features:
        batched = [[result.probability for result in row] for row in inferencer(scene[0], POSITION_PROMPTS)]
    assert extract_features.call_count == 1
    separate = [
        [result.probability for result in inferencer(scene[0], f" {text}\u00a0")] for text in POSITION_PROMPTS
    ]
    assert np.array_equal(np.swapaxes(batched, 0, 1), separate)


def test_cli_names_outputs_by_prompt_and_rejects_invalid_prompts(weights, scene, tmp_path, capsys):
    def segment(*texts):
        arguments = [scene[0], "-o", tmp_path, "--model", REFERRING_QUICK, "--checkpoint", weights]
        return main(["segment", *map(str, arguments), *(f"--text={text}" for text in texts)])

    assert segment(POSITION_PROMPTS[0], "../the RED one") == 0
    names = ["scene0-1-the-one-on-the-left", "scene0-2-the-red-one"]
    assert sorted(directory.name for directory in (tmp_path / "masks").iterdir()) == names
    assert segment(POSITION_PROMPTS[0]) == 0
    for texts, cause in [
        ([POSITION_PROMPTS[1]], "other settings"),
        ([" "], "is empty"),
        (["red " * 600], "over the limit of 512"),
        ([], "needs a text prompt"),
    ]:
        assert segment(*texts) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line


def test_flip_swaps_only_complete_words():
    assert (
        swap_left_right("Left of the bright, upright man's right-hand")
        == "Right of the bright, upright man's left-hand"
    )


def test_query_selection_is_consistent_across_windows():
    track, masks = QueryTrack("it", flip=False), np.eye(2, dtype=bool)[:, None]
    assert track.select_query(np.array([[0.2, 0.7]]), masks) == 1
    track.logits = np.where(masks[1:], 5.0, -5.0)
    assert track.select_query(np.array([[0.6, 0.4]]), masks) == 1
    assert track.select_query(np.array([[0.95, 0.05]]), masks) == 0


def test_triangular_lr_cycles_per_epoch_and_preserves_group_ratios(tmp_path):
    cfg = load_config(REFERRING_QUICK, [f"work_dir={tmp_path}", "train_dataloader.dataset.sources.0.clips=4"])
    cfg.merge_from_dict(
        {"train_dataloader.batch_size": 9, "train_dataloader.sampler.stages": [dict(epochs=2)]}
    )
    cfg.train_cfg.max_iters, cfg.optim_wrapper.optimizer.lr = None, 1e-5
    cfg.optim_wrapper.paramwise_cfg = dict(custom_keys=dict(backbone=dict(lr_mult=0.5)))
    runner = StrictRunner.from_cfg(cfg)
    assert runner.max_iters == 8
    wrapper = runner.optim_wrapper = runner.build_optim_wrapper(cfg.optim_wrapper)
    (scheduler,) = runner.build_param_scheduler([dict(type="TriangularLR", convert_to_iter_based=True)])
    for expected in [1e-7, 5.05e-6, 1e-5, 5.05e-6] * 2:
        assert sorted({group["lr"] for group in wrapper.param_groups}) == pytest.approx(
            [expected / 2, expected]
        )
        wrapper.step()
        scheduler.step()


def test_rounds_ignore_ground_truth_mark_scores_and_resume(weights, tmp_path, capsys):
    labeled = GeneratedScenes(clips=2, seed=5)
    unlabeled = shutil.copytree(labeled.root, tmp_path / "copy")
    for file in unlabeled.glob("all/Annotations/*/*"):
        file.write_text("unreadable")
    (tmp_path / "rounds.py").write_text(
        f"_base_ = {str(REFERRING_QUICK)!r}\n"
        "train_cfg = dict(max_iters=22)\n"
        "train_dataloader = dict(batch_size=2, dataset=dict(sources=[]))\n"
        "optim_wrapper = dict(optimizer=dict(lr=1e-5))\n"
        "test_dataloader = dict(dataset=dict(source=dict(clips=3, seed=5)))\n"
        f"rounds = [dict(label=[dict(type='RefYouTubeVOS', root={str(unlabeled)!r}, split='all')])] * 2\n"
    )
    work_directory = tmp_path / "work"
    command = [
        "pseudo_label.py",
        tmp_path / "rounds.py",
        "--checkpoint",
        weights,
        "--work-dir",
        work_directory,
    ]
    assert run_tool(*command) == 0
    assert (
        json.loads((work_directory / "round_2/metrics.json").read_text())[
            "ref-youtube-vos/pseudo_labelled_videos"
        ]
        == 6
    )
    gt_arguments = [GeneratedScenes(clips=3, seed=5).root, "--layout", "RefYouTubeVOS", "--split", "all"]
    capsys.readouterr()
    assert main(["eval", *map(str, [work_directory / "round_2/results", *gt_arguments])]) == 0
    table = capsys.readouterr().out
    assert "scene1/place *" in table and "scene2/place *" not in table

    first, last = (
        read_file_contents(work_directory / "round_1"),
        read_checkpoint(work_directory / "round_2/final.safetensors"),
    )
    shutil.rmtree(work_directory / "round_2")
    assert run_tool(*command) == 0
    assert read_file_contents(work_directory / "round_1") == first
    assert are_weights_equal(
        read_checkpoint(work_directory / "round_2/final.safetensors")["state_dict"], last["state_dict"]
    )
    assert run_tool(*command, "--cfg-options", "train_cfg.max_iters=30") == 1
