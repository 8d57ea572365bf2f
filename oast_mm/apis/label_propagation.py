"""Label propagation: dense training masks from a few labeled frames."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from oast_mm.datasets.stored_video import StoredVideo
from oast_mm.evaluation.region import compute_j_and_f
from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.images import write_image
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.ops.propagation import DIRECTIONS, propagate_map
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.postprocessing.frame_transforms import Refiner
from oast_mm.structures.video_index import VideoEntry

_FLOW_CONFIG = dict(estimator=dict(type="DISFlow", max_size=512), offsets=(1, -1))


@dataclass
class LabelPropagator:
    """Pseudo-labels the unlabeled frames of a video by refining a coarse mask.

    The coarse masks are another model's predictions, if given. Otherwise the nearest ground-truth mask is
    warped along the flow, and refined at every frame.

    Attributes:
        frame_stride: Label every nth frame.
        max_propagation_distance: Maximum number of frames between a label and its ground-truth mask.
        min_iou: A frame stays unlabeled if the IoU of its coarse and refined masks is lower.
    """

    refiner: Refiner
    frame_stride: int = 1
    max_propagation_distance: int = 10
    min_iou: float = 0.7

    def write_masks(self, video: VideoEntry, coarse: VideoEntry | None, output_directory: Path) -> int:
        """Writes the ground-truth and the generated masks, and returns the number of generated ones."""
        stored, gt_masks = self._open_video(video)
        requested_indices = set(range(0, len(stored.files), self.frame_stride)) - set(gt_masks)
        with write_atomically(output_directory) as temporary_directory:
            temporary_directory.mkdir()
            for index, mask in gt_masks.items():
                write_image(temporary_directory / f"{stored.files[index].stem}.png", mask)
            for index, mask in self._generate_masks(stored, gt_masks, coarse, requested_indices):
                write_image(temporary_directory / f"{stored.files[index].stem}.png", mask)
            return len(list(temporary_directory.iterdir())) - len(gt_masks)

    def evaluate_holdout(
        self, video: VideoEntry, coarse: VideoEntry | None, max_masks: int = 3
    ) -> list[float]:
        """Holds out up to ``max_masks`` ground-truth masks; returns each generated label's J&F in percent."""
        stored, gt_masks = self._open_video(video)
        holdout = {index: gt_masks.pop(index) for index in list(gt_masks)[1::2][:max_masks]}
        predictions = self._generate_masks(stored, gt_masks, coarse, set(holdout))
        return [100 * float(np.mean(compute_j_and_f(mask, holdout[index]))) for index, mask in predictions]

    def _open_video(self, video: VideoEntry) -> tuple[StoredVideo, dict[int, np.ndarray]]:
        stored = StoredVideo(video, FlowPipeline(**_FLOW_CONFIG))  # type: ignore[arg-type]
        return stored, {
            index: _read_mask(stored, index, stored.read_frame(index)) for index in stored.labeled_indices
        }

    def _generate_masks(
        self,
        video: StoredVideo,
        gt_masks: Mapping[int, np.ndarray],
        coarse: VideoEntry | None,
        requested_indices: set[int],
    ) -> Iterator[tuple[int, np.ndarray]]:
        if coarse is None:
            yield from self._propagate_masks(video, gt_masks, requested_indices)
            return
        coarse_video = StoredVideo(coarse, video.pipeline)
        for index in sorted(requested_indices & set(coarse_video.labeled_indices)):
            image = video.read_frame(index)
            if (mask := self._refine_mask(image, _read_mask(coarse_video, index, image))) is not None:
                yield index, mask

    def _propagate_masks(
        self, video: StoredVideo, gt_masks: Mapping[int, np.ndarray], requested_indices: set[int]
    ) -> Iterator[tuple[int, np.ndarray]]:
        if not gt_masks:
            return
        video.flow.fill_cache(range(len(video.files)))
        nearest = {index: min(gt_masks, key=lambda start: abs(start - index)) for index in requested_indices}
        for start in gt_masks:
            for step in DIRECTIONS:
                distances = [(index - start) * step for index in requested_indices if nearest[index] == start]
                mask = gt_masks[start]
                for distance in range(
                    1, max([d for d in distances if d <= self.max_propagation_distance], default=0) + 1
                ):
                    index = start + distance * step
                    warped = propagate_map(
                        mask.astype(np.float32), video.flow.read_flow(index).astype(np.float32), step
                    )
                    if (refined := self._refine_mask(video.read_frame(index), warped > 0.5)) is None:
                        break
                    mask = refined
                    if index in requested_indices:
                        yield index, mask

    def _refine_mask(self, image: np.ndarray, coarse: np.ndarray) -> np.ndarray | None:
        mask = self.refiner(image, cv2.GaussianBlur(coarse.astype(np.float32), (0, 0), 1.5)) > 0.5
        return mask if coarse.any() and compute_mask_iou(mask, coarse) >= self.min_iou else None


def _read_mask(video: StoredVideo, index: int, image: np.ndarray) -> np.ndarray:
    return (
        cv2.resize(video.read_labels(index, image), image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        == 1
    )
