"""The Runner's visualizer."""

from pathlib import Path

import cv2
import numpy as np
from mmengine.visualization import Visualizer

from oast_mm.fileio.images import write_image
from oast_mm.registry import VISUALIZERS
from oast_mm.structures.frame import FrameResult

from .overlay import draw_overlay


@VISUALIZERS.register_module()
class VideoVisualizer(Visualizer):
    """Draws a `FrameResult` on its frame."""

    def add_datasample(
        self,
        name: str,
        image: np.ndarray,
        data_sample: FrameResult,
        step: int = 0,
        out_file: Path | None = None,
    ) -> None:
        """Write the overlay to ``out_file``, or else to the backends. ``image`` is (h, w, 3) uint8 RGB."""
        labels = cv2.resize(data_sample.labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        overlay = draw_overlay(image, labels)
        if out_file is None:
            self.add_image(name, overlay, step)
        else:
            out_file.parent.mkdir(parents=True, exist_ok=True)
            write_image(out_file, overlay)
