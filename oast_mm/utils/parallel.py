"""Processing several frames concurrently.

One frame on each core is nearly twice as efficient as all cores on one frame, and the result does not depend
on the number of cores.
"""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, wraps

import torch

from .devices import is_mps_in_use

_MAX_WORKERS = 16
_LOAD_LOCK = threading.RLock()


def ordered_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map`` on as many threads as PyTorch would use, with a bounded number of prefetched items.

    MPS is not thread-safe, so while it is in use every call runs on the caller's thread.
    """
    thread_count = torch.get_num_threads()
    if thread_count == 1 or is_mps_in_use():
        yield from map(function, items)
        return
    worker_count = min(thread_count, _MAX_WORKERS)
    pool = ThreadPoolExecutor(worker_count, initializer=_use_one_core)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) > 2 * worker_count or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(thread_count)  # the workers' setting had become the default of new threads


def cache_thread_safe[Result](load: Callable[..., Result]) -> Callable[..., Result]:
    """``functools.cache`` for a loader that several threads may call concurrently."""
    load_cached = cache(load)

    @wraps(load)
    def load_with_lock(*arguments: Hashable) -> Result:
        with _LOAD_LOCK:
            return load_cached(*arguments)

    return load_with_lock


def _use_one_core() -> None:
    torch.get_num_threads()  # otherwise the thread's first operation restores the process's default
    torch.set_num_threads(1)
