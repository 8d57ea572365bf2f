"""A grid of images in one file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from oast_mm.fileio.atomic import write_atomically

_TILE_SIZE = (360, 240)
_COLUMN_COUNT = 4


def write_contact_sheet(path: Path, images: Sequence[np.ndarray]) -> None:
    """``images`` are (H, W, 3) uint8 RGB arrays, which may differ in size."""
    sheet = Image.new(
        "RGB",
        (_TILE_SIZE[0] * min(_COLUMN_COUNT, len(images)), _TILE_SIZE[1] * -(-len(images) // _COLUMN_COUNT)),
    )
    for index, image in enumerate(images):
        row, column = divmod(index, _COLUMN_COUNT)
        sheet.paste(
            ImageOps.pad(Image.fromarray(image), _TILE_SIZE), (column * _TILE_SIZE[0], row * _TILE_SIZE[1])
        )
    with write_atomically(path) as temporary_path:
        sheet.save(temporary_path, None if path.suffix else "PNG")
