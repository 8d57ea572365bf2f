"""A report as one HTML page that needs no other file and runs no script."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import cv2
import jinja2
import numpy as np

from oast_mm.errors import InputError
from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.images import read_image
from oast_mm.fileio.masks import get_foreground, read_labels, read_objects
from oast_mm.fileio.sources import open_source
from oast_mm.ops.views import resize_to_max_size
from oast_mm.structures.frame_range import FrameRange
from oast_mm.visualization.overlay import ERROR_COLORS, draw_errors

from .directories import Comparison
from .protocols import Report, SaliencyProtocol
from .table import PSEUDO_LABEL_NOTE, build_table_rows, format_metric, get_columns

_WORST_FRAME_COUNT, _WORST_FRAMES_PER_VIDEO, _IMAGE_SIZE, _CURVE_POINTS = 12, 3, 640, 600


def write_page(path: Path, report: Report, comparison: Comparison, video_paths: Mapping[str, Path]) -> None:
    """Errors are overlay on the video in ``video_paths``, or else on the input in its record."""
    is_saliency = isinstance(comparison.protocol, SaliencyProtocol)
    *rows, overall = build_table_rows(report)

    def compute_frame_score(scores: list[float]) -> float:
        return scores[0] if is_saliency else sum(scores) / 2

    candidates = [
        (compute_frame_score(row["frames"][frame]), name, row["video"], frame)
        for name, row in rows
        for frame in sorted(row["frames"], key=lambda f: compute_frame_score(row["frames"][f]))[
            :_WORST_FRAMES_PER_VIDEO
        ]
    ]
    worst_frames = [
        dict(
            score=score,
            name=name,
            frame=frame,
            jpeg=_render_errors(comparison, video, frame, video_paths, is_saliency),
        )
        for score, name, video, frame in sorted(candidates)[:_WORST_FRAME_COUNT]
    ]
    environment = jinja2.Environment(loader=jinja2.PackageLoader("oast_mm", "assets"), autoescape=True)
    html = environment.get_template("report.html").render(
        report=report,
        columns=get_columns(report),
        overall=overall,
        rows=[(name, row, _format_curves(row)) for name, row in rows],
        curve_names=("S", "MAE") if is_saliency else ("J", "F"),
        worst_frames=worst_frames,
        format_metric=format_metric,
        colors=ERROR_COLORS,
        note=PSEUDO_LABEL_NOTE,
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8", errors="replace")


def _format_curves(row: Report) -> list[str]:
    """Return SVG points in a 100x100 box. A long video is downsampled to each interval's minimum."""
    scores = np.array(list(row["frames"].values()))
    scores = np.array([part.min(axis=0) for part in np.array_split(scores, min(len(scores), _CURVE_POINTS))])
    scores = scores.repeat(2 if len(scores) == 1 else 1, axis=0)
    positions = np.linspace(0, 100, len(scores))
    return [" ".join(f"{x:.1f},{100 - y:.1f}" for x, y in zip(positions, c, strict=True)) for c in scores.T]


def _render_errors(
    comparison: Comparison, video: str, frame: str, video_paths: Mapping[str, Path], is_saliency: bool
) -> str:
    prediction, gt_masks = comparison.pairs[video][frame]
    gt_mask = resize_to_max_size(255 * get_foreground(read_objects(gt_masks)).view(np.uint8), _IMAGE_SIZE)
    pred_mask = (
        read_image(prediction, "L")
        if is_saliency
        else 255 * get_foreground(read_labels(prediction)).view(np.uint8)
    )
    image, size = np.zeros((2, 2, 3), np.uint8), gt_mask.shape[::-1]
    record = comparison.records.get(video)
    if source := video_paths.get(video) or (record and record.input):
        with suppress(InputError, StopIteration, ValueError):  # the video may have moved since
            image = _read_frame(Path(source), frame)
    overlay = draw_errors(cv2.resize(image, size), cv2.resize(pred_mask, size) > 127, gt_mask > 127)
    return base64.b64encode(cv2.imencode(".jpg", overlay[..., ::-1])[1]).decode("ascii")


def _read_frame(path: Path, name: str) -> np.ndarray:
    source = open_source(path, names=[name])
    if not source.has_frame_files:
        source = open_source(path, FrameRange(f"{int(name)}f"))
    return next(iter(source)).image
