"""Referring benchmarks. Each entry is one expression, named ``<video>/<expression>`` as submissions are."""

import logging
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict

from mmengine.logging import print_log

from oast_mm.errors import InputError
from oast_mm.fileio.stored_masks import CocoMask, ObjectInFile, Segmentation
from oast_mm.fileio.text_files import read_json, read_text, validate_path_component
from oast_mm.registry import LAYOUTS
from oast_mm.structures.video_index import Mask, VideoEntry

from .base import Layout
from .davis import DAVIS2017

type Masks = dict[str, tuple[Mask, ...]]


class _Expression(TypedDict):
    exp: str
    obj_id: NotRequired[str]  # Ref-YouTube-VOS
    anno_id: NotRequired[list[int]]  # MeViS


class _ExpressionsVideo(TypedDict):
    frames: list[str]
    expressions: dict[str, _Expression]


class _ExpressionsIndex(TypedDict):
    videos: dict[str, _ExpressionsVideo]


class _CocoImage(TypedDict):
    id: int
    file_name: str
    caption: str


class _CocoAnnotation(TypedDict):
    image_id: int
    segmentation: Segmentation


class _CocoIndex(TypedDict):
    images: list[_CocoImage]
    annotations: list[_CocoAnnotation]


class _JsonLayout[Index](Layout):
    """A split that is described by one JSON file, ``index_path``."""

    index_pattern: str

    def __init__(
        self,
        root: str | Path,
        split: str = "valid",
        only: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        super().__init__(root, only, exclude)
        self.split, self.index_path = split, self.root / self.index_pattern.format(split=split)

    def find(self) -> list[VideoEntry]:
        if not self.index_path.is_file():
            raise self.make_root_error(str(self.index_path.relative_to(self.root)))
        try:
            return list(self._parse_entries(read_json(self.index_path)))
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"{self.index_path}: not in the benchmark's format ({error!r})") from error

    @abstractmethod
    def _parse_entries(self, content: Index) -> Iterator[VideoEntry]: ...

    def _validate_expression(self, text: str, name: str) -> tuple[str]:
        if not text.strip():
            raise InputError(f"{self.index_path}: the expression of {name} is empty")
        return (text,)


class _ExpressionsLayout(_JsonLayout[_ExpressionsIndex]):
    def _parse_entries(self, content: _ExpressionsIndex) -> Iterator[VideoEntry]:
        for video in self._select_split(list(content["videos"])):
            directory = (
                self.root / self.split / "JPEGImages" / validate_path_component(video, self.index_path)
            )
            frames = tuple(
                validate_path_component(frame, self.index_path)
                for frame in content["videos"][video]["frames"]
            )
            for number, expression in content["videos"][video]["expressions"].items():
                name = f"{video}/{validate_path_component(number, self.index_path)}"
                texts = self._validate_expression(expression["exp"], name)
                yield VideoEntry(
                    name, directory, self._locate_masks(directory, frames, expression), None, texts, frames
                )

    def _select_split(self, listed: list[str]) -> list[str]:
        return listed

    @abstractmethod
    def _locate_masks(self, directory: Path, frames: Sequence[str], expression: _Expression) -> Masks: ...


@LAYOUTS.register_module()
class RefYouTubeVOS(_ExpressionsLayout):
    index_pattern = "meta_expressions/{split}/meta_expressions.json"

    def _select_split(self, listed: list[str]) -> list[str]:
        """The validation file also lists the 305 test videos, and not every download says which they are."""
        if self.split != "valid":
            return listed
        if (test_index := self.root / self.index_pattern.format(split="test")).is_file():
            test_videos = read_json(test_index)["videos"]
            return [video for video in listed if video not in test_videos]
        present = [video for video in listed if (self.root / "valid" / "JPEGImages" / video).is_dir()]
        return present if len(listed) - len(present) == 305 else listed

    def _locate_masks(self, directory: Path, frames: Sequence[str], expression: _Expression) -> Masks:
        masks = self.root / self.split / "Annotations" / directory.name
        if "obj_id" not in expression or not masks.parent.is_dir():
            return {}
        return {frame: (ObjectInFile(masks / f"{frame}.png", int(expression["obj_id"])),) for frame in frames}


