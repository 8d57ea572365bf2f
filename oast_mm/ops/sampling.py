"""Deterministic sampling of frames from a sequence."""

from collections.abc import Sequence

import numpy as np


def sample_uniformly[Item](items: Sequence[Item], count: int) -> list[Item]:
    """The middle item of each of ``count`` equal segments, or all items if there are fewer than ``count``."""
    segments = np.array_split(range(len(items)), min(count, len(items)))
    return [items[segment[len(segment) // 2]] for segment in segments]


def resample_by_weight[Item](items: Sequence[Item], weights: Sequence[float]) -> list[Item]:
    """Systematic resampling: ``len(items)`` items, each repeated in proportion to its weight."""
    cumulative = np.cumsum(weights)
    quantiles = (np.arange(len(items)) + 0.5) / len(items) * cumulative[-1]
    return [items[index] for index in np.searchsorted(cumulative, quantiles)]
