import pytest
import torch

from oast_mm.models.backbones.dinov2 import FineTunedDINOv2, FrozenDINOv2


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=3, num_attention_heads=2, layerscale_value=0.7)
    config.initializer_range = 0.3
    Dinov2Model(config).save_pretrained(directory := tmp_path_factory.mktemp("encoder"))
    return str(directory)


def test_fine_tuned_blocks_start_equal_to_the_pretrained_ones(encoder_directory):
    from transformers import Dinov2Model

    backbone, images = FineTunedDINOv2(encoder_directory, (1, 3), block_count=2), torch.randn(2, 3, 28, 42)
    backbone.init_weights()
    states = Dinov2Model.from_pretrained(encoder_directory)(images, output_hidden_states=True).hidden_states
    for module in (backbone, FrozenDINOv2(encoder_directory, (1, 3))):
        for features, layer in zip(module.get_exportable_module()(images), (1, 3), strict=True):
            torch.testing.assert_close(features.flatten(2).mT, states[layer][:, 1:], atol=1e-3, rtol=1e-3)


def test_training_reaches_only_the_last_blocks_and_changes_the_cache_key(encoder_directory):
    backbone = FineTunedDINOv2(encoder_directory, (1, 3), block_count=2)
    backbone.init_weights()
    key, (frozen, tuned) = backbone.compute_identity(), backbone(torch.randn(1, 3, 28, 28))
    tuned.square().mean().backward()
    torch.optim.SGD(backbone.parameters(), lr=0.1).step()
    assert not frozen.requires_grad
    assert all(weight.grad.any() for weight in backbone.parameters())
    assert backbone.compute_identity() != key
