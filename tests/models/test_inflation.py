import copy

import pytest
import timm
import torch
from timm.layers import ConvNormAct
from torch import nn

from oast_mm.errors import CheckpointError
from oast_mm.models.backbones.timm_backbones import MobileViT3D, ResNet3D
from oast_mm.models.inflation import InflatedConv, inflate


@pytest.mark.parametrize("options", [dict(), dict(groups=4, stride=2), dict(dilation=2, bias=False)])
def test_outputs_and_gradients_equal_conv3d(options):
    torch.manual_seed(0)
    module_2d = nn.Conv2d(4, 8, 3, padding=1, **options)
    inflated = InflatedConv(module_2d, "centre")
    nn.init.normal_(inflated.weight)
    clips = torch.randn(3, 4, 2, 9, 11, requires_grad=True)
    expected = nn.functional.conv3d(
        clips,
        inflated.weight,
        module_2d.bias,
        (1, *module_2d.stride),
        1,
        (1, *module_2d.dilation),
        module_2d.groups,
    )
    actual = torch.stack(inflated(torch.cat(clips.unbind(2))).chunk(2), dim=2)
    torch.testing.assert_close(actual, expected)
    gradients = [
        torch.autograd.grad(output.square().mean(), (clips, inflated.weight)) for output in (actual, expected)
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("family", "size", "name"), [(MobileViT3D, "xxs", "mobilevit_xxs"), (ResNet3D, 18, "resnet18")]
)
@pytest.mark.parametrize("inflation", ["centre", "average"])
def test_inflated_timm_weights_reproduce_2d_features(family, size, name, inflation, tmp_path):
    """Center inflation processes slices independently; average inflation matches only for equal slices."""
    torch.manual_seed(0)
    module_2d = timm.create_model(name)
    for module in module_2d.modules():
        if isinstance(module, nn.BatchNorm2d):  # timm zero-initializes some scales, which disables a branch
            nn.init.uniform_(module.weight, 0.5, 1)
    slices = (
        torch.rand(2, 3, 64, 64) if inflation == "centre" else torch.rand(1, 3, 64, 64).repeat(2, 1, 1, 1)
    )
    torch.save(module_2d.state_dict(), tmp_path / "2d.pth")
    backbone = family(size, pretrained=str(tmp_path / "2d.pth"), inflation=inflation)
    backbone.init_weights()
    expected = module_2d.forward_intermediates(slices, intermediates_only=True)
    torch.testing.assert_close(backbone(slices)[:-1], expected[-5:-1], atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(backbone(slices)[-1], module_2d.forward_features(slices), atol=1e-2, rtol=1e-2)


def test_mismatched_pretrained_weights_are_rejected(tmp_path):
    torch.save(timm.create_model("resnet10t").state_dict(), tmp_path / "2d.pth")
    with pytest.raises(CheckpointError, match="does not fit"):
        ResNet3D(18, pretrained=str(tmp_path / "2d.pth")).init_weights()


def test_norm_fusion_preserves_outputs_gradients_and_keys():
    torch.manual_seed(0)
    module_2d = nn.Sequential(ConvNormAct(4, 8, 1), ConvNormAct(8, 8, 3, groups=8, act_layer=nn.SiLU))
    slices = 3 * torch.randn(4, 4, 9, 11) + 1
    module_2d(slices)  # updates the running statistics
    fused = inflate(copy.deepcopy(module_2d), "average").eval()
    unfused = nn.Sequential(*(nn.Sequential(block.conv, block.bn) for block in fused))
    assert fused.state_dict().keys() == module_2d.state_dict().keys()
    actual, expected = fused(slices), unfused(slices)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(torch.no_grad()(fused)(slices), expected)
    weights = list(fused.parameters())
    torch.testing.assert_close(
        *(torch.autograd.grad(output.square().mean(), weights) for output in (actual, expected))
    )
