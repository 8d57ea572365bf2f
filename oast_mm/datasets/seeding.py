"""Seeded, reproducible augmentation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class SeededIndex(NamedTuple):
    """A sample index and its augmentation seed, which makes the sample independent of worker and resume."""

    sample: int
    seed: int


def run_pipeline(transforms: Sequence[Callable[[dict], dict]], results: dict, seed: int) -> dict:
    """Applies ``transforms`` with NumPy's global generator seeded (mmcv uses it), then restores it."""
    previous_state = np.random.get_state()
    np.random.seed(seed)
    for transform in transforms:
        results = transform(results)
    np.random.set_state(previous_state)
    return results
