"""The eight rotations and flips that EXIF tags and display matrices specify."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Orientation:
    """The transform from stored to displayed pixels: the transposition first, then the flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, value: object) -> Self:
        """``value`` is the Orientation tag. Anything but 2 to 8 is the identity."""
        return cls(value in (5, 6, 7, 8), value in (2, 3, 6, 7), value in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: bytes) -> Self:
        """``matrix`` is FFmpeg's 3x3 int32 matrix. Its angle is rounded to a multiple of 90 degrees."""
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        if abs(a) + abs(d) >= abs(b) + abs(c):
            return cls(False, a < 0, d < 0)
        return cls(True, c < 0, b < 0)

    @property
    def is_mirrored(self) -> bool:
        return self.transpose ^ self.flip_x ^ self.flip_y

    def transform_array(self, array: np.ndarray) -> np.ndarray:
        """Orient an (H, W, ...) array. The result is contiguous."""
        array = array.swapaxes(0, 1) if self.transpose else array
        return np.ascontiguousarray(array[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1])
