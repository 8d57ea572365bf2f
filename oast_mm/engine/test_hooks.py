"""Hooks for `VideoTestLoop`."""

from collections.abc import Sequence
from pathlib import Path

from mmengine.dist import barrier, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from oast_mm.adaptation.mean_teacher import MeanTeacherAdapter
from oast_mm.inference.provenance import build_provenance
from oast_mm.outputs.directory import OutputDirectory
from oast_mm.outputs.submission import write_submission
from oast_mm.registry import HOOKS
from oast_mm.structures.prompts import TextPrompt
from oast_mm.structures.video_index import VideoEntry
from oast_mm.structures.window import FrameWindow

from .replicas import unwrap_model


@HOOKS.register_module()
class SelfTuningHook(Hook):
    """Adapts the model to each window before it is predicted, by the config's ``self_tuning``.

    It owns the video's adapter, and logs each window's mean losses.
    """

    def __init__(self) -> None:
        self.adapter: MeanTeacherAdapter | None = None
        self._video_name, self._window_count = "", 0

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Sequence[VideoEntry]) -> None:
        if cfg := runner.cfg.get("self_tuning"):
            self.adapter, self._video_name = runner.test_loop.session.create_adapter(cfg), data_batch[0].name

    def before_test_window(self, runner: Runner, window: FrameWindow) -> None:
        if self.adapter is None:
            return
        runner.test_loop.window_model = self.adapter.adapt_model(window)
        log = self.adapter.log
        losses = log.compute_mean_losses()
        runner.logger.info(
            f"Self-tuned on {self._video_name}, frames {window.frames[0].index}-{window.frames[-1].index}: "
            f"steps: {len(log.step_losses)}  relabeled: {log.relabel_count}"
            + "".join(f"  {name}: {value:.4f}" for name, value in losses.items())
        )
        scalars = {f"self_tuning/{name}": value for name, value in losses.items()}
        runner.visualizer.add_scalars(scalars, step=self._window_count)
        self._window_count += 1

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Sequence[VideoEntry], outputs: None = None
    ) -> None:
        self.adapter = None


@HOOKS.register_module()
class SaveResultsHook(Hook):
    """Writes what ``oast-mm segment`` would, and a referring benchmark's ``submission.zip``."""

    def __init__(
        self, output_directory: str, save: tuple[str, ...] = ("masks",), overwrite: bool = False
    ) -> None:
        self.output_directory, self.save, self.overwrite = Path(output_directory), save, overwrite

    def before_test(self, runner: Runner) -> None:
        provenance = build_provenance(runner.cfg, unwrap_model(runner.model))
        self.output = OutputDirectory(self.output_directory, self.save, provenance, self.overwrite)
        self.output.pseudo_labelled = runner.pseudo_labelled
        self.output.validate_input_paths({video.path for video in runner.test_dataloader.dataset.videos})

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Sequence[VideoEntry]) -> None:
        loop = runner.test_loop
        for video in data_batch:
            if not self.output.is_finished(video.name, loop.source, video.texts):
                loop.writers.append(
                    (video.name, self.output.open_writers(video.name, loop.source, video.texts))
                )

    def after_test(self, runner: Runner) -> None:
        barrier()
        if (
            TextPrompt in runner.test_loop.predictor.prompt_types
            and "masks" in self.save
            and is_main_process()
        ):
            path = write_submission(self.output, runner.test_dataloader.dataset.videos)
            runner.logger.info(f"Wrote {path}")
