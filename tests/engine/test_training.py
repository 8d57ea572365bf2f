import json
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from support import (
    QUICK,
    ROOT,
    are_weights_equal,
    make_panning_frames,
    make_square_mask,
    run_tool,
    write_images,
    write_video,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from oast_mm import Inferencer
from oast_mm.apis import experiments
from oast_mm.apis.model_zoo import load_config
from oast_mm.engine import StrictRunner
from oast_mm.errors import CheckpointError
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.fileio.masks import read_objects
from oast_mm.ops.regions import compute_mask_iou

NO_VALIDATION = ["val_cfg=None", "val_dataloader=None", "val_evaluator=None"]


def read_final_weights(work_directory):
    return read_checkpoint(work_directory / "final.safetensors")["state_dict"]


def run_training(work_directory, *options, **arguments):
    cfg = load_config(QUICK, [*NO_VALIDATION, "param_scheduler=None", *options])
    cfg.work_dir = str(work_directory)
    return experiments.train(cfg, **arguments)


def compute_saved_mask_score(directory, videos):
    """Recomputes DAVIS's J in percent, which excludes each video's first and last frames."""
    video_scores = [
        np.mean(
            [
                compute_mask_iou(
                    read_objects([directory / "masks" / video.name / f"{name}.png"]) > 0,
                    read_objects(files) > 0,
                )
                for name, files in list(video.masks.items())[1:-1]
            ]
        )
        for video in videos
    ]
    return 100 * np.mean(video_scores)


def test_trained_model_is_accurate_and_reports_the_score_of_its_masks(quick_weights, clips, tmp_path):
    arguments = ["--no-adapt", "--work-dir", tmp_path, "--out", tmp_path / "out"]
    assert run_tool("test.py", QUICK, quick_weights, *arguments) == 0
    score = json.loads((tmp_path / "metrics.json").read_text())["davis2016/J"]
    assert score == pytest.approx(compute_saved_mask_score(tmp_path / "out", clips.videos()))
    assert score > 70


def test_best_checkpoint_matches_logged_validation_scores(quick_run):
    events = EventAccumulator(str(next(quick_run.glob("*/vis_data")))).Reload()
    scores = {event.step: event.value for event in events.Scalars("davis2016/J&F")}
    best = read_checkpoint(quick_run / "best.pth")["meta"]
    assert list(scores) == [50, 100]
    assert best["iter"] == max(scores, key=scores.get)
    assert best["score"] == pytest.approx(max(scores.values()))
    assert events.Scalars("loss_domain")[-1].value < events.Scalars("loss_domain")[0].value


def test_resumed_run_equals_uninterrupted_run(quick_weights, tmp_path):
    options = [
        "train_cfg.max_iters=16", "train_cfg.val_interval=6", "default_hooks.checkpoint.interval=3",
        "optim_wrapper.accumulative_counts=2", "train_dataloader.num_workers=1", f"load_from={quick_weights}",
    ]  # fmt: skip
    arguments = [QUICK, "--resume", "--cfg-options", *options, "--work-dir"]
    assert run_tool("train.py", *arguments, tmp_path / "uninterrupted") == 0
    command = [sys.executable, ROOT / "tools" / "train.py", *arguments, tmp_path / "killed"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not (tmp_path / "killed" / "iter_4.pth").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed" / "final.safetensors").exists()
    assert run_tool("train.py", *arguments, tmp_path / "killed") == 0
    assert any("resumed epoch" in log.read_text() for log in (tmp_path / "killed").glob("*/*.log"))
    assert are_weights_equal(
        read_final_weights(tmp_path / "killed"), read_final_weights(tmp_path / "uninterrupted")
    )
    assert sorted(file.name for file in (tmp_path / "killed").glob("iter_*")) == [
        "iter_12.pth",
        "iter_16.pth",
    ]


def test_gradients_accumulate(tmp_path):
    runner = run_training(tmp_path, "train_cfg.max_iters=6", "optim_wrapper.accumulative_counts=3")
    assert {state["step"].item() for state in runner.optim_wrapper.optimizer.state.values()} == {2}


def test_mixed_precision(tmp_path):
    dtypes = set()

    def record_dtype(module, inputs, output):
        if isinstance(module, torch.nn.Conv2d):
            dtypes.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(record_dtype):
        run_training(tmp_path, "train_cfg.max_iters=1", amp=True)
    assert dtypes in ({torch.bfloat16}, {torch.float16})
    assert all(weight.isfinite().all() for weight in read_final_weights(tmp_path).values())


def test_new_run_backs_up_previous_checkpoints(tmp_path):
    run_training(tmp_path, "train_cfg.max_iters=2")
    first = read_final_weights(tmp_path)
    run_training(tmp_path, "train_cfg.max_iters=1")
    assert are_weights_equal(read_final_weights(next(tmp_path.glob("before_*"))), first)
    assert [file.name for file in tmp_path.glob("iter_*")] == ["iter_1.pth"]


def test_resume_does_not_execute_stored_config(quick_run, tmp_path):
    checkpoint = read_checkpoint(quick_run / "iter_50.pth")
    checkpoint["meta"]["config"] = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    torch.save(checkpoint, tmp_path / "given.pth")
    assert run_training(tmp_path, "train_cfg.max_iters=51", resume=str(tmp_path / "given.pth")).iter == 51
    assert not (tmp_path / "ran").exists()


def test_testing_requires_matching_weights(quick_weights, tmp_path, capsys):
    cfg = load_config(QUICK, [f"work_dir={tmp_path}"])
    with pytest.raises(CheckpointError, match="still random"):
        StrictRunner.from_cfg(cfg).test()
    assert (
        run_tool(
            "test.py", QUICK, quick_weights, "--work-dir", tmp_path, "--cfg-options", "model.backbone.size=xs"
        )
        == 1
    )
    assert "does not fit" in capsys.readouterr().err


@pytest.mark.parametrize(
    "backbone",
    [
        *(dict(type="MobileViT3D", size=s) for s in ("xxs", "xs", "s")),
        *(dict(type="ResNet3D", depth=d) for d in (18, 50, 101)),
    ],
    ids=str,
)
def test_each_paper_network_trains_self_tunes_and_is_scored(backbone, clips, tmp_path):
    block = "mobilevit" if backbone["type"] == "MobileViT3D" else "residual"
    model = dict(backbone=dict(backbone, pretrained=False, _delete_=True), decoder=dict(block=block))
    (tmp_path / "config.py").write_text(f"_base_ = {str(QUICK)!r}\nmodel = {model}")
    options = [
        *NO_VALIDATION,
        "train_cfg.max_iters=2",
        "train_dataloader.batch_size=1",
        "self_tuning.pseudo_labeler.max_frames=1",
        "optim_wrapper.optimizer.type=SGD",  # AdamW's state would triple the checkpoint's size
    ]
    common = ["--work-dir", tmp_path, "--cfg-options", *options, "test_dataloader.dataset.source.clips=1"]
    assert run_tool("train.py", tmp_path / "config.py", *common) == 0
    # Inflation initializes the outer temporal taps to zero, so only a gradient can change them.
    stem_weight = next(w for w in read_final_weights(tmp_path).values() if w.shape[1:3] == (3, 3))
    assert stem_weight[:, :, 0].abs().sum() > 0
    arguments = [tmp_path / "config.py", tmp_path / "final.safetensors", "--out", tmp_path / "out"]
    assert run_tool("test.py", *arguments, *common) == 0
    assert any("Self-tuned on clip0" in log.read_text() for log in tmp_path.glob("*/*.log"))
    score = json.loads((tmp_path / "metrics.json").read_text())["davis2016/J"]
    assert score == pytest.approx(compute_saved_mask_score(tmp_path / "out", clips.videos()[:1]))
    (tmp_path / "iter_2.pth").unlink()  # up to 350 MB


def test_bundled_model_fine_tunes_adversarially(tmp_path):
    write_video(tmp_path / "mine" / "videos" / "a.mp4", make_panning_frames(3))
    write_images(tmp_path / "mine" / "spread-masks" / "a", [make_square_mask()])
    options = ["train_cfg.max_iters=2", "train_dataloader.batch_size=2", "param_scheduler=None"]
    cfg = load_config(ROOT / "configs" / "oast" / "finetune.py", [*options, f"work_dir={tmp_path}"], tmp_path)
    runner = experiments.train(cfg)
    assert runner.message_hub.get_scalar("train/loss_domain").current() > 0
    bundled, finetuned = (
        Inferencer(checkpoint=file).model.decoder.head.weight
        for file in (None, tmp_path / "final.safetensors")
    )
    assert 0 < (finetuned - bundled).abs().max() < 0.01


def test_pseudo_label_round_adapts_to_unlabeled_videos(quick_weights, tmp_path):
    videos = write_video(tmp_path / "mine" / "a.mp4", make_panning_frames(4)).parent
    (tmp_path / "rounds.py").write_text(
        f"_base_ = {str(QUICK)!r}\n"
        "train_cfg = dict(max_iters=2)\n"
        "train_dataloader = dict(dataset=dict(sources=[]))\n"
        "self_tuning = val_dataloader = val_evaluator = val_cfg = None\n"
        f"rounds = [dict(label=[dict(type='VideoFolder', root={str(videos)!r}, repeat_count=2)])]\n"
    )
    command = [tmp_path / "rounds.py", "--checkpoint", quick_weights, "--work-dir", tmp_path]
    assert run_tool("pseudo_label.py", *command) == 0
    assert len(list(tmp_path.glob("round_1/labels_1/masks/a/*.png"))) == 4
    adapted = read_checkpoint(tmp_path / "round_1" / "final.safetensors")
    assert not are_weights_equal(adapted["state_dict"], read_checkpoint(quick_weights)["state_dict"])
    assert len(adapted["meta"]["pseudo_labelled"]) == 1
    assert "davis2016/pseudo_labelled_videos" not in (tmp_path / "round_1" / "metrics.json").read_text()
