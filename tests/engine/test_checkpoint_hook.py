from types import SimpleNamespace
from unittest.mock import Mock

from oast_mm.engine.checkpoint_hook import SafeCheckpointHook


def test_resuming_removes_the_temporary_files_of_killed_saves(tmp_path):
    kept = {"iter_4.pth", ".metrics.7.partial.json"}
    for name in (*kept, ".iter_8.7.partial.pth", ".best.7.partial.pth", ".last_checkpoint.7.partial"):
        (tmp_path / name).touch()
    SafeCheckpointHook().before_train(SimpleNamespace(work_dir=tmp_path, iter=4, max_iters=8))
    assert {path.name for path in tmp_path.iterdir()} == kept


def test_resuming_after_the_last_step_saves_the_missing_final_weights(tmp_path):
    runner = Mock(work_dir=tmp_path, iter=8, max_iters=8)
    SafeCheckpointHook().before_train(runner)
    assert runner.save_checkpoint.call_args.args == (tmp_path, "final.safetensors")
