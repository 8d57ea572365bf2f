"""Runs the files and commands of docs/extending.md verbatim."""

import json
import re
import shlex

from support import ROOT, make_panning_frames, make_square_mask, run_tool, write_images

from oast_mm.fileio.checkpoints import read_checkpoint

GUIDE = (ROOT / "docs" / "extending.md").read_text()


def run_guide_section(heading, directory, monkeypatch):
    section = GUIDE.split(f"## {heading}\n")[1].split("\n## ")[0]
    (directory / "configs").symlink_to(ROOT / "configs")
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", section, re.DOTALL):
        (directory / name).write_text(code)
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    for command in re.findall(r"^PYTHONPATH=\. python tools/(.*)$", section, re.MULTILINE):
        assert run_tool(*shlex.split(command)) == 0


def test_mmseg_backbone_and_head_example(tmp_path, monkeypatch):
    run_guide_section("Use an mmseg backbone and decode head", tmp_path, monkeypatch)
    directory = tmp_path / "work_dirs" / "segformer_config"
    weights = read_checkpoint(directory / "final.safetensors")["state_dict"]
    assert weights["decoder.head.fusion_conv.bn.num_batches_tracked"] == 10
    assert weights["decoder.head.convs.3.conv.weight"].shape == (256, 2 * 256, 1, 1)  # RGB and flow features
    assert "davis2016/J&F" in json.loads((directory / "metrics.json").read_text())


def test_custom_backbone_example(tmp_path, monkeypatch):
    run_guide_section("Add a backbone", tmp_path, monkeypatch)
    weights = read_checkpoint(tmp_path / "work_dirs" / "my_backbone_config" / "final.safetensors")[
        "state_dict"
    ]
    assert weights["backbone.stages.0.1.num_batches_tracked"] == 10


def test_custom_dataset_example(tmp_path, monkeypatch):
    for split in ("train", "test"):
        write_images(tmp_path / "traps" / split / "fox" / "rgb", make_panning_frames(3))
        write_images(tmp_path / "traps" / split / "fox" / "masks", [make_square_mask()] * 3)
    run_guide_section("Add a dataset", tmp_path, monkeypatch)
    directory = tmp_path / "work_dirs" / "my_dataset_config"
    assert "davis2016/J&F" in json.loads((directory / "metrics.json").read_text())
    assert any("Self-tuned on fox" in log.read_text() for log in directory.glob("*/*.log"))
