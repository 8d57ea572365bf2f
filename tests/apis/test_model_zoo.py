import copy
import sys
from pathlib import Path

import pytest
from support import QUICK

from oast_mm.apis.model_zoo import apply_checkpoint_architecture, load_config
from oast_mm.errors import CheckpointError
from oast_mm.models.architecture import get_architecture, sanitize_architecture


@pytest.fixture(scope="module")
def architecture():
    """One that no bundled model has."""
    return get_architecture(load_config(QUICK))


@pytest.fixture
def configure(architecture, tmp_path):
    def configure_model(model=None, overrides="", options=()):
        if model is None:
            model = tmp_path / "mine.py"
            model.write_text(f'_base_ = "oast_mm::oast/finetune.py"\n{overrides}')
        cfg = load_config(model, options)
        apply_checkpoint_architecture(
            cfg, dict(meta=dict(architecture=architecture)), "a.pth", model, options
        )
        return cfg

    return configure_model


def test_user_config_inherits_packaged_config_unchanged(tmp_path):
    (tmp_path / "mine.py").write_text('_base_ = "oast_mm::oast/best.py"\n')
    assert load_config(tmp_path / "mine.py").to_dict() == load_config("best").to_dict()


def test_named_model_takes_stored_architecture_and_options_take_precedence(configure, architecture):
    assert get_architecture(configure("balanced")) == architecture
    cfg = configure("balanced", options=["inference.size=(364,364)"])
    assert get_architecture(cfg) == architecture | dict(size=[364, 364])


def test_inherited_network_is_replaced_in_model_and_datasets(configure, architecture):
    cfg = configure()
    assert get_architecture(cfg) == architecture
    assert cfg.train_dataloader.dataset.flow == cfg.train_cfg.unlabelled_dataloader.dataset.flow == cfg.flow
    assert cfg.model.discriminator == dict(type="FeatureDiscriminator")


def test_config_overrides_of_size_and_flow_are_kept(configure, architecture):
    cfg = configure(overrides="inference = dict(size=(70, 70))\nflow = dict(offsets=(3,))")
    expected = architecture | dict(size=[70, 70], flow=architecture["flow"] | dict(offsets=[3]))
    assert get_architecture(cfg) == expected


def test_config_with_its_own_network_is_not_replaced(configure):
    cfg = configure(overrides='model = dict(backbone=dict(_delete_=True, type="ResNet3D"))')
    assert cfg.model.backbone == dict(type="ResNet3D")


def replace_backbone(architecture, **backbone):
    result = copy.deepcopy(architecture)
    result["model"]["backbone"] = backbone
    return result


@pytest.mark.parametrize(
    "backbone",
    [
        dict(type="this.d"),
        dict(type="mmseg.this.d"),
        dict(type=["ResNet3D"]),
        dict(type="mmseg.TIMMBackbone", model_name="resnet18", checkpoint_path="a.pth"),
        dict(type="mmseg.VPD"),
        dict(type="mmseg.ResNet", norm_cfg=dict(type="this.d")),
        dict(type="ResNet3D", _scope_="this"),
        dict(type="ResNet3D", custom_imports=dict(imports=["this"])),
        dict(type="TimmBackbone", model_name="hf-hub:someone/model"),
        dict(type="TimmBackbone", model_name="resnet18", options=dict(checkpoint_path="a.pth")),
        dict(type="TimmBackbone", model_name="resnet18", options=dict(pretrained=True)),
        dict(type="ResNet3D", depth=Path()),
        dict(depth=18),
    ],
)
def test_unsafe_architecture_is_refused(backbone, architecture):
    with pytest.raises(CheckpointError, match="stored architecture"):
        sanitize_architecture(replace_backbone(architecture, **backbone), "a.pth")
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("backbone", "expected"),
    [
        (
            dict(
                type="mmseg.ResNet",
                norm_cfg=dict(type="BN"),
                pretrained="a.pth",
                init_cfg=dict(type="Pretrained"),
            ),
            dict(type="mmseg.ResNet", norm_cfg=dict(type="BN")),
        ),
        (
            dict(type="FrozenDINOv2", pretrained="someone/model"),
            dict(type="FrozenDINOv2", pretrained=str(Path("someone/model").absolute())),
        ),
    ],
)
def test_stored_architecture_cannot_name_weights_to_download(backbone, expected, architecture):
    assert (
        sanitize_architecture(replace_backbone(architecture, **backbone), "a")["model"]["backbone"]
        == expected
    )


@pytest.mark.parametrize("name", ["fast", "balanced", "oast_mm::quick/referformer.py"])
def test_packaged_architectures_pass_unchanged(name):
    architecture = get_architecture(load_config(name))
    assert sanitize_architecture(architecture, name) == architecture


def test_stored_mmseg_components_are_accepted_and_unknown_arguments_are_named(architecture):
    stored = replace_backbone(
        architecture, type="mmseg.ResNet", depth=18, norm_cfg=dict(type="BN", requires_grad=True)
    )
    stored["model"]["decoder"] = dict(
        type="mmseg.FCNHead", channels=8, loss_decode=dict(type="DiceLoss", eps=1)
    )
    apply_checkpoint_architecture(
        cfg := load_config("fast"), dict(meta=dict(architecture=stored)), "a", "fast"
    )
    assert get_architecture(cfg) == stored

    stored["model"]["decoder"]["misspelled"] = 1
    with pytest.raises(CheckpointError, match=r"model\.decoder\.misspelled"):
        apply_checkpoint_architecture(cfg, dict(meta=dict(architecture=stored)), "a", "fast")
