"""Object trajectories as a CSV table."""

import csv
from pathlib import Path

import numpy as np

from oast_mm.fileio.native_image import NativeFrame
from oast_mm.fileio.sources import FrameSource
from oast_mm.outputs.base import Writer
from oast_mm.structures.frame import FrameResult

COLUMNS = ("frame", "time", "object_id", "x", "y", "area", "left", "top", "width", "height", "score")


class TrackWriter(Writer):
    """One row for each object in each frame, in the input's pixels.

    ``x`` and ``y`` are the mean column and row index of the mask. ``time`` is in seconds from the input's
    first frame, and is empty for images, which have no timestamps.
    """

    suffix = ".csv"

    def __init__(self, path: Path, source: FrameSource) -> None:
        super().__init__(path, source)
        self.needs_frame = not source.has_frame_files  # for its time
        self._file = path.open("w", encoding="utf-8", newline="")
        self._table = csv.writer(self._file, lineterminator="\n")
        self._table.writerow(COLUMNS)

    def write(self, result: FrameResult, frame: NativeFrame | None) -> None:
        from scipy.ndimage import find_objects  # slow to import, and unused by the default outputs

        time = "" if frame is None or frame.time is None else f"{frame.time:.6f}"
        boxes = find_objects(result.labels)
        for object_id, score in zip(result.object_ids, result.scores, strict=True):
            rows, columns = boxes[object_id - 1]
            is_object = result.labels[rows, columns] == object_id
            ys, xs = np.nonzero(is_object)
            centroid = f"{columns.start + xs.mean():.2f}", f"{rows.start + ys.mean():.2f}"
            box = columns.start, rows.start, is_object.shape[1], is_object.shape[0]
            self._table.writerow([result.index, time, object_id, *centroid, len(xs), *box, f"{score:.4f}"])

    def close(self) -> None:
        self._file.close()
