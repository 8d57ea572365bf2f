import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from support import QUICK, ROOT, are_weights_equal, run_tool

from oast_mm.fileio.checkpoints import read_checkpoint

SAVE_EACH_RANK = """
import torch
from mmengine.hooks import Hook
from oast_mm.registry import HOOKS

@HOOKS.register_module()
class SaveEachRank(Hook):
    def after_run(self, runner):
        torch.save(runner.model.module.state_dict(), f"{runner.work_dir}/rank{runner.rank}.pth")
"""


@pytest.fixture
def environment(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    return os.environ | dict(
        PYTHON=sys.executable, PYTHONPATH=str(tmp_path), PORT=port, MASTER_PORT=port, MASTER_ADDR="127.0.0.1",
        OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="",
    )  # fmt: skip


def test_ranks_end_with_equal_weights_that_load_in_one_process(environment, tmp_path):
    (tmp_path / "each_rank.py").write_text(SAVE_EACH_RANK)
    (tmp_path / "config.py").write_text(
        f"_base_ = {str(QUICK)!r}\n"
        "custom_imports = dict(imports=['each_rank'])\n"
        "custom_hooks = [dict(type='SaveEachRank')]\n"
        "train_cfg = dict(max_iters=4)\n"
        "optim_wrapper = dict(accumulative_counts=2)\n"
        "val_dataloader = dict(dataset=dict(source=dict(clips=1)))\n"  # the second process gets no video
    )
    command = [ROOT / "tools" / "dist_train.sh", tmp_path / "config.py", "2", "--work-dir", tmp_path]
    subprocess.run(command, env=environment, check=True, timeout=300)
    saved = read_checkpoint(tmp_path / "iter_4.pth")["state_dict"]
    assert all(are_weights_equal(torch.load(tmp_path / f"rank{rank}.pth"), saved) for rank in (0, 1))
    assert run_tool("test.py", QUICK, tmp_path / "best.pth", "--no-adapt", "--work-dir", tmp_path) == 0


@pytest.fixture(scope="module")
def single_process_scores(quick_weights, tmp_path_factory):
    directory, thread_count = tmp_path_factory.mktemp("single"), torch.get_num_threads()
    torch.set_num_threads(1)  # sums round differently with other thread counts
    run_tool("test.py", QUICK, quick_weights, "--work-dir", directory)
    torch.set_num_threads(thread_count)
    return json.loads((directory / "metrics.json").read_text())


@pytest.mark.skipif(torch.cuda.is_available(), reason="the single process would run on the GPU")
@pytest.mark.parametrize("launcher", ["torchrun", "slurm"])
def test_uneven_shards_score_like_a_single_process(
    launcher, environment, single_process_scores, quick_weights, tmp_path
):
    arguments = [QUICK, quick_weights]
    if launcher == "torchrun":
        launches = [([ROOT / "tools" / "dist_test.sh", *arguments, "2"], {})]
    else:
        command = [sys.executable, ROOT / "tools" / "test.py", *arguments, "--launcher", "slurm"]
        launches = [(command, dict(SLURM_PROCID=rank, SLURM_NTASKS="2")) for rank in "01"]
    processes = [
        subprocess.Popen([*c, "--work-dir", tmp_path], env=environment | variables)
        for c, variables in launches
    ]
    assert all(process.wait(300) == 0 for process in processes)
    assert json.loads((tmp_path / "metrics.json").read_text()) == single_process_scores
