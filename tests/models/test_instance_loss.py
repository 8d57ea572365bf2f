import torch

from oast_mm.models.losses.instance import InstanceEmbeddingLoss


def test_the_loss_is_low_only_when_objects_are_compact_and_apart():
    instance_map = torch.zeros(1, 16, 16, dtype=torch.uint8)
    instance_map[:, :8, :8], instance_map[:, :8, 8:] = 1, 2
    separated = 3 * instance_map[:, None].float()
    torch.manual_seed(0)
    noise, loss = 3 * torch.randn_like(separated), InstanceEmbeddingLoss()
    assert loss(separated, instance_map) < 0.02
    assert loss(separated + noise * (instance_map == 0), instance_map) < 0.02
    assert loss(torch.zeros_like(separated), instance_map) > 2
    assert loss(separated + noise, instance_map) > 1


def test_an_image_without_objects_has_zero_loss():
    assert InstanceEmbeddingLoss()(torch.randn(1, 2, 8, 8), torch.zeros(1, 8, 8, dtype=torch.uint8)) == 0
