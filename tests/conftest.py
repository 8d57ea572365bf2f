import os

import pytest
import torch
from filelock import FileLock
from hypothesis import settings
from support import QUICK, run_tool

from oast_mm.cli.main import main
from oast_mm.datasets.layouts.generated import GeneratedClips

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


if "PYTEST_XDIST_WORKER" in os.environ:  # each worker uses one core
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """A temporary directory that all xdist workers share."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(shared_directory):
    os.environ["OAST_MM_CACHE"] = str(shared_directory / "cache")


@pytest.fixture(scope="session")
def quick_run(shared_directory):
    """The work directory of the quick config, trained as committed."""
    directory = shared_directory / "quick"
    with FileLock(shared_directory / "quick.lock"):
        if not directory.exists():
            assert run_tool("train.py", QUICK, "--work-dir", directory) == 0
    return directory


@pytest.fixture(scope="session")
def quick_weights(quick_run):
    return quick_run / "final.safetensors"


@pytest.fixture(scope="session")
def clips():
    """The quick config's test set."""
    return GeneratedClips(clips=3, seed=3)


@pytest.fixture
def segment(quick_weights, tmp_path):
    """`oast-mm segment` with the quick model, into ``out``."""

    def run_segment(*arguments):
        model = ["--model", QUICK, "--checkpoint", quick_weights, "-o", tmp_path / "out"]
        return main(["segment", *map(str, [*model, *arguments])])

    return run_segment
