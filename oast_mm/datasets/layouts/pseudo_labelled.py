"""Videos with pseudo labels instead of ground truth."""

from dataclasses import replace
from pathlib import Path

from oast_mm.fileio.images import list_files_by_stem
from oast_mm.fileio.sources import open_entry
from oast_mm.registry import LAYOUTS, ComponentConfig, build_component
from oast_mm.structures.video_index import VideoEntry, group_by_video

from .base import Layout


@LAYOUTS.register_module()
class PseudoLabelled(Layout):
    """Another layout's videos, with the masks in the output directory ``root``. Its own are not read."""

    def __init__(self, source: ComponentConfig, root: str | Path) -> None:
        super().__init__(root)
        self.source = source

    def find(self) -> list[VideoEntry]:
        return [
            replace(
                video,
                masks={k: (f,) for k, f in list_files_by_stem(self.root / "masks" / video.name).items()},
            )
            for video in build_component(LAYOUTS, self.source).videos()
        ]


def get_pseudo_label_keys(source: ComponentConfig) -> list[str]:
    """The content keys of a training source's videos, if its masks are a model's."""
    if source["type"] != PseudoLabelled.__name__:
        return []
    return [
        open_entry(group[0]).compute_content_key()
        for group in group_by_video(build_component(LAYOUTS, source["source"]).videos())
    ]
