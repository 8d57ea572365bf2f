"""The distance between two feature distributions."""

import numpy as np


def compute_distribution_shift(first: np.ndarray, second: np.ndarray) -> float:
    """The Frechet distance between Gaussians fitted to each channel, over its upper bound.

    Both sets are (samples, channels). It is 0 for equal sets and 1 for two distinct points. Scaling the
    features changes nothing, so models can be compared, and a channel that hardly varies counts for little.
    """
    mean_distance = ((first.mean(axis=0) - second.mean(axis=0)) ** 2).sum()
    first_std, second_std = first.std(axis=0), second.std(axis=0)
    upper_bound = mean_distance + (first_std**2 + second_std**2).sum()
    return (
        float((mean_distance + ((first_std - second_std) ** 2).sum()) / upper_bound) if upper_bound else 0.0
    )