@LAYOUTS.register_module()
class MeViS(_ExpressionsLayout):
    index_pattern = "{split}/meta_expressions.json"

    @cached_property
    def _tracks(self) -> dict[str, list[Segmentation | None]] | None:
        file = self.index_path.with_name("mask_dict.json")
        return read_json(file) if file.is_file() else None

    def _locate_masks(self, directory: Path, frames: Sequence[str], expression: _Expression) -> Masks:
        if self._tracks is None:
            return {}
        tracks = [self._tracks[str(number)] for number in expression["anno_id"]]
        return {
            frame: (CocoMask(directory / f"{frame}.jpg", [track[frame_index] for track in tracks]),)
            for frame_index, frame in enumerate(frames)
        }


@LAYOUTS.register_module()
class RefCOCO(_JsonLayout[_CocoIndex]):
    """ReferFormer's conversion. ``split`` is such as ``refcoco_train`` or ``refcocog_test``."""

    index_pattern = "instances_{split}.json"

    def find(self) -> list[VideoEntry]:
        self.index_path = self.root / self.split.partition("_")[0] / self.index_path.name
        return super().find()

    def _parse_entries(self, content: _CocoIndex) -> Iterator[VideoEntry]:
        segmentations = defaultdict(list)
        for annotation in content["annotations"]:
            segmentations[annotation["image_id"]].append(annotation["segmentation"])
        for image in content["images"]:
            file = self.root / "train2014" / validate_path_component(image["file_name"], self.index_path)
            name = f"{file.stem}/{validate_path_component(image['id'], self.index_path)}"
            masks: Masks = {file.stem: (CocoMask(file, segmentations[image["id"]]),)}
            yield VideoEntry(name, file, masks, texts=self._validate_expression(image["caption"], name))


@LAYOUTS.register_module()
class RefDAVIS17(DAVIS2017):
    """One entry for each video and each of the four expression sets, with an expression for each object.

    As in ReferFormer's evaluation script, the ground truth is that of DAVIS-2017's unsupervised task. Its
    object ids differ from those of the expressions, which the protocol's one-to-one matching allows for.
    """

    _SETS = ("annot1", "annot1_full_video", "annot2", "annot2_full_video")
    _MISSPELLED_NAMES = (
        ("clasic-car", "classic-car"),
        ("dog-scale", "dogs-scale"),
        ("motor-bike", "motorbike"),
    )

    def find(self) -> list[VideoEntry]:
        videos, entries = super().find(), []
        if (self.root / "Annotations").is_dir() and not (self.root / "Annotations_unsupervised").is_dir():
            message = "has no Annotations_unsupervised, so scores are not comparable with published ones"
            print_log(f"{self.root}: {message}", "current", logging.WARNING)
        for name in self._SETS:
            file = f"Davis17_{name}.txt"
            if not (paths := [*self.root.glob(file), *self.root.glob(f"*/{file}")]):
                raise self.make_root_error(f"{file} in it, or in one of its directories")
            expressions = self._read_expressions(paths[0])
            for video in videos:
                objects = expressions[video.name]
                if not objects or sorted(objects) != list(range(1, len(objects) + 1)):
                    raise InputError(f"{paths[0]}: lacks an expression for an object of {video.name}")
                texts = tuple(objects[number] for number in sorted(objects))
                entries.append(replace(video, name=f"{video.name}/{name}", texts=texts))
        return entries

    def _read_expressions(self, file: Path) -> Mapping[str, dict[int, str]]:
        expressions: dict[str, dict[int, str]] = defaultdict(dict)
        for number, line in enumerate(read_text(file).splitlines(), start=1):
            if match := re.fullmatch(r'\s*(\S+)\s+(\d+)\s+["“]?(.+?)["”]?\s*', line):
                expressions[dict(self._MISSPELLED_NAMES).get(match[1], match[1])][int(match[2])] = match[3]
            elif line.strip():
                raise InputError(f'{file}: line {number} is not of the form: video 1 "sentence"')
        return expressions
