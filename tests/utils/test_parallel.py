import threading
from itertools import count, islice

import pytest
import torch

from oast_mm.utils.parallel import ordered_map


@pytest.fixture(autouse=True)
def use_two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_items_run_concurrently_on_one_core_each_in_order():
    barrier = threading.Barrier(2, timeout=30)

    def process_item(item):
        barrier.wait()
        return item, torch.get_num_threads()

    assert list(ordered_map(process_item, range(6))) == [(n, 1) for n in range(6)]
    assert torch.get_num_threads() == 2


def test_prefetch_is_bounded():
    items = count()
    assert list(islice(ordered_map(abs, items), 3)) == [0, 1, 2]
    assert next(items) < 10


def test_worker_error_propagates_to_caller():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / n, [1, 0, 2]))


@pytest.mark.parametrize(("allocated_bytes", "is_serial"), [(4096, True), (0, False)])
def test_mps_is_used_from_the_calling_thread_only(allocated_bytes, is_serial, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "current_allocated_memory", lambda: allocated_bytes)
    thread_ids = set(ordered_map(lambda _: threading.get_ident(), range(6)))
    assert (thread_ids == {threading.get_ident()}) == is_serial
