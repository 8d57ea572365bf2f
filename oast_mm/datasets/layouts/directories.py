"""Users' own data: a directory of videos with any number of labeled frames, and images with masks."""

from collections.abc import Sequence
from pathlib import Path

from oast_mm.errors import InputError
from oast_mm.fileio.cache import resolve_directory
from oast_mm.fileio.discovery import contains_images, find_image_directories, find_videos
from oast_mm.fileio.images import list_files_by_stem
from oast_mm.fileio.sources import format_frame_name
from oast_mm.registry import LAYOUTS
from oast_mm.structures.video_index import Mask, VideoEntry

from .base import Layout, pair_by_name, parse_last_number


@LAYOUTS.register_module()
class VideoFolder(Layout):
    """Video files and directories of frames at any depth, named by their relative paths.

    Args:
        masks: Holds ``<video>/<frame>.png`` for any frames. Those of a video file are numbered from 0.
        flows: Holds precomputed flow, named in the same way.
    """

    def __init__(
        self,
        root: str | Path,
        masks: str | Path | None = None,
        flows: str | Path | None = None,
        only: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        super().__init__(root, only, exclude)
        self.masks, self.flows = (directory and resolve_directory(directory) for directory in (masks, flows))

    def find(self) -> list[VideoEntry]:
        if not self.root.exists():
            raise self.make_root_error("video files or directories of frames")
        videos = find_videos([self.root], [Path(path) for path in (self.masks, self.flows) if path])
        mask_directories: dict[str, Path] = {}
        if self.masks:
            if not Path(self.masks).is_dir():
                raise InputError(f"{self.masks}: no such directory of masks")
            mask_directories = find_image_directories(Path(self.masks))
            self.require_videos(mask_directories, [video.name for video in videos], self.masks)
        return [
            VideoEntry(
                video.name,
                video.path,
                _pair_masks(video.path, mask_directories[video.name])
                if video.name in mask_directories
                else {},
                Path(self.flows) / video.name if self.flows else None,
            )
            for video in videos
        ]


def _pair_masks(video: Path, directory: Path) -> dict[str, tuple[Mask, ...]]:
    masks = list_files_by_stem(directory)
    if video.is_dir():
        return pair_by_name(list_files_by_stem(video), masks)
    numbers = {number for name in masks if (number := parse_last_number(name)) is not None}
    return pair_by_name([format_frame_name(number) for number in sorted(numbers)], masks)


@LAYOUTS.register_module()
class Stills(Layout):
    """Images and masks of the same names, in two directories under the root."""

    def __init__(
        self,
        root: str | Path,
        images: str = "images",
        masks: str = "masks",
        only: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        super().__init__(root, only, exclude)
        self.images, self.masks = images, masks

    def find(self) -> list[VideoEntry]:
        if not (contains_images(self.root / self.images) and contains_images(self.root / self.masks)):
            raise self.make_root_error(f"images in {self.images}/ and {self.masks}/")
        images, masks = (
            list_files_by_stem(self.root / self.images),
            list_files_by_stem(self.root / self.masks),
        )
        if unpaired := sorted(images.keys() ^ masks.keys()):
            raise InputError(f"{self.root}: {unpaired[0]} has an image or a mask, but not both")
        return [VideoEntry(name, image, {name: (masks[name],)}) for name, image in images.items()]
