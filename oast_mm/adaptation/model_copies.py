"""Copies of a model that duplicate only the parameters to adapt."""

import copy
from collections.abc import Sequence

from torch import nn

from oast_mm.errors import ConfigError
from oast_mm.prediction.segmentor import Segmentor


def find_trainable_names(model: Segmentor, prefixes: Sequence[str]) -> list[str]:
    """The parameters that require gradients and begin with one of ``prefixes``, except batch norm's."""
    names = [
        f"{path}.{name}"
        for path, module in model.named_modules()
        if not isinstance(module, nn.modules.batchnorm._BatchNorm)
        for name, parameter in module.named_parameters(recurse=False)
        if parameter.requires_grad and f"{path}.{name}".startswith(tuple(prefixes))
    ]
    if not names:
        raise ConfigError(
            f"self_tuning.trainable_prefixes is {prefixes}, which matches no trainable parameter"
        )
    return names


def copy_trainable_parts(model: Segmentor, trainable_names: Sequence[str], requires_grad: bool) -> Segmentor:
    """A copy in evaluation mode with its own ``trainable_names``.

    Child modules without any of them are shared with ``model``, as is the memory of other frozen parameters.
    """
    names, memo = set(trainable_names), dict[int, nn.Module | nn.Parameter]()
    for child_name, child in model.named_children():
        parameters = dict(child.named_parameters(child_name))
        if names.isdisjoint(parameters):
            memo[id(child)] = child
            continue
        for name, parameter in parameters.items():
            values = parameter.detach().clone() if name in names else parameter.detach()
            memo[id(parameter)] = nn.Parameter(values, requires_grad and name in names)
    return copy.deepcopy(model, memo).eval()
