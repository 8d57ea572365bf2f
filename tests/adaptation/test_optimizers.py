import torch

from oast_mm.adaptation.optimizers import FunctionalAdamW


def train_parameters(optimizer_type, **options):
    first, second, unused = (torch.linspace(-1, 2, 5).requires_grad_() for _ in range(3))
    optimizer = optimizer_type(
        [dict(params=[first, unused]), dict(params=[second], lr=0.3)], lr=0.1, **options
    )
    for step in range(4):
        optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] / (1 + step)
        (first**3 + first * second).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    return torch.stack([first, second, unused])


def test_updates_equal_those_of_the_optimizer_class():
    assert torch.equal(train_parameters(FunctionalAdamW), train_parameters(torch.optim.AdamW, fused=True))
