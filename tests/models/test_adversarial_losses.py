import pytest
import torch
from torch.nn import functional

from oast_mm.models.discriminators.convolutional import FeatureDiscriminator, MaskDiscriminator
from oast_mm.models.discriminators.reversal import compute_adversarial_loss
from oast_mm.models.losses.soft_iou import SoftIoULoss
from oast_mm.models.preprocessing import FlowToImage


def test_gradient_reversal_matches_equation_2():
    torch.manual_seed(0)
    discriminator, features = (
        FeatureDiscriminator(4).double(),
        torch.randn(4, 4, 32, 32).double().requires_grad_(),
    )
    is_labeled = torch.tensor([True, True, False, False])
    probability = discriminator(features).sigmoid()
    expected = -(probability[is_labeled].log().mean() + (1 - probability[~is_labeled]).log().mean())
    loss, _ = compute_adversarial_loss(discriminator, features, is_labeled, weight=0.25)
    (input_gradient, weight_gradient), (expected_input_gradient, expected_weight_gradient) = (
        torch.autograd.grad(value, (features, discriminator.first.weight)) for value in (loss, expected)
    )
    assert loss.item() == pytest.approx(expected.item())
    torch.testing.assert_close(weight_gradient, expected_weight_gradient)
    torch.testing.assert_close(input_gradient, -0.25 * expected_input_gradient, atol=1e-8, rtol=1e-4)


def test_convolve_upsampled_equals_explicit_upsampling():
    discriminator, features = FeatureDiscriminator(5, upscale=8), torch.randn(2, 5, 3, 4)
    upsampled = functional.interpolate(features, scale_factor=8, mode="bilinear")
    torch.testing.assert_close(discriminator.convolve_upsampled(features), discriminator.first(upsampled))


def test_mask_discriminator_returns_per_pixel_logits():
    assert MaskDiscriminator()(torch.rand(2, 1, 30, 45)).shape == (2, 1, 30, 45)


@pytest.mark.parametrize(
    ("predicted", "labels", "expected"),
    [([1, 1, 0, 0], [1, 0, 1, 0], 2 / 3), ([0, 0, 0, 0], [0, 0, 0, 0], 0), ([1, 1, 0, 0], [1, 255, 0, 0], 0)],
)
def test_soft_iou(predicted, labels, expected):
    logits = (torch.tensor(predicted).view(1, 1, 2, 2) - 0.5) * 100
    assert SoftIoULoss(smoothing=1e-6)(logits, torch.tensor(labels).view(1, 2, 2)) == pytest.approx(
        expected, abs=1e-5
    )


def test_flow_image_does_not_amplify_noise():
    assert FlowToImage()(0.02 * torch.randn(1, 2, 32, 32)).min() > 0.85
