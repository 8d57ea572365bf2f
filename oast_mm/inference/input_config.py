"""The flow and preprocessing config that a checkpoint stores with its weights."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oast_mm.fileio.checkpoints import Checkpoint
    from oast_mm.registry import ComponentConfig


def get_input_config(cfg: ComponentConfig) -> dict[str, object]:
    model = cfg["model"]
    backbone = {key: value for key, value in model["backbone"].items() if key != "pretrained"}
    input_config = dict(
        flow=cfg.get("flow"),
        preprocessing=model["data_preprocessor"],
        size=cfg["inference"].get("size"),
        backbone=backbone,
    )
    return json.loads(json.dumps(input_config, default=str))


def find_config_mismatch(checkpoint: Checkpoint, cfg: ComponentConfig) -> str | None:
    """How the config's inputs differ from those that the checkpoint was trained on, if they do."""
    trained = checkpoint["meta"].get("recipe", {})
    for key, configured in get_input_config(cfg).items():
        if trained.get(key, configured) != configured:
            return f"was trained with {key} {trained[key]}, but the config has {configured}"
    return None
