"""Shortening the imports of `oast-mm segment`, which are a fixed cost of every run; see docs/speed.md."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

_TRAINING_MODULE_STUBS = {
    "transformers": None,
    "torch.distributed.optim": None,
    "torch.distributed.fsdp": None,
    "mmengine.model.wrappers.fully_sharded_distributed": SimpleNamespace(MMFullyShardedDataParallel=None),
}


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Imports create a million permanent objects, which the collector would traverse repeatedly."""
    gc.disable()
    try:
        yield
    finally:
        # This moves them to the oldest generation. Left frozen, extension modules report leaks at exit.
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def import_mmengine_for_inference() -> None:
    """Import it without the libraries that only register optimizers and a wrapper for training.

    mmengine has no setting for this. The process cannot train with those optimizers afterwards.
    """
    stubs = {name: stub for name, stub in _TRAINING_MODULE_STUBS.items() if name not in sys.modules}
    sys.modules.update(stubs)  # type: ignore[arg-type]
    try:
        importlib.import_module("mmengine.runner")
    finally:
        for name in stubs:
            del sys.modules[name]
