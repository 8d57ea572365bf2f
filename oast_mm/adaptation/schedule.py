"""The optimizer steps of one window."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, count, islice
from math import ceil

import numpy as np

from oast_mm.registry import ADAPTATION


@dataclass(frozen=True)
class Step:
    """``label_round`` increases whenever the teacher must relabel; ``lr_factor`` scales the learning rate."""

    sample_indices: tuple[int, ...]
    label_round: int
    lr_factor: float


@ADAPTATION.register_module()
@dataclass
class AdaptationSchedule:
    """The defaults are the paper's.

    Attributes:
        epochs: Passes over the window's samples. A sample is one view of one labeled frame.
        steps: A fixed number of steps, in place of ``epochs``.
        max_steps: An upper limit on the number of steps.
        relabel_interval: The teacher relabels after this many epochs.
        min_relabel_count: The teacher relabels at least this often per window, at equal numbers of steps. If
            ``epochs`` gives too few steps for that, there are more.
        linear_lr_decay: The student's learning rate falls linearly to 0 over the window's steps.
    """

    epochs: float = 10
    steps: int | None = None
    max_steps: int | None = None
    batch_size: int = 1
    relabel_interval: int = 1
    min_relabel_count: int = 0
    linear_lr_decay: bool = False

    def generate_steps(self, sample_count: int, rng: np.random.Generator) -> Iterator[Step]:
        step_count, round_count = self._count_steps(sample_count), self.min_relabel_count + 1
        batches = (
            (epoch, batch)
            for epoch in count()
            for batch in batched(rng.permutation(sample_count).tolist(), self.batch_size, strict=False)
        )
        for index, (epoch, batch) in enumerate(islice(batches, step_count)):
            label_round = max(epoch // self.relabel_interval, index * round_count // step_count)
            yield Step(batch, label_round, 1 - index / step_count if self.linear_lr_decay else 1)

    def _count_steps(self, sample_count: int) -> int:
        step_count = self.steps
        if step_count is None:
            step_count = round(self.epochs * ceil(sample_count / self.batch_size))
            if self.min_relabel_count:
                step_count = max(step_count, self.min_relabel_count + 1)
        return min(step_count, self.max_steps or step_count)
