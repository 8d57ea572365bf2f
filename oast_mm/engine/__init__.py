"""Loops, hooks and the Runner. Importing this registers them all."""

from . import checkpoint_hook, optim, schedulers, test_hooks, test_loops, train_loop, visualization_hook
from .runner import StrictRunner
