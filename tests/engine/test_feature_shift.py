from statistics import mean

from PIL import Image
from support import ROOT, run_tool

SEEDS = (0, 1, 2)
# The planted shift with a two-stage ResNet, which is fast enough to train for several seeds.
CONFIG = f"""
_base_ = {str(ROOT / "configs" / "quick" / "planted_shift.py")!r}
model = dict(
    backbone=dict(
        _delete_=True, type="mmseg.ResNet", depth=18, stem_channels=8, base_channels=8, num_stages=2,
        strides=(1, 2), dilations=(1, 1), out_indices=(0, 1),
    ),
    decoder=dict(block="residual"),
    discriminator=dict(upscale=1),
)
"""


def test_adversarial_training_reduces_the_domain_distance_for_every_seed(tmp_path, capsys):
    config = tmp_path / "config.py"
    config.write_text(CONFIG)
    checkpoints = []
    for seed in SEEDS:
        for domain_weight in (1, 0):
            work_directory = tmp_path / f"seed{seed}-weight{domain_weight}"
            options = [f"randomness.seed={seed}", f"model.domain_weight={domain_weight}"]
            assert run_tool("train.py", config, "--work-dir", work_directory, "--cfg-options", *options) == 0
            checkpoints.append(work_directory / "final.safetensors")
    capsys.readouterr()
    assert run_tool("feature_shift.py", config, *checkpoints, "-o", tmp_path / "figure.png") == 0
    distances = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    ratios = [aligned / baseline for aligned, baseline in zip(distances[::2], distances[1::2], strict=True)]
    assert len(ratios) == len(SEEDS)
    assert max(ratios) < 1 and mean(ratios) < 0.85, ratios
    assert Image.open(tmp_path / "figure.png").width > 1000
