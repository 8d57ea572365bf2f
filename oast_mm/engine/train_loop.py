"""Offline adversarial training, section 3.3."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from mmengine.runner import IterBasedTrainLoop, Runner
from torch.utils.data import DataLoader

from oast_mm.registry import LOOPS

from .replicas import broadcast_buffers


@LOOPS.register_module()
class AdversarialTrainLoop(IterBasedTrainLoop):
    """Concatenates a labeled and an unlabeled batch in each iteration.

    All randomness depends only on the seed and the iteration, so a resumed run equals an uninterrupted one.

    Args:
        max_iters: Defaults to the length of the sampler's stages.
        unlabelled_dataloader: The target domain. Without it, training is purely supervised.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader | dict,
        max_iters: int | None = None,
        unlabelled_dataloader: DataLoader | dict | None = None,
        val_begin: int = 1,
        val_interval: int = 1000,
    ) -> None:
        super().__init__(runner, dataloader, max_iters or 1, val_begin, val_interval)
        self._max_iters = max_iters or len(self.dataloader)
        self.unlabelled_dataloader = None
        self._unlabeled_batches: Iterator[dict] | None = None
        if unlabelled_dataloader:
            self.unlabelled_dataloader = runner.build_dataloader(unlabelled_dataloader, seed=runner.seed)

    def run(self) -> torch.nn.Module:
        # Resuming may have restored a different seed after the samplers were built.
        self.dataloader.sampler.seed = self.runner.seed
        if (loader := self.unlabelled_dataloader) is not None:
            loader.sampler.seed = self.runner.seed + 1
            loader.sampler.skip(self._iter * loader.batch_size)
            self._unlabeled_batches = iter(loader)
        with warnings.catch_warnings():
            # A false alarm under gradient accumulation, whose first iteration takes no optimizer step.
            warnings.filterwarnings("ignore", r"Detected call of `scheduler.step\(\)` before")
            model = super().run()
        broadcast_buffers(model)
        return model

    def run_iter(self, data_batch: dict) -> None:
        if self._unlabeled_batches is not None:
            unlabeled = next(self._unlabeled_batches)
            inputs = {
                key: [*labeled, *unlabeled["inputs"][key]] for key, labeled in data_batch["inputs"].items()
            }
            data_batch = dict(
                inputs=inputs, data_samples=data_batch["data_samples"] + unlabeled["data_samples"]
            )
        seeds = np.random.SeedSequence([self.runner.seed, self.runner.rank, self._iter])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        super().run_iter(data_batch)
