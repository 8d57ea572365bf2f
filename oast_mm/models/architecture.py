"""A model's architecture as data, which checkpoints store so that they outlive changes to the configs.

A stored architecture is untrusted: it is validated before anything is built from it.
"""

import importlib
import json
import re
from pathlib import Path
from typing import Any, TypedDict

from mmengine.registry import MODELS as ROOT_MODELS

from oast_mm.errors import CheckpointError
from oast_mm.registry import FLOW_ESTIMATORS, MODELS, ComponentConfig

# Keys of ``model`` that affect only training.
TRAINING_KEYS = ("losses", "loss", "instance_loss", "discriminator", "domain_weight", "cache_features")
# These two pass their arguments to loaders of pickles or of arbitrary classes.
_UNSAFE_MMSEG_TYPES = ("TIMMBackbone", "VPD")
_LAYER_MODULES = ("torch.nn.", "mmcv.cnn.", "mmseg.models.")
# Mappings that are passed on to timm and transformers, where a string can name a file or remote code.
_PASSTHROUGH_KEYS = ("options", "sizes")
_TRUSTED_PUBLISHERS = ("facebook", "FacebookAI")


class Architecture(TypedDict):
    """The config's ``model`` without `TRAINING_KEYS`, its ``flow`` and its ``inference.size``."""

    model: dict[str, object]
    flow: dict[str, object] | None
    size: list[int] | None


def get_architecture(cfg: ComponentConfig) -> Architecture:
    """The architecture that ``cfg`` describes, as JSON data."""
    model = {key: value for key, value in cfg["model"].items() if key not in TRAINING_KEYS}
    architecture = dict(model=model, flow=cfg.get("flow"), size=cfg["inference"].get("size"))
    return json.loads(json.dumps(architecture, default=str))


def sanitize_architecture(stored: object, origin: str | Path) -> Architecture:
    """Return a copy of a checkpoint's architecture that is safe to build.

    Raises:
        CheckpointError: It names a type that is not registered, or an argument that could load code.
    """
    try:
        match stored:
            case {
                "model": {"type": _, "backbone": {"type": _}, "data_preprocessor": {"type": _}} as model,
                "flow": None | {"estimator": {"type": _}} as flow,
                "size": None | [int(), int()] as size,
            }:
                return Architecture(model=_sanitize_value(model), flow=_sanitize_value(flow), size=size)
        raise ValueError("is malformed")
    except (ValueError, RecursionError) as error:
        raise CheckpointError(
            f"{origin}: its stored architecture {error}; pass its training config as the model"
        ) from error


def _sanitize_value(value: object, is_mmseg: bool = False) -> Any:
    """``is_mmseg`` is true within an ``mmseg.X`` component, whose nested types are in mmseg's scope."""
    if isinstance(value, list | tuple):
        return [_sanitize_value(item, is_mmseg) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    if not isinstance(value, dict):
        raise ValueError(f"holds a {type(value).__name__}")
    if "type" in value:
        is_mmseg = is_mmseg or str(value["type"]).startswith("mmseg.")
        if not _is_allowed_type(str(value["type"]), is_mmseg):
            raise ValueError(f"needs the type {value['type']!r}, which is not registered or not allowed")
    sanitized = {}
    for key, item in value.items():
        if key == "init_cfg" or (key == "pretrained" and is_mmseg):
            continue  # initial weights are overwritten anyway, and mmengine would unpickle them
        if not _is_allowed_argument(key, item):
            raise ValueError(f"has the argument {key!r}, which could load code")
        if key == "pretrained" and isinstance(item, str) and not _is_trusted_hub_name(item):
            item = str(Path(item).absolute())  # a local path, which is never looked up on the hub
        sanitized[key] = _sanitize_value(item, is_mmseg)
    return sanitized


def _is_allowed_type(name: str, is_mmseg: bool) -> bool:
    """`Registry.get` is avoided, because it imports whatever a dotted name refers to."""
    if not is_mmseg:
        for registry in (MODELS, FLOW_ESTIMATORS):
            registry.import_from_location()
        return name in MODELS.module_dict or name in FLOW_ESTIMATORS.module_dict
    importlib.import_module("mmseg.models")
    name = name.removeprefix("mmseg.")
    component = (ROOT_MODELS.module_dict | ROOT_MODELS.children["mmseg"].module_dict).get(name)
    return name not in _UNSAFE_MMSEG_TYPES and getattr(component, "__module__", "").startswith(_LAYER_MODULES)


def _is_allowed_argument(key: object, value: object) -> bool:
    if not isinstance(key, str) or key.startswith("_") or key == "custom_imports":
        return False
    if key == "model_name":  # timm reads `hf-hub:` and `local-dir:` prefixes
        return re.fullmatch(r"[\w.]+", str(value)) is not None
    if key in _PASSTHROUGH_KEYS and value is not None:
        return isinstance(value, dict) and all(
            not str(name).startswith(("pretrained", "trust_")) and _is_numeric(item)
            for name, item in value.items()
        )
    return True


def _is_numeric(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float | None)


def _is_trusted_hub_name(name: str) -> bool:
    return re.fullmatch(rf"({'|'.join(_TRUSTED_PUBLISHERS)})/\w[\w.-]*", name) is not None
