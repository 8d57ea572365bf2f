"""mmengine's Runner, made strict about weights and able to run several CPU processes."""

import os
from pathlib import Path

import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import _ParamScheduler
from mmengine.runner import Runner

from oast_mm.datasets.layouts.pseudo_labelled import get_pseudo_label_keys
from oast_mm.errors import CheckpointError, ConfigError
from oast_mm.fileio.checkpoints import Checkpoint, CheckpointContent, read_checkpoint, write_checkpoint
from oast_mm.inference.input_config import find_config_mismatch, get_input_config
from oast_mm.models.architecture import get_architecture

from .checkpoint_hook import list_step_checkpoints
from .replicas import unwrap_model

_RANK_VARIABLES = {
    "pytorch": ("RANK", "WORLD_SIZE"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
}


class StrictRunner(Runner):
    """Checkpoints are written atomically, hold only plain data, and must fit the model exactly.

    Attributes:
        pseudo_labelled: Content keys of the videos that these weights were trained on with pseudo labels.
    """

    pseudo_labelled: frozenset[str] = frozenset()

    def setup_env(self, env_cfg: dict) -> None:
        # mmengine's launchers assume CUDA.
        if self.distributed and not is_distributed() and not torch.cuda.is_available():
            variables = (*_RANK_VARIABLES[self.launcher], "MASTER_ADDR", "MASTER_PORT")
            if missing := [name for name in variables if name not in os.environ]:
                raise ConfigError(f"--launcher {self.launcher} needs {', '.join(missing)} in the environment")
            rank, world_size = (int(os.environ[name]) for name in variables[:2])
            torch.distributed.init_process_group("gloo", rank=rank, world_size=world_size)
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: torch.nn.Module) -> torch.nn.Module:
        if self.distributed and get_device() == "cpu":
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                module=model, broadcast_buffers=False, find_unused_parameters=unused
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def build_param_scheduler(
        self, scheduler: object
    ) -> list[_ParamScheduler] | dict[str, list[_ParamScheduler]]:
        """An epoch is one of the sampler's, where mmengine would take the entire run as one."""

        def add_epoch_length(scheduler_cfg: object) -> object:
            if not (isinstance(scheduler_cfg, dict) and scheduler_cfg.get("convert_to_iter_based")):
                return scheduler_cfg
            length = -(-len(self.train_dataloader) // len(self.train_dataloader.sampler.epochs))
            return dict(epoch_length=length, end=-(-self.max_iters // length)) | scheduler_cfg

        return super().build_param_scheduler(
            list(map(add_epoch_length, scheduler))
            if isinstance(scheduler, list | tuple)
            else add_epoch_length(scheduler)
        )

    def train(self) -> torch.nn.Module:
        sources = self.cfg.train_dataloader.dataset.get("sources", ())
        self.pseudo_labelled |= frozenset(key for source in sources for key in get_pseudo_label_keys(source))
        return super().train()

    def test(self) -> dict:
        if not (self._load_from or self._has_loaded):
            raise CheckpointError("testing needs a checkpoint; the model's weights are still random")
        return super().test()

    def load_or_resume(self) -> None:
        """The run's own newest checkpoint comes before ``load_from``, which only starts a run."""
        if self._has_loaded:
            return
        if newest := self._find_resume_checkpoint():
            self.resume(str(newest), map_location="cpu")
        elif self._load_from:
            self.load_checkpoint(self._load_from)

    def load_checkpoint(self, filename: str, map_location: object = "cpu") -> Checkpoint:
        checkpoint = read_checkpoint(Path(filename))
        checkpoint["meta"].pop("config", None)  # `resume` would execute it
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        unwrap_model(self.model).load_weights(checkpoint["state_dict"], filename)  # type: ignore[operator]
        if mismatch := find_config_mismatch(checkpoint, self.cfg):
            self.logger.warning(f"{filename}: {mismatch}")
        self._has_loaded = True
        self.pseudo_labelled |= frozenset(checkpoint["meta"].get("pseudo_labelled", ()))
        self.logger.info(f"Loaded {filename}")
        return checkpoint

    @master_only
    def save_checkpoint(
        self, out_dir: str, filename: str, save_optimizer: bool = True, meta: dict | None = None
    ) -> None:
        meta = dict(epoch=self.epoch, iter=self.iter, seed=self.seed, recipe=get_input_config(self.cfg)) | (
            meta or {}
        )
        meta["dataset_meta"] = getattr(self.train_dataloader.dataset, "metainfo", None)
        meta["architecture"] = get_architecture(self.cfg)
        meta["pseudo_labelled"] = sorted(self.pseudo_labelled)
        weights = {key: value.cpu() for key, value in unwrap_model(self.model).state_dict().items()}
        # The hub's history objects are what would make the file need a full unpickler.
        hub: dict = dict(log_scalars={}, runtime_info={}, resumed_keys={})
        checkpoint: CheckpointContent = dict(meta=meta, state_dict=weights, message_hub=hub)
        if save_optimizer:
            checkpoint["optimizer"] = self.optim_wrapper.state_dict()
            if self.param_schedulers:
                checkpoint["param_schedulers"] = [
                    scheduler.state_dict() for scheduler in self.param_schedulers
                ]
        self.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        write_checkpoint(Path(out_dir, filename), checkpoint)
        self.logger.info(f"Saved {Path(out_dir, filename)}")

    def _init_model_weights(self) -> None:
        """Pretrained weights are not downloaded when a full checkpoint overwrites them."""
        if not (self._load_from or self._find_resume_checkpoint()):
            super()._init_model_weights()

    def _find_resume_checkpoint(self) -> Path | None:
        return find_resume_checkpoint(self.work_dir, self._resume)


def find_resume_checkpoint(work_dir: str | Path, resume: bool | str) -> Path | None:
    """``resume`` is a checkpoint's path, or True for the newest one in ``work_dir``."""
    if isinstance(resume, str):
        return Path(resume)
    checkpoints = list_step_checkpoints(work_dir)
    return checkpoints[-1] if resume and checkpoints else None
