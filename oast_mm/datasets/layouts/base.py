"""What layouts share: choosing videos, matching directory patterns, and pairing masks with frames."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from natsort import natsorted

from oast_mm.errors import InputError
from oast_mm.fileio.cache import resolve_directory
from oast_mm.fileio.discovery import contains_images
from oast_mm.fileio.images import list_files_by_stem, list_visible_children
from oast_mm.structures.video_index import Mask, VideoEntry


class Layout(ABC):
    """The videos under ``root``, a directory or a zip file.

    Args:
        only: Keep only these videos.
        exclude: Omit these videos.
    """

    def __init__(
        self, root: str | Path, only: Sequence[str] | None = None, exclude: Sequence[str] = ()
    ) -> None:
        self.root, self.only, self.exclude = resolve_directory(root), only, exclude

    @abstractmethod
    def find(self) -> list[VideoEntry]:
        """Every video of the dataset."""

    def videos(self) -> list[VideoEntry]:
        videos = self.find()
        self.require_videos(
            [*(self.only or ()), *self.exclude], [video.name for video in videos], "the config"
        )
        selected = [
            v for v in videos if v.name not in self.exclude and (self.only is None or v.name in self.only)
        ]
        if not selected:
            raise InputError(f"{self.root}: the config leaves no video")
        return selected

    def require_videos(
        self, expected: Collection[str], present: Collection[str], named_by: str | Path
    ) -> None:
        if missing := sorted(set(expected) - set(present)):
            raise InputError(
                f"{self.root}: lacks {len(missing)} videos named by {named_by}, such as {missing[0]}"
            )

    def make_root_error(self, expected: str) -> InputError:
        contents = "no such directory"
        if self.root.is_dir():
            names = [child.name for child in list_visible_children(self.root)]
            contents = ", ".join(names[:8] + ["..."] * (len(names) > 8)) or "an empty directory"
        return InputError(
            f"{self.root}: not a {type(self).__name__} dataset; expected {expected}; found {contents}"
        )


class Pattern(NamedTuple):
    """Directories under the root. Each ``*`` stands for a part of a video's name."""

    frames: str
    masks: str
    flows: str | None = None


REPACKAGED = (
    Pattern("JPEGImages/*", "Annotations/*", "JPEGFlows/*"),
    Pattern("frame/{split}/*", "mask/{split}/*", "flow/{split}/*"),
    Pattern("{split}/images/*", "{split}/labels/*", "{split}/flows/*"),
)


class PatternLayout(Layout):
    """A benchmark, in the first of its own ``patterns`` or the common repackaged ones that fits.

    Args:
        precomputed_flow: Use the flow that a repackaged copy holds, in index of the model's own.
    """

    patterns: ClassVar[Sequence[Pattern]] = ()
    # Other names under which copies of the benchmark keep each split.
    split_names: ClassVar[Mapping[str, Sequence[str]]] = {"val": ("valid", "test"), "test": ("val",)}

    def __init__(
        self,
        root: str | Path,
        split: str = "val",
        precomputed_flow: bool = False,
        only: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        super().__init__(root, only, exclude)
        self.split, self.precomputed_flow = split, precomputed_flow

    def find(self) -> list[VideoEntry]:
        patterns = [*self.patterns, *REPACKAGED]
        for split in (self.split, *self.split_names.get(self.split, ())):
            # Patterns may differ only in where the masks are, so those whose masks exist come first.
            for pattern in sorted(
                patterns, key=lambda p: not any(self.root.glob(p.masks.format(split=split)))
            ):
                if directories := self._match_directories(pattern.frames.format(split=split)):
                    names = self.select_split(pattern, list(directories))
                    return [self._build_entry(name, *directories[name], pattern, split) for name in names]
        raise self.make_root_error(" or ".join(p.frames.format(split=self.split) for p in patterns))

    def select_split(self, pattern: Pattern, names: list[str]) -> list[str]:
        """For layouts that keep all splits in one directory."""
        return names

    def pair_masks(self, frames: Collection[str], directory: Path) -> dict[str, tuple[Mask, ...]]:
        return pair_by_name(frames, list_files_by_stem(directory))

    def _match_directories(self, pattern: str) -> dict[str, tuple[Path, tuple[str, ...]]]:
        wildcards = [index for index, part in enumerate(pattern.split("/")) if part == "*"]
        matches = {}
        for directory in natsorted(self.root.glob(pattern)):
            parts = tuple(directory.relative_to(self.root).parts[index] for index in wildcards)
            if contains_images(directory) and not any(part.startswith(".") for part in parts):
                matches["_".join(parts)] = (directory, parts)
        return matches

    def _build_entry(
        self, name: str, frames: Path, parts: tuple[str, ...], pattern: Pattern, split: str
    ) -> VideoEntry:
        def resolve_template(template: str) -> Path:
            return self.root / template.replace("*", "{}").format(*parts, split=split)

        flows = None
        if self.precomputed_flow:
            if pattern.flows is None:
                raise InputError(f"{self.root}: this layout has no precomputed flow")
            flows = resolve_template(pattern.flows)
        masks = resolve_template(pattern.masks)
        paired = self.pair_masks(list_files_by_stem(frames), masks) if masks.is_dir() else {}
        return VideoEntry(name, frames, paired, flows)


def pair_by_name(frames: Collection[str], masks: Mapping[str, Path]) -> dict[str, tuple[Mask, ...]]:
    """Each mask goes to the frame of its name or else of its last number. An unmatched mask is an error."""
    by_number: dict[int | None, list[str]] = {}
    for frame in frames:
        by_number.setdefault(parse_last_number(frame), []).append(frame)
    by_number.pop(None, None)
    paired: dict[str, Path] = {}
    for name, mask in masks.items():
        candidates = [name] if name in frames else by_number.get(parse_last_number(name), [])
        if len(candidates) != 1:
            raise InputError(f"{mask}: {len(candidates) or 'no'} frames have this name or number")
        if (first := paired.setdefault(candidates[0], mask)) != mask:
            raise InputError(f"{mask} and {first.name} both belong to frame {candidates[0]}")
    return {frame: (paired[frame],) for frame in frames if frame in paired}


def parse_last_number(name: str) -> int | None:
    numbers = re.findall(r"\d+", name)
    return int(numbers[-1]) if numbers else None
