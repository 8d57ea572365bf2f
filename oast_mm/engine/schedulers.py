"""The cyclical learning rate of Cao et al., section 2.1."""

from typing import Any

from mmengine.optim import OptimWrapper
from mmengine.optim.scheduler import _ParamScheduler
from torch.optim import Optimizer

from oast_mm.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class TriangularLR(_ParamScheduler):
    """A triangular cycle between ``floor`` times each parameter group's learning rate and that learning rate.

    Args:
        period: Cycle length in iterations, or in epochs with ``convert_to_iter_based=True``.
        floor: Ratio of the minimum to the maximum learning rate.
    """

    def __init__(
        self, optimizer: Optimizer | OptimWrapper, period: float = 1, floor: float = 0.01, **kwargs: object
    ) -> None:
        self.period, self.floor = period, floor
        super().__init__(optimizer, "lr", **kwargs)

    @classmethod
    def build_iter_from_epoch(
        cls,
        *args: Any,
        epoch_length: float,
        end: float,
        period: float = 1,
        begin: int = 0,
        **kwargs: Any,
    ) -> TriangularLR:
        steps = dict(begin=round(begin * epoch_length), end=round(end * epoch_length), by_epoch=False)
        return cls(*args, **{**kwargs, **steps, "period": period * epoch_length})

    def _get_value(self) -> list[float]:
        amplitude = 1 - abs(2 * (self.last_step / self.period % 1) - 1)
        return [base_lr * (self.floor + (1 - self.floor) * amplitude) for base_lr in self.base_values]
