"""Each benchmark's rules: which frames are scored, what an object is, and how scores are averaged.

A report holds the overall metrics at its top level and a row for each video under ``videos``, in percent.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from oast_mm.errors import ConfigError, InputError
from oast_mm.fileio.images import read_image
from oast_mm.fileio.masks import get_foreground, get_valid_mask, read_labels, read_objects
from oast_mm.structures.frame import FrameResult
from oast_mm.structures.video_index import Mask

from .matching import PairScores, count_id_switches, match_proposals
from .region import compute_decay, compute_j_and_f, compute_recall
from .saliency import SaliencyScores, compute_saliency_scores

type Report = dict[str, Any]
type Confidences = Mapping[str, Mapping[int, float]]  # by video, then by predicted object id
ID_SWITCHES = "id_switches"


@dataclass(frozen=True)
class Protocol[Score](ABC):
    """``skip_ends`` excludes each video's first and last labeled frame."""

    skip_ends: bool = False

    @property
    @abstractmethod
    def output_type(self) -> str:
        """The output of ``oast-mm segment`` that is scored in preference to ``masks``."""

    def select_frames(self, video_name: str, labeled_frames: Sequence[str]) -> Sequence[str]:
        frames = labeled_frames[1:-1] if self.skip_ends else labeled_frames
        if not frames:
            minimum = "three, as it excludes the first and last" if self.skip_ends else "one"
            raise InputError(
                f"{video_name}: has {len(labeled_frames)} ground-truth masks, "
                f"and the protocol needs at least {minimum}"
            )
        return frames

    @abstractmethod
    def score_frame(self, prediction: Path | FrameResult, gt_masks: Sequence[Mask]) -> Score: ...

    @abstractmethod
    def build_report(self, scores: Mapping[str, Mapping[str, Score]], confidences: Confidences) -> Report:
        """Aggregate ``scores``, which are keyed by video and then by frame name, in frame order."""


@dataclass(frozen=True)
class RegionProtocol(Protocol[PairScores | None]):
    """J and F, averaged over frames and then over objects.

    Attributes:
        merge_objects: If false, proposals are matched to objects one to one, and id switches are counted.
        skip_empty: Exclude frames whose ground truth is empty.
    """

    merge_objects: bool = True
    skip_empty: bool = False

    @property
    def output_type(self) -> str:
        return "masks" if self.merge_objects else "objects"

    def score_frame(self, prediction: Path | FrameResult, gt_masks: Sequence[Mask]) -> PairScores | None:
        gt_labels = read_objects(gt_masks)
        if isinstance(prediction, Path):
            labels = read_labels(prediction)
            labels = labels * get_valid_mask(labels)
        else:
            labels = prediction.labels
        if labels.shape != gt_labels.shape:
            raise InputError(
                f"{gt_masks[0]}: is {gt_labels.shape[1]}x{gt_labels.shape[0]}, "
                f"but its prediction is {labels.shape[1]}x{labels.shape[0]}"
            )
        valid_mask = get_valid_mask(gt_labels)
        if self.merge_objects:
            gt_mask = get_foreground(gt_labels)
            if self.skip_empty and not gt_mask.any():
                return None
            return {(1, 1): compute_j_and_f((labels > 0) & valid_mask, gt_mask)}
        proposals, objects = _split_labels(labels * valid_mask), _split_labels(gt_labels * valid_mask)
        return {
            (proposal_id, object_id): compute_j_and_f(pred_mask, gt_mask)
            for proposal_id, pred_mask in proposals.items()
            for object_id, gt_mask in objects.items()
        }

    def build_report(
        self, scores: Mapping[str, Mapping[str, PairScores | None]], confidences: Confidences
    ) -> Report:
        rows: dict[str, Report] = {}
        metrics = []
        for video_name, all_frames in scores.items():
            frames = {name: pairs for name, pairs in all_frames.items() if pairs is not None}
            curves = match_proposals(list(frames.values()), confidences.get(video_name, {}))
            if not curves:
                raise InputError(
                    f"{video_name}: its ground truth is all empty, which this protocol cannot score"
                )
            for object_id, curve in curves.items():
                metrics.append(_compute_region_metrics(curve))
                row: Report = {**metrics[-1], "video": video_name}
                row["frames"] = dict(zip(frames, (100 * curve).tolist(), strict=True))
                if not self.merge_objects:
                    row[ID_SWITCHES] = count_id_switches(frames.values(), object_id)
                rows[video_name if self.merge_objects else f"{video_name}_{object_id}"] = row
        report: Report = {key: float(np.mean([row[key] for row in metrics])) for key in metrics[0]}
        if not self.merge_objects:
            report[ID_SWITCHES] = sum(row[ID_SWITCHES] for row in rows.values())
        return report | {"videos": rows}


