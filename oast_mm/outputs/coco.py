"""Results as a COCO dataset."""

import json
from itertools import count
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from oast_mm.fileio.sources import FrameSource
from oast_mm.outputs.base import Writer
from oast_mm.structures.frame import Frame, FrameResult
from oast_mm.version import __version__

_CATEGORY_ID = 1
_HEADER = dict(
    info=dict(description="Segmented by oast-mm", version=__version__),
    licenses=[],
    categories=[dict(id=_CATEGORY_ID, name="object", supercategory="")],
)


class CocoWriter(Writer):
    """Writes an image for each frame and an RLE annotation for each visible object.

    An image's id is the frame's index. A frame without a file of its own has the file name of its mask.
    Annotations are streamed to the file, so their number does not affect memory use.
    """

    suffix = ".json"

    def __init__(self, path: Path, source: FrameSource) -> None:
        super().__init__(path, source)
        self.images: list[str] = []
        self.file_names = {file.stem: file.name for file in source.files if source.has_frame_files}
        self.annotation_ids = count(1)  # COCOeval treats id 0 as unmatched
        self.file = path.open("w", encoding="utf-8")
        self.file.write(json.dumps(_HEADER).removesuffix("}") + ', "annotations": [')

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        file_name = self.file_names.get(result.name, f"{result.name}.png")
        height, width = result.size
        self.images.append(json.dumps(dict(id=result.index, file_name=file_name, height=height, width=width)))
        for object_id, mask, score in zip(
            result.object_ids, result.masks, result.scores.tolist(), strict=True
        ):
            rle, annotation_id = (
                coco_mask.encode(np.asfortranarray(mask.view(np.uint8))),
                next(self.annotation_ids),
            )
            annotation = dict(
                id=annotation_id,
                image_id=result.index,
                category_id=_CATEGORY_ID,
                iscrowd=0,
                area=int(coco_mask.area(rle)),
                bbox=coco_mask.toBbox(rle).tolist(),
                segmentation=dict(size=rle["size"], counts=rle["counts"].decode("ascii")),
                score=round(score, 6),
                track_id=object_id,
                attributes=dict(track_id=object_id, occluded=False),  # where CVAT reads them
            )
            self.file.write(("" if annotation_id == 1 else ",\n") + json.dumps(annotation))

    def close(self) -> None:
        with self.file:
            self.file.write(f'], "images": [{", ".join(self.images)}]}}\n')
