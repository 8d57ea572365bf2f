"""Files that version 0.3.0 wrote; see tests/data/README.md."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from support import ROOT, are_weights_equal, make_panning_frames, read_file_contents

from oast_mm import Inferencer
from oast_mm.apis.model_zoo import load_config
from oast_mm.cli.main import main
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.fileio.migrations import migrate_config
from oast_mm.inference.input_config import find_config_mismatch

FINE_TUNED = Path("bundled_rounds/round_1/final.safetensors")
ROUNDS_COMMAND = "pseudo-label tiny.py --checkpoint run/final.safetensors --work-dir rounds"
BUNDLED_ROUNDS_COMMAND = (
    "pseudo-label oast_mm::oast/pseudo_label.py --work-dir bundled_rounds --cfg-options train_cfg.max_iters=1"
)


@pytest.fixture(autouse=True)
def extract_release_files(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests" / "data" / "release_0_3_0.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_keys_are_renamed_only_in_their_own_section():
    stored = dict(flow=dict(working_side=9, estimator=dict(type="Custom", max_side=5)), other=dict(every=2))
    expected = dict(flow=dict(max_size=9, estimator=dict(type="Custom", max_side=5)), other=dict(every=2))
    assert migrate_config(stored) == migrate_config(expected) == expected


def test_checkpoint_matches_its_config():
    assert (
        find_config_mismatch(read_checkpoint(Path("run/final.safetensors")), load_config("tiny.py")) is None
    )


def test_run_resumes_with_its_optimizer_and_schedule():
    expected = read_checkpoint(Path("run/final.safetensors"))["state_dict"]
    assert main(["train", "tiny.py", "--work-dir", "run", "--resume"]) == 0
    resumed = read_checkpoint(Path("run/iter_4.pth"))
    assert {int(state["step"]) for state in resumed["optimizer"]["state"].values()} == {4}
    assert resumed["param_schedulers"][0]["_global_step"] == 4
    assert Path("run/iter_2.pth").exists() and resumed["state_dict"].keys() == expected.keys()

    # The new checkpoint needs no config.
    stored, configured = (
        Inferencer(model, "run/final.safetensors", adapt=False) for model in (None, "tiny.py")
    )
    inputs = torch.rand(1, 6, 64, 96)
    assert torch.equal(stored.model(inputs), configured.model(inputs))


@pytest.mark.parametrize("command", [ROUNDS_COMMAND, BUNDLED_ROUNDS_COMMAND], ids=["own", "bundled"])
def test_finished_round_is_kept_and_other_settings_are_refused(command, capsys):
    arguments = command.split()
    directory = Path(arguments[arguments.index("--work-dir") + 1], "round_1")
    expected = read_file_contents(directory)
    for expected_format in (1, 2):
        assert json.loads((directory / "round.json").read_bytes())["format"] == expected_format
        assert main([*arguments, "--cfg-options", "train_cfg.max_iters=7"]) == 1
        assert "other settings or weights (train_cfg" in capsys.readouterr().err
        assert main(arguments) == 0
    assert read_file_contents(directory) | {Path("round.json"): b""} == expected | {Path("round.json"): b""}


def test_round_is_refused_after_its_initial_weights_change(capsys):
    Path("run/final.safetensors").write_bytes(Path("rounds/round_1/final.safetensors").read_bytes())
    assert main(ROUNDS_COMMAND.split()) == 1
    assert "(load_from)" in capsys.readouterr().err


@pytest.mark.parametrize("model", [None, "fast", "best"])
def test_fine_tuned_checkpoint_gets_its_architecture(model):
    options = ["inference.accelerate=False", *["inference.refiner=None"] * (model == "best")]
    inferencer = Inferencer(model, FINE_TUNED, adapt=False, options=options)
    assert inferencer.cfg.model.backbone.type == "FrozenDINOv2"
    assert inferencer.cfg.model.decoder == dict(type="FlowGuidedDecoder")
    assert inferencer.cfg.flow.estimator == dict(type="DISFlow", max_size=512)
    assert inferencer.cfg.inference.size == (364, 364)
    if model is None:
        (result,) = inferencer(make_panning_frames(1))
        assert result.probability == pytest.approx(0.5, abs=0.01)  # its tensors are zero


def test_config_that_inherits_finetune_loads_its_old_checkpoint():
    Path("mine.py").write_text('_base_ = "oast_mm::oast/finetune.py"\n')
    inferencer = Inferencer("mine.py", FINE_TUNED, options=["inference.accelerate=False"])
    assert are_weights_equal(inferencer.model.state_dict(), read_checkpoint(FINE_TUNED)["state_dict"])


def test_unfinished_round_resumes_with_its_labels():
    directory = Path("rounds/round_1")
    (directory / "final.safetensors").unlink()
    shutil.copy("run/iter_2.pth", directory)
    expected_labels = read_file_contents(directory / "labels_1")
    assert main(ROUNDS_COMMAND.split()) == 0
    assert read_checkpoint(directory / "final.safetensors")["meta"]["iter"] == 4
    assert read_file_contents(directory / "labels_1") == expected_labels
