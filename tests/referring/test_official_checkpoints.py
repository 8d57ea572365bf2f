"""Checkpoints in the format of the official training code."""

import argparse
from collections import Counter

import pytest
import torch
from referring import seeded_data
from support import make_panning_frames, write_images

from oast_mm import Inferencer
from oast_mm.apis.model_zoo import configure_official_backbone, load_config
from oast_mm.cli.main import main
from oast_mm.errors import CheckpointError
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.registry import MODELS, build_component


def write_official_checkpoint(path, backbone, **changes):
    """Each tensor is an expanded scalar, which keeps the file small."""
    weights = {
        key: torch.tensor(1 if "int" in entry["dtype"] else 0.001).expand(entry["shape"])
        for key, entry in seeded_data.KEYS[backbone].items()
    }
    extras = dict(
        args=argparse.Namespace(backbone="misleading"), lr_scheduler=dict(milestones=Counter([3, 5]))
    )
    torch.save(dict(model=weights | changes, epoch=5, **extras), path, _use_new_zipfile_serialization=False)
    return path


def load_on_meta_device(path):
    cfg, weights = load_config("referformer"), read_checkpoint(path)["state_dict"]
    configure_official_backbone(cfg, weights, path)
    with torch.device("meta"):
        model = build_component(MODELS, cfg.model)
    model.load_weights(weights, path)
    return model


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
@pytest.mark.parametrize(
    ("backbone", "parameters"),
    dict(
        resnet50=176_262_207,
        resnet101=195_202_111,
        swin_t_p4w7=176_764_473,
        swin_l_p4w7=346_380_051,
        video_swin_t_p4w7=177_088_101,
        video_swin_s_p4w7=198_746_709,
        video_swin_b_p4w7=237_587_271,
    ).items(),
)
def test_every_official_backbone_loads_strictly(backbone, parameters, tmp_path):
    model = load_on_meta_device(write_official_checkpoint(tmp_path / "a.pth", backbone))
    assert sum(weight.numel() for weight in model.parameters()) == parameters


def test_shape_mismatch_error_names_the_tensor(tmp_path):
    path = write_official_checkpoint(
        tmp_path / "a.pth", "resnet50", **{"class_embed.0.bias": torch.zeros(65)}
    )
    with pytest.raises(CheckpointError, match=r"1 of another shape .*class_embed\.0\.bias"):
        load_on_meta_device(path)


def test_official_checkpoint_needs_no_config(tmp_path):
    path = write_official_checkpoint(tmp_path / "a.pth", "video_swin_t_p4w7")
    inferencer = Inferencer(checkpoint=path, options=["inference.scales=(32,)"])
    assert inferencer.model.backbone.is_temporal
    results = list(inferencer(make_panning_frames(2), "the dog on the left"))
    assert [(result.text, result.mask.shape) for result in results] == [("the dog on the left", (64, 96))] * 2


def test_missing_checkpoint_error_gives_the_download_url(tmp_path, capsys):
    clip = write_images(tmp_path / "clip", make_panning_frames(2))
    assert main(["segment", str(clip), "-o", str(tmp_path / "out"), "--text", "a dog"]) == 1
    assert "github.com/wjn922/ReferFormer" in capsys.readouterr().err
