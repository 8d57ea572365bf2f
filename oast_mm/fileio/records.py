"""The result record that an output directory keeps for each video."""

import json
from dataclasses import asdict, dataclass, field, fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from oast_mm.errors import OutputError

from .atomic import write_json
from .storage import append_suffix

if TYPE_CHECKING:
    from oast_mm.registry import ComponentConfig

RECORD_FORMAT = 2
OUTPUT_SUBDIRECTORIES = frozenset(
    "records masks probabilities objects tracks overlay cutout cutout-webm cutout-png coco".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Request:
    """What the user asked for, in terms that are the same in every version.

    Attributes:
        model: A bundled model's name, a packaged config's ``oast_mm::`` path, or another config's SHA-256.
        checkpoint: The checkpoint's SHA-256, or None for the bundled weights.
        options: The config overrides by dotted key, including those of ``--encoder`` and ``--refiner``.
    """

    model: str
    checkpoint: str | None = None
    adapt: bool = True
    options: dict[str, object] = field(default_factory=dict)
    objects: str = "subject"


class Provenance(TypedDict, total=False):
    """The fields of a `Record` that identify the model that produced the results, once it is loaded."""

    version: str
    weights: str
    settings: ComponentConfig


@dataclass
class Record:
    """The input of one video's results, what produced them, and which of them are complete.

    Attributes:
        request: None in format 1, and for the results of a test run.
        weights: A digest of the model's weights.
        settings: The config sections that affect the masks.
        finished: The output types that are complete.
        damage: The decoding error, if frames are missing.
        object_scores: The mean score of each object by its id, if ``objects`` is saved.
    """

    input_fingerprint: str
    format: int = RECORD_FORMAT
    input: str = ""
    start: str | None = None
    end: str | None = None
    text: list[str] = field(default_factory=list)
    request: Request | None = None
    version: str = ""
    weights: str = ""
    settings: ComponentConfig = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)
    frames: int = 0
    damage: str | None = None
    pseudo_labelled: bool = False
    object_scores: dict[str, float] = field(default_factory=dict)

    def has_same_input(self, other: Record) -> bool:
        keys = ("input_fingerprint", "start", "end", "text")
        return all(getattr(self, key) == getattr(other, key) for key in keys)

    def has_same_provenance(self, other: Record) -> bool:
        objects = [(record.request or Request("")).objects for record in (self, other)]
        keys = ("format", "version", "weights", "settings")
        return objects[0] == objects[1] and all(getattr(self, key) == getattr(other, key) for key in keys)


def get_record_path(root: Path, video_name: str) -> Path:
    return append_suffix(root / "records" / video_name, ".json")


def read_record(root: Path, video_name: str) -> Record | None:
    """Return None if the video has no valid record."""
    path = get_record_path(root, video_name)
    content = _read_content(path)
    if content is None:
        return None
    if content["format"] > RECORD_FORMAT:
        raise OutputError(f"{path}: was written by a newer oast_mm; upgrade, or choose another directory")
    record = Record(**_select_fields(Record, content))
    record.request = Request(**_select_fields(Request, content["request"])) if record.request else None
    return record


def write_record(root: Path, video_name: str, record: Record) -> None:
    write_json(get_record_path(root, video_name), asdict(record))


def is_output_directory(directory: Path) -> bool:
    """Whether ``directory`` has result records, as opposed to unrelated files in a ``records`` directory."""
    return any(map(_read_content, islice((directory / "records").rglob("*.json"), 100)))


def _read_content(path: Path) -> dict[str, Any] | None:
    try:
        content = dict(json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        return None
    return content if "input_fingerprint" in content and isinstance(content.get("format"), int) else None


def _select_fields(dataclass_type: type, content: dict[str, Any]) -> dict[str, Any]:
    return {item.name: content[item.name] for item in fields(dataclass_type) if item.name in content}