@dataclass(frozen=True)
class SaliencyProtocol(Protocol[SaliencyScores]):
    """S-measure, F-measure and MAE, averaged over videos or, if ``pooled``, over all frames."""

    pooled: bool = False

    @property
    def output_type(self) -> str:
        return "probabilities"

    def score_frame(self, prediction: Path | FrameResult, gt_masks: Sequence[Mask]) -> SaliencyScores:
        gt_mask = get_foreground(read_objects(gt_masks))
        saliency = (
            read_image(prediction, "L") if isinstance(prediction, Path) else prediction.probability_uint8
        )
        return compute_saliency_scores(cv2.resize(saliency, gt_mask.shape[::-1]), gt_mask)

    def build_report(
        self, scores: Mapping[str, Mapping[str, SaliencyScores]], confidences: Confidences
    ) -> Report:
        means = {
            video_name: _average_saliency(list(frames.values())) for video_name, frames in scores.items()
        }
        rows = {
            video_name: {
                **_compute_saliency_metrics(means[video_name]),
                "video": video_name,
                "frames": {
                    name: [100 * score.structure, 100 * score.error] for name, score in frames.items()
                },
            }
            for video_name, frames in scores.items()
        }
        frame_scores = [score for frames in scores.values() for score in frames.values()]
        overall = _average_saliency(frame_scores if self.pooled else list(means.values()))
        return {**_compute_saliency_metrics(overall), "videos": rows}


PROTOCOLS: dict[str, Protocol] = {
    "davis2016": RegionProtocol(skip_ends=True),
    "davis2017": RegionProtocol(merge_objects=False),
    "fbms": RegionProtocol(skip_empty=True),
    "youtube-objects": RegionProtocol(skip_empty=True),
    "labelled": RegionProtocol(),
    "ref-youtube-vos": RegionProtocol(),
    "mevis": RegionProtocol(),
    "ref-davis17": RegionProtocol(merge_objects=False),
    "davsod": SaliencyProtocol(skip_ends=True),
    "saliency-pooled": SaliencyProtocol(pooled=True),
}


def get_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise ConfigError(f"unknown protocol '{name}'; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]


def _split_labels(labels: np.ndarray) -> dict[int, np.ndarray]:
    """Return each object's mask by its id, and an empty mask for id 0."""
    object_ids = np.unique(labels[labels > 0]).tolist()
    return {0: np.zeros(labels.shape, bool)} | {object_id: labels == object_id for object_id in object_ids}


def _compute_region_metrics(curve: np.ndarray) -> dict[str, float]:
    metrics = {"J&F": curve.mean()}
    for name, scores in zip("JF", curve.T, strict=True):
        metrics |= {
            name: scores.mean(),
            f"{name}_recall": compute_recall(scores),
            f"{name}_decay": compute_decay(scores),
        }
    return {name: 100 * float(value) for name, value in metrics.items()}


def _average_saliency(scores: Sequence[SaliencyScores]) -> SaliencyScores:
    return SaliencyScores._make(np.mean(field, axis=0) for field in zip(*scores, strict=True))


def _compute_saliency_metrics(scores: SaliencyScores) -> dict[str, float]:
    metrics = dict(
        S=scores.structure, max_F=scores.f_curve.max(), adaptive_F=scores.adaptive_f, MAE=scores.error
    )
    return {name: 100 * float(value) for name, value in metrics.items()}
