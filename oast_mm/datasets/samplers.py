"""Samplers for distributed training and testing."""

from collections.abc import Iterator, Sequence, Sized
from itertools import chain, count, islice, repeat
from typing import NotRequired, Protocol, TypedDict

import numpy as np
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from oast_mm.registry import DATA_SAMPLERS

from .seeding import SeededIndex


class MultiSourceDataset(Sized, Protocol):
    def get_source_indices(self, sources: Sequence[int]) -> list[int]:
        """The indices of the samples that come from the given ``sources``."""


class Stage(TypedDict):
    epochs: int
    sources: NotRequired[Sequence[int]]


@DATA_SAMPLERS.register_module()
class SeededInfiniteSampler(Sampler):
    """An infinite shuffled stream in which each index depends only on ``seed`` and its position.

    Args:
        stages: For example ``[dict(epochs=30, sources=[0, 1]), dict(epochs=25, sources=[0])]``. A stage
            without ``sources`` uses all of them. ``len()`` is this process's shard of all stages, and the
            last stage repeats after that. The default is one epoch of all sources.
    """

    def __init__(
        self, dataset: MultiSourceDataset, seed: int | None = 0, stages: Sequence[Stage] | None = None
    ) -> None:
        self.seed, self.start = seed or 0, 0
        self.rank, self.world_size = get_dist_info()
        self.epochs = [list(range(len(dataset)))]
        if stages:
            self.epochs = [
                dataset.get_source_indices(stage["sources"]) if "sources" in stage else self.epochs[0]
                for stage in stages
                for _ in range(stage["epochs"])
            ]

    def skip(self, sample_count: int) -> None:
        """Skips this process's first ``sample_count`` samples; mmengine calls this on resume."""
        self.start = sample_count

    def __len__(self) -> int:
        return -(-sum(map(len, self.epochs)) // self.world_size)

    def __iter__(self) -> Iterator[SeededIndex]:
        return islice(
            self._iterate_indices(), self.start * self.world_size + self.rank, None, self.world_size
        )

    def _iterate_indices(self) -> Iterator[SeededIndex]:
        for epoch, indices in zip(count(), chain(self.epochs, repeat(self.epochs[-1]))):
            rng = np.random.default_rng([self.seed, epoch])
            yield from map(
                SeededIndex,
                rng.permutation(indices).tolist(),
                rng.integers(2**32, size=len(indices)).tolist(),
                strict=True,
            )


@DATA_SAMPLERS.register_module()
class VideoShardSampler(Sampler):
    """Assigns each video to exactly one process, without padding. Shards may be uneven or empty."""

    def __init__(self, dataset: Sized, seed: int | None = None) -> None:
        rank, world_size = get_dist_info()
        self.indices = range(rank, len(dataset), world_size)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices)
