"""The provenance of a result."""

import json

import safetensors.torch
import xxhash
from torch import nn

from oast_mm.fileio.records import Provenance
from oast_mm.registry import ComponentConfig
from oast_mm.version import __version__

from .input_config import get_input_config


def build_provenance(cfg: ComponentConfig, model: nn.Module) -> Provenance:
    """The version, a digest of the weights, and every setting that affects the masks."""
    weights = {key: value.cpu().contiguous().clone() for key, value in model.state_dict().items()}
    settings = get_input_config(cfg) | {key: cfg.get(key) for key in ("inference", "self_tuning")}
    settings["backbone"] = cfg["model"]["backbone"]
    return dict(
        version=__version__,
        weights=xxhash.xxh3_128_hexdigest(safetensors.torch.save(weights)),
        settings=json.loads(json.dumps(settings, default=str)),
    )
