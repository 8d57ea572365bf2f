"""Segmenting many videos into one output directory, as ``oast-mm segment`` does."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import torch
from tqdm import tqdm

from oast_mm.errors import InputError, OastError
from oast_mm.fileio.sources import FrameSource, open_source
from oast_mm.inference.provenance import build_provenance
from oast_mm.outputs.directory import OutputDirectory
from oast_mm.structures.frame_range import FrameRange
from oast_mm.structures.video_index import VideoEntry

from .inferencer import Inferencer

type TextsByOutputName = Mapping[str, Sequence[str]]


class Batch:
    """Segments ``frame_range`` of each video, once or once for each of the text prompts ``texts``."""

    def __init__(
        self, inferencer: Inferencer, output: OutputDirectory, texts: Sequence[str], frame_range: FrameRange
    ) -> None:
        inferencer.validate_prompts(texts)
        self.inferencer, self.output = inferencer, output
        self.texts, self.frame_range = texts, frame_range
        output.provenance = build_provenance(inferencer.cfg, inferencer.model)
        output.pseudo_labelled = inferencer.pseudo_labelled

    def segment_video(self, video: VideoEntry, progress_label: str) -> str | None:
        """Print progress, and return an error message that names ``video`` if it fails in any way."""
        try:
            self._segment_pending(video, progress_label)
        except Exception as error:  # decoders and models raise many types, and none may stop the batch
            message = str(error) if isinstance(error, OastError) else f"{type(error).__name__}: {error}"
            return message if message.startswith(str(video.path)) else f"{video.path}: {message}"
        return None

    def _segment_pending(self, video: VideoEntry, progress_label: str) -> None:
        source, outputs = open_source(video.path, self.frame_range), self._name_outputs(video.name)
        frame_count = None
        if self._select_pending(outputs, source):  # finished results need no write access
            with ExitStack() as locks:
                for name in sorted(outputs, key=str.casefold):  # a fixed order prevents deadlock
                    locks.enter_context(self.output.lock_video(name))
                # Another process may have finished them while this one waited.
                if pending_outputs := self._select_pending(outputs, source):
                    frame_count = self._write_outputs(source, pending_outputs, progress_label)
        status = "already done" if frame_count is None else f"{frame_count} frames"
        paths = [
            self.output.get_path(output_type, name) for name in outputs for output_type in self.output.save
        ]
        print(f"{progress_label}: {status}: {', '.join(map(str, paths))}", flush=True)
        if frame_count is not None and source.damage:
            raise InputError(f"{video.path}: {source.damage}; results for {frame_count} frames were saved")

    def _name_outputs(self, video_name: str) -> TextsByOutputName:
        if len(self.texts) < 2:
            return {video_name: self.texts}
        return {
            f"{video_name}-{number}-{'-'.join(re.findall(r'\w+', text.lower()))[:40]}": [text]
            for number, text in enumerate(self.texts, start=1)
        }

    def _select_pending(self, outputs: TextsByOutputName, source: FrameSource) -> TextsByOutputName:
        return {
            name: texts for name, texts in outputs.items() if not self.output.is_finished(name, source, texts)
        }

    def _write_outputs(self, source: FrameSource, outputs: TextsByOutputName, progress_label: str) -> int:
        frame_count = 0
        with ExitStack() as stack:
            writers = [
                stack.enter_context(self.output.open_writers(name, source, texts))
                for name, texts in outputs.items()
            ]
            rows = self.inferencer.segment(source, [text for texts in outputs.values() for text in texts])
            for row in tqdm(rows, progress_label, source.length, leave=False, unit="frame", disable=None):
                frame_count += 1
                for write_result, result in zip(writers, row, strict=True):
                    write_result(result)
        return frame_count


@contextmanager
def shard_videos(videos: Sequence[VideoEntry]) -> Iterator[Sequence[VideoEntry]]:
    """Yield this process's videos, then wait for the others: ``torchrun`` kills all if one exits with 1."""
    if not torch.distributed.is_available() or not torch.distributed.is_torchelastic_launched():
        yield videos
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.distributed.init_process_group("gloo", timeout=timedelta(days=30))
    yield videos[torch.distributed.get_rank() :: torch.distributed.get_world_size()]
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
