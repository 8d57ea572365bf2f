"""Feature extraction for the paper's figure 4."""

from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate

from oast_mm.datasets.frame_dataset import FrameDataset
from oast_mm.errors import ConfigError
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.models.segmentors.flow_segmentor import FlowSegmentor
from oast_mm.registry import DATASETS, build_component
from oast_mm.utils.devices import select_device

from .dataset_tools import get_dataset_configs
from .inferencer import load_model


class DomainFeatures(NamedTuple):
    """(N, C) features of labeled and of unlabeled training frames."""

    labeled: np.ndarray
    unlabeled: np.ndarray


def extract_domain_features(
    cfg: Config, checkpoint: str | Path, frame_count: int = 500, device: str | None = None
) -> DomainFeatures:
    """Spatial means of the discriminator's input, for up to ``frame_count`` unaugmented frames per domain."""
    datasets = get_dataset_configs(cfg)
    if "unlabelled" not in datasets:
        raise ConfigError("the config has no train_cfg.unlabelled_dataloader to compare with")
    content = read_checkpoint(Path(checkpoint))
    model = cast(FlowSegmentor, load_model(cfg, content, checkpoint, select_device(device)))
    resize = dict(type="RandomView", size=cfg.inference.size, flip_prob=0, crop=1, max_angle=0)
    pipeline = [resize, dict(type="PackFlowInputs")]
    features = (
        _extract_pooled_features(
            model, build_component(DATASETS, {**datasets[role], "pipeline": pipeline}), frame_count
        )
        for role in ("train", "unlabelled")
    )
    return DomainFeatures(*features)


@torch.no_grad()
def _extract_pooled_features(model: FlowSegmentor, dataset: FrameDataset, frame_count: int) -> np.ndarray:
    pooled = []
    for index in sorted(np.random.default_rng(0).permutation(len(dataset))[:frame_count].tolist()):
        inputs = model.data_preprocessor(pseudo_collate([dataset[index]]))["inputs"]
        features = model.extract_features(inputs)
        pooled.append(
            model.select_aligned_features(features, model.decode(inputs, features)).mean(dim=(0, 2, 3))
        )
    return torch.stack(pooled).float().cpu().numpy()
