from contextlib import contextmanager

import torch

from oast_mm.utils.devices import get_compute_dtype


def test_bfloat16_support_is_checked_on_the_requested_gpu(monkeypatch):
    device_indices = [0]

    @contextmanager
    def select_gpu(device):
        device_indices.append(device.index)
        yield
        device_indices.pop()

    monkeypatch.setattr(torch.cuda, "device", select_gpu)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: device_indices[-1] == 0)
    dtypes = [get_compute_dtype(torch.device("cuda", index)) for index in (0, 1)]
    assert dtypes == [torch.bfloat16, torch.float32]
