"""Describing a segmentation request independently of this version's defaults."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from torch import nn

from oast_mm.errors import ConfigError
from oast_mm.fileio.cache import compute_file_digest
from oast_mm.fileio.records import Request
from oast_mm.inference.provenance import build_provenance
from oast_mm.registry import ComponentConfig

from .model_zoo import (
    BUNDLED_WEIGHTS,
    CONFIG_DIRECTORY,
    DEFAULT_MODEL,
    REFERRING_MODEL,
    load_config,
    parse_options,
)


def build_request(
    model: str | None = None,
    checkpoint: str | Path | None = None,
    *,
    adapt: bool = True,
    encoder: str | None = None,
    refiner: str | None = None,
    options: Sequence[str] = (),
    objects: str = "subject",
) -> Request:
    """The arguments are those of `Inferencer`, which must have accepted them."""
    model = model or DEFAULT_MODEL
    overrides = parse_options(options)
    if encoder:
        overrides["model.backbone.pretrained"] = encoder
    if refiner:
        overrides["inference.refiner.pretrained"] = refiner
    checkpoint_digest = compute_file_digest(Path(checkpoint)) if checkpoint else None
    return Request(
        _identify_model(model), checkpoint_digest, adapt, json.loads(json.dumps(overrides)), objects
    )


@cache
def load_default_settings(model: str) -> ComponentConfig | None:
    """Return the settings that a record of a packaged ``model`` holds, or None if there is no such model."""
    try:
        return build_provenance(load_config(model), nn.Module())["settings"]
    except ConfigError:
        return None


def _identify_model(model: str) -> str:
    if model in (*BUNDLED_WEIGHTS, REFERRING_MODEL) or model.startswith("oast_mm::"):
        return model
    path, packaged = Path(model).resolve(), CONFIG_DIRECTORY.resolve()
    if path.is_relative_to(packaged):
        return f"oast_mm::{path.relative_to(packaged).as_posix()}"
    return compute_file_digest(path)
