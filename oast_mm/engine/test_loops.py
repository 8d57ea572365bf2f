"""Validation and testing, one video per iteration."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack

from mmengine.evaluator import Evaluator
from mmengine.runner import BaseLoop, Runner
from torch.utils.data import DataLoader

from oast_mm.errors import InputError
from oast_mm.fileio.sources import open_entry
from oast_mm.flow.stores import open_flow
from oast_mm.inference.base import build_predictor
from oast_mm.outputs.directory import ResultWriter
from oast_mm.registry import LOOPS, ComponentConfig
from oast_mm.structures.frame import FrameResult
from oast_mm.structures.prompts import TextPrompt
from oast_mm.structures.video_index import VideoEntry

from .replicas import broadcast_buffers, unwrap_model


@LOOPS.register_module()
class VideoTestLoop(BaseLoop):
    """Drives the same predictor as `Inferencer`. An iteration is one video with all its text prompts.

    It adds the hook points ``before_test_window(runner, window)`` and
    ``after_test_frame(runner, data_batch, outputs)``.

    Attributes:
        source: The iteration's frames.
        session: The iteration's `VideoSession`.
        window_model: The model that predicts the next window. ``before_test_window`` may replace it.
        writers: In ``before_test_iter``, a hook may add an entry's name and a context manager whose function
            receives each of that entry's results.
        always_predicts: Predict a video even if it has no writer and there is no metric.
    """

    phase = "test"
    always_predicts = False

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader | ComponentConfig,
        evaluator: Evaluator | ComponentConfig | Sequence[ComponentConfig],
    ) -> None:
        super().__init__(runner, dataloader)
        self.evaluator = evaluator if isinstance(evaluator, Evaluator) else runner.build_evaluator(evaluator)

    def run(self) -> dict[str, float]:
        self.runner.model.eval()
        broadcast_buffers(self.runner.model)
        # Built for each run, because an accelerated backbone is a snapshot of the weights. The model is
        # unwrapped, or processes with different videos would wait for each other.
        self.predictor = build_predictor(self.runner.cfg, unwrap_model(self.runner.model))
        self.runner.call_hook(f"before_{self.phase}")
        self.runner.call_hook(f"before_{self.phase}_epoch")
        for index, batch in enumerate(self.dataloader):
            for group in batch:
                self.run_iter(index, group.videos)
        metrics = self.evaluator.evaluate(len(self.dataloader.dataset))
        self.runner.call_hook(f"after_{self.phase}_epoch", metrics=metrics)
        self.runner.call_hook(f"after_{self.phase}")
        return metrics

    def run_iter(self, index: int, videos: Sequence[VideoEntry]) -> None:
        self._start_session(videos)
        self.writers: list[tuple[str, AbstractContextManager[ResultWriter]]] = []
        self.runner.call_hook(f"before_{self.phase}_iter", batch_idx=index, data_batch=videos)
        if self.writers or self.evaluator.metrics or self.always_predicts:
            self._dispatch_results(videos)
        self.runner.call_hook(f"after_{self.phase}_iter", batch_idx=index, data_batch=videos, outputs=None)

    def _start_session(self, videos: Sequence[VideoEntry]) -> None:
        prompts = [
            TextPrompt(text, object_id, output_index)
            for output_index, video in enumerate(videos)
            for object_id, text in enumerate(video.texts, start=1)
        ]
        flow = self.predictor.flow_pipeline and open_flow(videos[0], self.predictor.flow_pipeline)
        self.source = flow.source if flow else open_entry(videos[0])
        self.session = self.predictor.start_session(flow.read_frames() if flow else self.source, prompts)

    def _predict_video(self) -> Iterator[list[FrameResult]]:
        for window in self.session.read_windows():
            self.window_model: object = self.predictor.model
            self.runner.call_hook(f"before_{self.phase}_window", window=window)
            yield from self.session.predict_window(window, self.window_model)

    def _dispatch_results(self, videos: Sequence[VideoEntry]) -> None:
        missing_frames = {name for video in videos for name in video.masks}
        is_pseudo_labeled = self.source.matches_content_keys(self.runner.pseudo_labelled)
        with ExitStack() as stack:
            writers = [(name, stack.enter_context(writer)) for name, writer in self.writers]
            for results in self._predict_video():
                missing_frames.discard(results[0].name)
                for video, result in zip(videos, results, strict=True):
                    self.evaluator.process(
                        [dict(video=video, result=result, pseudo_labelled=is_pseudo_labeled)]
                    )
                    for write_result in (writer for name, writer in writers if name == video.name):
                        write_result(result)
                self.runner.call_hook(f"after_{self.phase}_frame", data_batch=videos, outputs=results)
            if self.source.damage or missing_frames:
                reason = self.source.damage or f"has no frame for mask {min(missing_frames)}"
                raise InputError(f"{self.source.path}: {reason}")


@LOOPS.register_module()
class VideoValLoop(VideoTestLoop):
    """Validation during training, without self-tuning. Its hook points have ``val`` in place of ``test``."""

    phase = "val"
