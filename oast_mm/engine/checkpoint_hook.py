"""Saving checkpoints so that a kill at any moment leaves a valid one."""

import math
from pathlib import Path

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from natsort import natsorted

from oast_mm.errors import ConfigError
from oast_mm.fileio.atomic import list_temporary_files, remove_stale_temporary_files, write_atomically
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.registry import HOOKS

BEST, FINAL, LAST = "best.pth", "final.safetensors", "last_checkpoint"
_STEP_PATTERN = "iter_*.pth"


def list_step_checkpoints(work_dir: str | Path) -> list[Path]:
    """Return the resumable checkpoints, oldest first."""
    return natsorted(Path(work_dir).glob(_STEP_PATTERN))


@HOOKS.register_module()
class SafeCheckpointHook(Hook):
    """Writes ``iter_N.pth`` to resume from, ``best.pth``, and the last weights as ``final.safetensors``.

    Unlike mmengine's hook, it deletes an old file only once the new one is complete.

    Args:
        save_best: The validation metric to maximize, or to minimize if it is an MAE.
    """

    priority = "VERY_LOW"

    def __init__(self, interval: int = 1000, max_keep_ckpts: int = 2, save_best: str | None = None) -> None:
        self.interval, self.max_keep_ckpts, self.save_best = interval, max_keep_ckpts, save_best
        self.best_score = -math.inf

    @master_only
    def before_train(self, runner: Runner) -> None:
        work_dir = Path(runner.work_dir)
        for destination in list_temporary_files(work_dir).values():
            if destination.name in (BEST, FINAL, LAST) or destination.match(_STEP_PATTERN):
                remove_stale_temporary_files(destination)
        if runner.iter > 0:
            if (work_dir / BEST).exists():
                self.best_score = read_checkpoint(work_dir / BEST)["meta"]["score"]
            if runner.iter >= runner.max_iters and not (work_dir / FINAL).exists():  # killed just before it
                runner.save_checkpoint(
                    runner.work_dir, FINAL, save_optimizer=False, meta=dict(iter=runner.iter)
                )
        elif existing_files := [
            file
            for file in (*list_step_checkpoints(work_dir), work_dir / BEST, work_dir / FINAL)
            if file.exists()
        ]:
            backup_directory = work_dir / f"before_{runner.timestamp}"
            backup_directory.mkdir()
            for file in existing_files:
                file.rename(backup_directory / file.name)
            runner.logger.info(f"An earlier run's checkpoints were moved to {backup_directory}")

    @master_only
    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: object = None
    ) -> None:
        step = runner.iter + 1
        # Gradients are not saved, so wait until accumulation is complete.
        accumulation = runner.optim_wrapper._accumulative_counts
        should_save = (
            self.interval > 0 and step % (math.ceil(self.interval / accumulation) * accumulation) == 0
        )
        if not (should_save or step == runner.max_iters):
            return
        runner.save_checkpoint(runner.work_dir, f"iter_{step}.pth", meta=dict(iter=step))
        with write_atomically(Path(runner.work_dir, LAST)) as temporary_path:
            temporary_path.write_text(str(Path(runner.work_dir, f"iter_{step}.pth")), encoding="utf-8")
        if self.max_keep_ckpts > 0:
            for old_checkpoint in list_step_checkpoints(runner.work_dir)[: -self.max_keep_ckpts]:
                old_checkpoint.unlink()
        if step == runner.max_iters:
            runner.save_checkpoint(runner.work_dir, FINAL, save_optimizer=False, meta=dict(iter=step))

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict[str, float]) -> None:
        if self.save_best is None:
            return
        if self.save_best not in metrics:
            raise ConfigError(f"save_best is '{self.save_best}', but validation gives {', '.join(metrics)}")
        score = metrics[self.save_best] * (-1 if self.save_best.endswith("MAE") else 1)
        if score > self.best_score:
            self.best_score = score
            meta = dict(iter=runner.iter, score=score)
            runner.save_checkpoint(runner.work_dir, BEST, save_optimizer=False, meta=meta)
