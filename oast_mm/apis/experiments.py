"""Training and testing from a config, as `tools/` does."""

import copy
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.dist import is_main_process

from oast_mm.engine import StrictRunner
from oast_mm.engine.runner import find_resume_checkpoint
from oast_mm.fileio.atomic import write_json
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.inference.base import get_predictor_type
from oast_mm.structures.prompts import TextPrompt

from .model_zoo import BUNDLED_WEIGHTS, configure_for_checkpoint, configure_official_backbone


def train(cfg: Config, amp: bool = False, resume: bool | str = False) -> StrictRunner:
    """``resume`` is True for the newest checkpoint in ``cfg.work_dir``, or a checkpoint's path."""
    cfg = copy.deepcopy(cfg)
    if amp:
        wrapper_type = "AmpOptimWrapper" if torch.cuda.is_available() else "CpuAmpOptimWrapper"
        cfg.merge_from_dict({"optim_wrapper.type": wrapper_type})
    cfg.resume = resume or cfg.get("resume", False)
    configure_for_checkpoint(cfg, find_resume_checkpoint(cfg.work_dir, cfg.resume) or cfg.get("load_from"))
    runner = StrictRunner.from_cfg(cfg)
    runner.train()
    return runner


def evaluate(
    cfg: Config,
    checkpoint: str | Path,
    adapt: bool = True,
    out: str | Path | None = None,
    show_dir: str | Path | None = None,
    tta: bool = False,
) -> dict[str, float]:
    """Score a checkpoint on the config's test set. The metrics also go to ``metrics.json``.

    Args:
        checkpoint: A file, or a bundled model's name.
        out: Save the masks here. Without an evaluator, they go to ``results`` in ``cfg.work_dir``.
        show_dir: Save each frame with its mask drawn on it here.
        tta: Also average over the horizontal flip of every view.
    """
    cfg, checkpoint = copy.deepcopy(cfg), BUNDLED_WEIGHTS.get(str(checkpoint), Path(checkpoint))
    if TextPrompt in get_predictor_type(cfg).prompt_types:
        configure_official_backbone(cfg, read_checkpoint(checkpoint)["state_dict"], checkpoint)
    configure_for_checkpoint(cfg, checkpoint)
    cfg.load_from, cfg.resume = str(checkpoint), False
    cfg.model.pop("discriminator", None)
    if out := out or (None if cfg.get("test_evaluator") else Path(cfg.work_dir, "results")):
        cfg.custom_hooks = [
            *cfg.get("custom_hooks", []),
            dict(type="SaveResultsHook", output_directory=str(out)),
        ]
    if show_dir:
        hook = dict(type="VideoVisualizationHook", output_directory=str(show_dir))
        cfg.custom_hooks = [*cfg.get("custom_hooks", []), hook]
    if tta:
        cfg.inference.flip = True
    if not adapt:
        cfg.self_tuning = None
    metrics = StrictRunner.from_cfg(cfg).test()
    if is_main_process():
        write_json(Path(cfg.work_dir, "metrics.json"), metrics)
    return metrics
