"""Operations on PyTorch modules."""

import copy

from torch import nn


def replace_submodule[Module: nn.Module](module: Module, name: str, submodule: nn.Module) -> Module:
    """Return a shallow copy of ``module`` with another child ``name``. All other weights are shared."""
    result = copy.copy(module)
    result._modules = {**module._modules, name: submodule}
    return result
