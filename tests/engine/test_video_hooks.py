import re

import numpy as np
from support import QUICK, run_tool

from oast_mm import Inferencer
from oast_mm.fileio.images import read_image
from oast_mm.visualization.overlay import draw_overlay

OPTIONS = ["self_tuning.optimizer.lr=1e-3", "self_tuning.pseudo_labeler.max_frames=2", "inference.window=5"]


def test_hook_adapts_each_window_as_the_inferencer_does(quick_weights, clips, tmp_path):
    options = [*OPTIONS, "test_dataloader.dataset.source.clips=1"]
    arguments = ["--work-dir", tmp_path, "--show-dir", tmp_path / "show", "--tta", "--cfg-options", *options]
    assert run_tool("test.py", QUICK, quick_weights, *arguments) == 0

    video = clips.videos()[0]
    overlays = [read_image(path) for path in sorted((tmp_path / "show" / video.name).iterdir())]
    images = [read_image(path) for path in sorted(video.path.iterdir())]
    for adapt, flip in ((True, True), (False, True), (True, False)):
        inferencer = Inferencer(
            QUICK, quick_weights, adapt=adapt, options=[*OPTIONS, f"inference.flip={flip}"]
        )
        expected = [draw_overlay(images[result.index], result.mask) for result in inferencer(video.path)]
        assert np.array_equal(overlays, expected) == (adapt and flip)

    (log_file,) = tmp_path.glob("*/*.log")
    starts = re.findall(
        r"Self-tuned on \S+, frames (\d+)-.* loss_ce: \d.* loss_adversarial: \d", log_file.read_text()
    )
    assert starts == [str(start) for start in range(0, len(images), 5)]
