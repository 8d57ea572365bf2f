"""Drawing the results of validation and testing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner

from oast_mm.errors import ConfigError
from oast_mm.registry import HOOKS
from oast_mm.structures.frame import FrameResult
from oast_mm.structures.video_index import VideoEntry
from oast_mm.structures.window import FrameWindow
from oast_mm.visualization.visualizer import VideoVisualizer


@HOOKS.register_module()
class VideoVisualizationHook(Hook):
    """Passes every ``interval``th frame and its result to the Runner's `VideoVisualizer`.

    Args:
        output_directory: Write ``<video>/<frame>.png`` here. By default the images go to the visualizer's
            backends, from the main process only.
    """

    def __init__(self, interval: int = 1, output_directory: str | None = None) -> None:
        self.interval, self.output_directory = interval, output_directory
        self._images: dict[int, np.ndarray] = {}

    def before_run(self, runner: Runner) -> None:
        if not isinstance(runner.visualizer, VideoVisualizer):
            raise ConfigError("VideoVisualizationHook needs visualizer.type=VideoVisualizer")

    def before_test(self, runner: Runner) -> None:
        runner.test_loop.always_predicts = True

    def before_test_window(self, runner: Runner, window: FrameWindow) -> None:
        self._images |= {
            frame.index: frame.image for frame in window.frames if frame.index % self.interval == 0
        }

    def after_test_frame(
        self, runner: Runner, data_batch: Sequence[VideoEntry], outputs: Sequence[FrameResult]
    ) -> None:
        if (image := self._images.pop(outputs[0].index, None)) is None:
            return
        for video, result in zip(data_batch, outputs, strict=True):
            name = f"{video.name}/{result.name}"
            path = Path(self.output_directory, f"{name}.png") if self.output_directory else None
            runner.visualizer.add_datasample(name.replace("/", "_"), image, result, runner.iter, path)

    before_val_window, after_val_frame = before_test_window, after_test_frame
