"""Reading and writing checkpoints. Reading executes no code, and loading rejects any mismatch."""

import argparse
import io
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, ReadOnly, TypedDict

import safetensors
import safetensors.torch
import torch

from oast_mm.errors import CheckpointError

from .atomic import write_atomically
from .legacy_checkpoints import read_legacy_checkpoint
from .migrations import migrate_checkpoint_meta

if TYPE_CHECKING:
    from oast_mm.registry import ComponentConfig

CHECKPOINT_FORMAT = 2
_METADATA_KEY = "oast_mm"
_ZIP_SIGNATURE = b"PK\x03\x04"


class CheckpointMeta(TypedDict, total=False):
    """The metadata keys that this package reads. Its checkpoints also have those that mmengine needs."""

    format: int
    architecture: object  # untrusted; see `sanitize_architecture`
    recipe: ComponentConfig
    pseudo_labelled: list[str]
    score: float
    config: str


class Checkpoint(TypedDict):
    """The keys that `read_checkpoint` guarantees. It keeps the file's other keys too."""

    state_dict: dict[str, torch.Tensor]
    meta: CheckpointMeta


class CheckpointContent(TypedDict):
    """The input of `write_checkpoint`. The last three keys hold the state that resuming a run needs."""

    state_dict: dict[str, torch.Tensor]
    meta: ReadOnly[NotRequired[Mapping[str, object]]]
    message_hub: NotRequired[Mapping[str, object]]
    optimizer: NotRequired[Mapping[str, object]]
    param_schedulers: NotRequired[list[Mapping[str, object]]]


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a safetensors or PyTorch file into a dict with at least ``state_dict`` and a migrated ``meta``."""
    if not path.is_file():
        raise CheckpointError(f"{path}: no such checkpoint")
    try:
        content: Any = _read_safetensors(path) if path.suffix == ".safetensors" else _read_pickle(path)
    except pickle.UnpicklingError as error:
        raise CheckpointError(
            f"{path}: not a checkpoint of plain tensors; it is refused because loading it could run code"
        ) from error
    except PermissionError:
        raise
    except Exception as error:  # the parsers raise many unrelated types on corrupt files
        raise CheckpointError(f"{path}: not a checkpoint, or a corrupt one") from error
    if isinstance(content, dict) and "state_dict" not in content:
        content = {"state_dict": content["model"] if isinstance(content.get("model"), dict) else content}
    weights = content["state_dict"] if isinstance(content, dict) else None
    if not isinstance(weights, dict) or not all(
        isinstance(name, str) and isinstance(tensor, torch.Tensor) for name, tensor in weights.items()
    ):
        raise CheckpointError(f"{path}: holds no state dict")
    try:
        if content.setdefault("meta", {}).get("format", CHECKPOINT_FORMAT) > CHECKPOINT_FORMAT:
            raise CheckpointError(f"{path}: was written by a newer oast_mm; upgrade to read it")
        content["meta"] = migrate_checkpoint_meta(content["meta"], weights)
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise CheckpointError(f"{path}: its metadata is corrupt") from error
    return content


def write_checkpoint(path: Path, checkpoint: CheckpointContent) -> None:
    """Safetensors keeps ``state_dict`` and a JSON ``meta``; any other suffix keeps everything."""
    meta = {**checkpoint.get("meta", {}), "format": CHECKPOINT_FORMAT}
    with write_atomically(path, durable=True) as temporary_path:
        if path.suffix == ".safetensors":
            weights = {key: value.contiguous() for key, value in checkpoint["state_dict"].items()}
            temporary_path.write_bytes(safetensors.torch.save(weights, {_METADATA_KEY: json.dumps(meta)}))
        else:
            # Writing a file itself, PyTorch would report a full disk as an internal error.
            torch.save({**checkpoint, "meta": meta}, content := io.BytesIO())
            temporary_path.write_bytes(content.getbuffer())


def load_strictly(module: torch.nn.Module, weights: Mapping[str, torch.Tensor], origin: str | Path) -> None:
    """Copy ``weights`` into ``module``, which keeps its dtypes. Names and shapes must match."""
    expected = module.state_dict()
    shared = [key for key in expected if key in weights]
    matching = {key for key in shared if weights[key].shape == expected[key].shape}
    errors = {
        "missing": [key for key in expected if key not in weights],
        "unexpected": [key for key in weights if key not in expected],
        "of another shape": [key for key in shared if key not in matching],
        "not finite": [key for key in shared if key in matching and not weights[key].isfinite().all()],
    }
    if messages := [f"{len(keys)} {error} (first: {keys[0]})" for error, keys in errors.items() if keys]:
        raise CheckpointError(f"{origin}: does not fit the model; tensors: {', '.join(messages)}")
    module.load_state_dict(weights)


def _read_safetensors(path: Path) -> Checkpoint:
    with safetensors.safe_open(path, "pt") as file:
        meta = json.loads((file.metadata() or {}).get(_METADATA_KEY, "{}"))
    return {"state_dict": safetensors.torch.load_file(path), "meta": meta}


def _read_pickle(path: Path) -> object:
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
    if not is_zip:
        content = read_legacy_checkpoint(path.read_bytes())
        if isinstance(content, dict):
            content.pop("meta", None)  # another toolkit's: oast_mm has never written this format
        return content
    # Another library may have put something like `getattr` on the process-wide allow-list.
    allowed = torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):  # ReferFormer's files hold their options
            return torch.load(path, map_location="cpu", weights_only=True)
    finally:
        torch.serialization.add_safe_globals(allowed)
