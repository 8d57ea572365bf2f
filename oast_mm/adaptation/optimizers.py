"""PyTorch's AdamW without its `Optimizer` class, whose first use imports the compiler; see docs/speed.md."""

from collections.abc import Mapping, Sequence

import torch
from mmengine.registry import OPTIMIZERS
from torch.optim.adamw import adamw


@OPTIMIZERS.register_module()
class FunctionalAdamW:
    """Equals ``torch.optim.AdamW(fused=True)`` with default betas and epsilon. It cannot be checkpointed."""

    def __init__(
        self, params: Sequence[Mapping[str, object]], lr: float = 1e-3, weight_decay: float = 1e-2
    ) -> None:
        self.defaults = dict(lr=lr, weight_decay=weight_decay)
        self.param_groups: list[dict] = [{**self.defaults, **group} for group in params]
        self.state = {
            parameter: (torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(()))
            for group in self.param_groups
            for parameter in group["params"]
        }

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            if rows := [(p, p.grad, *self.state[p]) for p in group["params"] if p.grad is not None]:
                parameters, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
                adamw(
                    parameters, gradients, means, squares, [], steps, fused=True, amsgrad=False,
                    maximize=False, beta1=0.9, beta2=0.999, eps=1e-8, lr=group["lr"],
                    weight_decay=group["weight_decay"],
                )  # fmt: skip

    def zero_grad(self) -> None:
        for parameter in self.state:
            parameter.grad = None
