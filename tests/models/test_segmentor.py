import pytest
import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from support import QUICK, make_square_mask

from oast_mm.apis.model_zoo import load_config
from oast_mm.errors import CheckpointError
from oast_mm.models.backbones.dinov2 import FrozenDINOv2
from oast_mm.registry import MODELS, build_component


def make_timm_config(name, **options):
    return dict(type="TimmBackbone", model_name=name, pretrained=False, **options)


BACKBONES = [
    dict(type="MobileViT3D", size="xxs", pretrained=False),
    dict(type="ResNet3D", depth=18, pretrained=False),
    dict(type="FrozenDINOv2"),
    make_timm_config("convnext_atto"),
    make_timm_config("mobilenetv3_small_050", inflation="average"),
    make_timm_config("vit_tiny_patch16_224", options=dict(dynamic_img_size=True)),
    make_timm_config("swin_tiny_patch4_window7_224", options=dict(img_size=(64, 96), depths=(1, 1, 1, 1))),
    dict(type="mmseg.MixVisionTransformer", embed_dims=16, num_layers=[1, 1, 1, 1]),
    dict(type="mmseg.SwinTransformer", embed_dims=24, depths=(1, 1, 1, 1)),
    dict(type="mmseg.ResNet", depth=18),
]
HEADS = [
    dict(type="mmseg.SegformerHead", in_index=[1, 2, 3, 4], channels=16),
    dict(type="mmseg.FCNHead", channels=16, norm_cfg=dict(type="BN")),
]


def assert_trains_and_predicts(cfg):
    torch.manual_seed(0)
    model = build_component(MODELS, {**cfg, "cache_features": False})
    model.init_weights()
    inputs = torch.rand(3, 3 + model.data_preprocessor.motion.channels, 64, 96)
    samples = [
        SegDataSample(gt_sem_seg=PixelData(data=torch.from_numpy(make_square_mask()[None]).byte()))
        for _ in range(3)
    ]
    if model.discriminator:
        del samples[2].gt_sem_seg
    loss, _ = model.parse_losses(model(inputs, samples, mode="loss"))
    loss.backward()
    for module in filter(None, (model.backbone, model.decoder, model.discriminator)):
        gradients = [weight.grad for weight in module.parameters() if weight.grad is not None]
        assert not list(module.parameters()) or sum(gradient.abs().sum() for gradient in gradients) > 0
    model.eval()
    assert model(inputs, mode="predict")[0].pred_sem_seg.shape == (64, 96)
    other_flow = torch.cat([inputs[:, :3], 1 - inputs[:, 3:]], dim=1)
    assert not torch.equal(model(inputs), model(other_flow))


@pytest.mark.parametrize("config", [QUICK, "balanced"])
@pytest.mark.parametrize("backbone", BACKBONES, ids=lambda cfg: cfg.get("model_name", cfg["type"]))
def test_backbone_is_replaceable(config, backbone):
    assert_trains_and_predicts({**load_config(config).model, "backbone": backbone})


@pytest.mark.parametrize("head", HEADS, ids=lambda cfg: cfg["type"])
def test_mmseg_decode_head_is_supported(head):
    assert_trains_and_predicts({**load_config(QUICK).model, "decoder": head})


def test_cached_features_are_exact_and_computed_once():
    model = build_component(MODELS, load_config("balanced").model)
    inputs = torch.randint(256, (2, 9, 56, 70)) / 255
    uncached = model.eval().extract_features(inputs)
    calls = []
    model.train().backbone.register_forward_hook(lambda *_: calls.append(1))
    for _ in range(2):
        torch.testing.assert_close(model.extract_features(inputs), uncached, rtol=0, atol=0)
    assert len(calls) == 2


def test_encoder_loads_from_a_directory_and_rejects_missing_weights(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2, image_size=28)
    for name in ("complete", "partial"):
        Dinov2Model(config).save_pretrained(tmp_path / name)
    config.num_hidden_layers = 2
    config.save_pretrained(tmp_path / "partial")
    images = torch.rand(1, 3, 28, 42)
    assert FrozenDINOv2(str(tmp_path / "complete"), layers=(1,))(images)[0].shape == (1, 24, 2, 3)
    with pytest.raises(CheckpointError, match="partial"):
        FrozenDINOv2(str(tmp_path / "partial"), layers=(1,))(images)
    with pytest.raises(CheckpointError, match=r"lacks config\.json"):
        FrozenDINOv2(str(tmp_path))
