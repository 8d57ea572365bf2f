"""Pseudo-label rounds, section 2.2 of the challenge report, for either task.

A config's ``rounds`` is a list. Each item has ``label``, the layouts that the previous round's model labels,
``label_options``, overrides that apply while it does, and ``options``, overrides for the round itself. Both
have dotted keys. Every round starts from ``load_from``.
"""

import copy
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import barrier

from oast_mm.datasets.frame_dataset import split_source_config
from oast_mm.engine.checkpoint_hook import FINAL
from oast_mm.engine.runner import find_resume_checkpoint
from oast_mm.errors import ConfigError
from oast_mm.registry import ComponentConfig

from .experiments import evaluate, train
from .round_records import validate_round_directory


def run_rounds(cfg: Config, amp: bool = False) -> Path:
    """Return the last weights. Finished videos, steps and rounds in ``cfg.work_dir`` are skipped."""
    if not cfg.get("rounds") or not Path(cfg.get("load_from") or "").is_file():
        raise ConfigError(
            f"pseudo-labeling needs `rounds` and a checkpoint; load_from is {cfg.get('load_from')}"
        )
    teacher, weights = copy.deepcopy(cfg), Path(cfg.load_from)
    for round_number, round_cfg in enumerate(cfg.rounds, start=1):
        directory, student = Path(cfg.work_dir, f"round_{round_number}"), copy.deepcopy(cfg)
        student.pop("rounds")
        student.merge_from_dict(round_cfg.get("options", {}))
        student.work_dir, student.experiment_name = str(directory), directory.name
        label_sources = [
            _make_label_source(source, directory / f"labels_{source_number}")
            for source_number, source in enumerate(round_cfg.get("label", ()), start=1)
        ]
        student.train_dataloader.dataset.sources = [*student.train_dataloader.dataset.sources, *label_sources]
        validate_round_directory(directory, student.to_dict(), round_cfg, weights)
        if not (directory / FINAL).exists():
            teacher.merge_from_dict(round_cfg.get("label_options", {}))
            if not find_resume_checkpoint(directory, resume=True):  # training starts after the last label
                for source in label_sources:
                    _predict_labels(teacher, weights, source["source"], Path(source["root"]))
            train(student, amp, resume=True)
            barrier()
        teacher, weights = student, directory / FINAL
        should_test = student.get("test_evaluator") or round_number == len(cfg.rounds)
        if student.get("test_dataloader") and should_test and not (directory / "metrics.json").exists():
            evaluate(student, weights, out=directory / "results")
    return weights


def _make_label_source(source: ComponentConfig, directory: Path) -> ComponentConfig:
    """The training source that pairs a layout's videos with the masks in ``directory``."""
    layout, sampling = split_source_config(source)
    return dict(type="PseudoLabelled", source=layout, root=str(directory), **sampling)


def _predict_labels(teacher: Config, weights: Path, layout: ComponentConfig, directory: Path) -> None:
    cfg = copy.deepcopy(teacher)
    dataset = dict(type="VideoDataset", source=layout)
    cfg.test_dataloader = dict(batch_size=1, sampler=dict(type="VideoShardSampler"), dataset=dataset)
    cfg.test_cfg, cfg.test_evaluator = dict(type="VideoTestLoop"), []
    cfg.work_dir, cfg.experiment_name = str(directory / "log"), f"{directory.parent.name}_{directory.name}"
    evaluate(cfg, weights, out=directory)
