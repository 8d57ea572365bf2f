"""Temporal stability of a directory of masks."""

from pathlib import Path
from statistics import mean

import numpy as np

from oast_mm.datasets.layouts.directories import VideoFolder
from oast_mm.errors import InputError
from oast_mm.evaluation.stability import compute_stability
from oast_mm.fileio.masks import get_foreground, read_objects
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.flow.stores import open_flow
from oast_mm.structures.video_index import VideoEntry


def measure_stability(videos: str | Path, masks: str | Path) -> float:
    """Flow-aligned IoU of consecutive masks in percent, averaged per video and then over videos."""
    flow_pipeline = FlowPipeline(dict(type="DISFlow", max_size=512), offsets=(1, -1))
    scores = [
        compute_stability(
            (frame, _read_mask(video, frame.name)) for frame in open_flow(video, flow_pipeline).read_frames()
        )
        for video in VideoFolder(videos, masks).videos()
    ]
    if not any(scores):
        raise InputError(f"{videos}: no shot has two frames")
    return 100 * mean(mean(steps) for steps in scores if steps)


def _read_mask(video: VideoEntry, frame: str) -> np.ndarray:
    if frame not in video.masks:
        raise InputError(f"{video.path}: frame {frame} has no mask")
    return get_foreground(read_objects(video.masks[frame]))
