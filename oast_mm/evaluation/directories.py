"""Scoring a directory of predicted masks against ground truth."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from oast_mm.errors import InputError
from oast_mm.fileio.cache import resolve_directory
from oast_mm.fileio.discovery import contains_images, find_image_directories
from oast_mm.fileio.images import list_files_by_stem, list_visible_children
from oast_mm.fileio.records import OUTPUT_SUBDIRECTORIES, Record, is_output_directory, read_record
from oast_mm.structures.video_index import Mask

from .protocols import Report, get_protocol

type GroundTruthMasks = Mapping[str, Mapping[str, Sequence[Mask]]]  # by video, then by frame name


class MaskPair(NamedTuple):
    prediction: Path
    gt_masks: Sequence[Mask]


class Comparison:
    """Pairs predictions with ground truth. Every mask that the protocol scores needs a prediction.

    Args:
        predictions: A directory or zip file of ``<video>/<frame>.png``, where ``<video>`` may have any depth,
            or of one video's masks. It may also be the output directory of ``oast-mm segment``.
        ground_truth: Likewise, or each video's `VideoEntry.masks` by its name.
        videos: Score only these.

    Attributes:
        pairs: By video, then by frame name.
        records: The result records that exist, by video.
        unscored: The predicted videos that are not scored.
    """

    def __init__(
        self,
        predictions: str | Path,
        ground_truth: str | Path | GroundTruthMasks,
        protocol: str = "davis2016",
        videos: Sequence[str] | None = None,
    ) -> None:
        self.protocol_name, self.protocol = protocol, get_protocol(protocol)
        root = resolve_directory(predictions)
        if is_output_directory(root):
            candidates = [root / name for name in (self.protocol.output_type, "masks", "objects")]
            root = next(filter(Path.is_dir, candidates), root / "masks")
        pred_directories, is_unnamed = _find_video_directories(root), contains_images(root)
        if not isinstance(ground_truth, Mapping):
            gt_root = resolve_directory(ground_truth)
            ground_truth, is_unnamed = _list_gt_masks(gt_root), is_unnamed or contains_images(gt_root)
        if is_unnamed and len(pred_directories) == len(ground_truth) == 1:
            pred_directories = dict(zip(ground_truth, pred_directories.values(), strict=True))
        names = list(ground_truth if videos is None else videos)
        for origin, available in (("the ground truth", ground_truth), (root, pred_directories)):
            if missing := [name for name in names if name not in available]:
                raise InputError(
                    f"{origin}: has no masks for {len(missing)} of the videos, such as {missing[0]!r}"
                )
        self.unscored = [name for name in pred_directories if name not in names]
        self.pairs = {
            name: self._pair_frames(name, pred_directories[name], ground_truth[name]) for name in names
        }
        self.records = {name: record for name in names if (record := _find_record(pred_directories[name]))}

    def build_report(self) -> Report:
        # Threads would contend for the interpreter lock between a small mask's many short operations.
        with ProcessPoolExecutor() as pool:
            pending = {
                name: pool.map(self.protocol.score_frame, *zip(*frames.values(), strict=True), chunksize=16)
                for name, frames in self.pairs.items()
            }
            scores = {
                name: dict(zip(self.pairs[name], values, strict=True)) for name, values in pending.items()
            }
        confidences = {
            name: {int(object_id): score for object_id, score in record.object_scores.items()}
            for name, record in self.records.items()
        }
        return {
            "protocol": self.protocol_name,
            **self.protocol.build_report(scores, confidences),
            "unscored": self.unscored,
            "pseudo_labelled": [name for name, record in self.records.items() if record.pseudo_labelled],
        }

    def _pair_frames(
        self, video_name: str, directory: Path, gt_masks: Mapping[str, Sequence[Mask]]
    ) -> dict[str, MaskPair]:
        predictions, frames = (
            list_files_by_stem(directory),
            self.protocol.select_frames(video_name, list(gt_masks)),
        )
        if missing := [frame for frame in frames if frame not in predictions]:
            raise InputError(f"{directory}: has no prediction for {gt_masks[missing[0]][0]}")
        return {frame: MaskPair(predictions[frame], gt_masks[frame]) for frame in frames}


def _list_gt_masks(root: Path) -> GroundTruthMasks:
    return {
        video_name: {frame: [file] for frame, file in list_files_by_stem(directory).items()}
        for video_name, directory in _find_video_directories(root).items()
    }


def _find_video_directories(root: Path) -> dict[str, Path]:
    if not root.is_dir():
        raise InputError(f"{root}: no such directory")
    children = list_visible_children(root)
    if [child.name for child in children] == ["Annotations"]:  # a submission
        return _find_video_directories(children[0])
    directories = find_image_directories(root)
    if not directories and not contains_images(root):
        listing = ", ".join(child.name for child in children[:5]) or "nothing"
        raise InputError(f"{root}: expected <video>/<frame>.png or one video's masks; found {listing}")
    return directories or {root.resolve().name: root}


def _find_record(directory: Path) -> Record | None:
    """Return the record of ``<output directory>/<output type>/<video>``, if ``directory`` is such a path."""
    directory = directory.absolute()
    for parent in directory.parents:
        video_name = directory.relative_to(parent).as_posix()
        if parent.name in OUTPUT_SUBDIRECTORIES and (record := read_record(parent.parent, video_name)):
            return record
    return None
