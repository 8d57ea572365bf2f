"""A clip under composition, and the random draws that its stages share."""

from dataclasses import dataclass

import cv2
import numpy as np

from oast_mm.fileio.masks import VOID
from oast_mm.structures.frame import Size

type Generator = np.random.Generator


@dataclass
class Scene:
    """A labeled frame and the frames around it that motion is estimated from. Stages edit it in place.

    Attributes:
        frames: (H, W, 3) uint8 RGB by frame offset. Offset 0 is the labeled frame.
        instance_map: (H, W) uint8 ids of all objects in that frame; 0 is background.
        subject_map: (H, W) uint8: 1 on the objects that the default output masks, else 0 or ``VOID``.
    """

    frames: dict[int, np.ndarray]
    instance_map: np.ndarray
    subject_map: np.ndarray

    @classmethod
    def from_image(cls, image: np.ndarray, offsets: list[int]) -> Scene:
        """A static scene without objects."""
        labels = np.zeros(image.shape[:2], np.uint8)
        return cls({offset: image.copy() for offset in offsets}, labels, labels.copy())

    @property
    def size(self) -> Size:
        return self.instance_map.shape[0], self.instance_map.shape[1]

    def add_instance(self, mask: np.ndarray, subject_label: int) -> None:
        self.instance_map[mask] = min(int(self.instance_map.max()) + 1, VOID - 1)
        self.subject_map[mask] = subject_label

    def occlude_instances(self, mask: np.ndarray) -> None:
        self.instance_map[mask] = self.subject_map[mask] = 0


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_color(rng: Generator) -> list[float]:
    """An RGB color; gray half of the time."""
    return (rng.uniform(0, 255, 3) if rng.random() < 0.5 else np.full(3, rng.uniform(0, 255))).tolist()


def sample_smooth_noise(rng: Generator, cells: Size, size: Size, channels: int = 1) -> np.ndarray:
    """Unit Gaussian noise on a grid of ``cells``, interpolated to ``size``; (H, W) for one channel."""
    noise = rng.standard_normal((*cells, channels), np.float32)
    return cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)
