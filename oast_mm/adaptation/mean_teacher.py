"""Online self-tuning, section 3.4."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from mmengine.registry import OPTIMIZERS
from torch import nn

from oast_mm.errors import ConfigError
from oast_mm.models.losses.soft_iou import compute_soft_iou_loss
from oast_mm.ops.sampling import resample_by_weight
from oast_mm.ops.views import View
from oast_mm.prediction.feature_store import FeatureStore, ViewRequest
from oast_mm.prediction.segmentor import Segmentor, get_model_device
from oast_mm.prediction.view_predictor import ViewPredictor
from oast_mm.registry import ADAPTATION, ComponentConfig, build_with_context
from oast_mm.structures.frame import Size
from oast_mm.structures.window import FrameWindow

from . import optimizers  # noqa: F401  (registers FunctionalAdamW)
from .losses import AdaptationLoss, LossInputs
from .model_copies import copy_trainable_parts, find_trainable_names
from .pseudo_labels.labeler import PseudoLabeler
from .pseudo_labels.pseudo_label import PseudoLabel
from .schedule import AdaptationSchedule

_PAPER_LOSSES = (dict(type="PseudoLabelCrossEntropy"), dict(type="PseudoLabelAdversarialLoss"))
_PAPER_OPTIMIZER = dict(type="AdamW", lr=1e-5, fused=True)


class Sample(NamedTuple):
    label: PseudoLabel
    view: View

    @property
    def request(self) -> ViewRequest:
        return ViewRequest(self.label.frame, self.view)


@dataclass
class AdaptationLog:
    """The record of one window: each step's losses, and how many labels the teacher recomputed."""

    step_losses: list[dict[str, float]] = field(default_factory=list)
    relabel_count: int = 0

    def compute_mean_losses(self) -> dict[str, float]:
        names = self.step_losses[0] if self.step_losses else ()
        return {name: fmean(losses[name] for losses in self.step_losses) for name in names}


@ADAPTATION.register_module()
class MeanTeacherAdapter:
    """Trains a student on the pseudo labels of a teacher that is the student's exponential moving average.

    Both restart from ``model``, which is never changed, at each shot. The session passes ``model``, ``size``
    and ``store``. The defaults are the paper's.

    Args:
        pseudo_labeler: The config of a `PseudoLabeler`.
        losses: Configs of `AdaptationLoss`.
        optimizer: The config of a PyTorch optimizer.
        schedule: The config of an `AdaptationSchedule`.
        ema_decay: Alpha in equation 7. The teacher averages over about ``1 / (1 - ema_decay)`` steps.
        trainable_prefixes: Prefixes of the names of the parameters to adapt. Batch norm is always frozen.
        train_on_all_views: The student trains on each of the teacher's views, besides the identity view.
        motion_dropout: The probability that the student's decoder gets no motion for a sample, so that it
            must learn the object's appearance.
        tracking: The config of a `PseudoLabelTracker`.
        cords: The config of a `LineSegmentDetector`.
        small_share: For an object below this area ratio, the identity view's cross-entropy is scaled up in
            proportion. The IoU loss has no gradient where the model is confidently wrong.
        least_error: Samples are drawn in proportion to the teacher's IoU loss plus this value, since most
            have nearly no loss. None draws them uniformly.
    """

    def __init__(
        self,
        model: Segmentor,
        size: Size,
        store: FeatureStore,
        pseudo_labeler: ComponentConfig | None = None,
        losses: Sequence[ComponentConfig] = _PAPER_LOSSES,
        optimizer: ComponentConfig = _PAPER_OPTIMIZER,
        schedule: ComponentConfig | None = None,
        ema_decay: float = 0.999,
        trainable_prefixes: Sequence[str] = ("backbone", "decoder"),
        train_on_all_views: bool = False,
        motion_dropout: float = 0.0,
        tracking: ComponentConfig | None = None,
        cords: ComponentConfig | None = None,
        small_share: float = 0.0,
        least_error: float | None = None,
        seed: int = 0,
    ) -> None:
        if not 0 <= ema_decay <= 1:
            raise ConfigError(f"self_tuning.ema_decay is {ema_decay}, but must be from 0 to 1")
        self.model, self.store, self.seed, self.ema_decay = model, store, seed, ema_decay
        self.loss_configs, self.optimizer_config = losses, optimizer
        self.train_on_all_views, self.motion_dropout = train_on_all_views, motion_dropout
        self.small_share, self.least_error = small_share, least_error
        self.trainable_names = find_trainable_names(model, trainable_prefixes)
        self.schedule: AdaptationSchedule = build_with_context(
            ADAPTATION, schedule or {}, "AdaptationSchedule"
        )
        self.labeler: PseudoLabeler = build_with_context(
            ADAPTATION,
            pseudo_labeler or {},
            "PseudoLabeler",
            size=size,
            device=get_model_device(model),
            seed=seed,
            tracker=build_with_context(ADAPTATION, tracking, "PseudoLabelTracker"),
            segment_detector=build_with_context(ADAPTATION, cords, "LineSegmentDetector"),
        )
        self.identity_view = self.labeler.ensemble.identity_view
        self.log = AdaptationLog()

    def adapt_model(self, window: FrameWindow) -> Segmentor:
        """Train on ``window.training_frames`` and return the student. `log` then describes this window."""
        if window.starts_shot:
            self.reset_state()
        if not any(name.startswith("backbone.") for name in self.trainable_names):
            self.store.retain_frames(window.training_frames)
        teacher = ViewPredictor(self.teacher, self.store, cache_logits=self.least_error is not None)
        samples = self._create_samples(teacher, self.labeler.create_labels(teacher, window.training_frames))
        self.log = AdaptationLog()
        for step in self.schedule.generate_steps(len(samples), self.rng):
            batch = [samples[index] for index in step.sample_indices]
            labels = [sample.label for sample in batch]
            self.log.relabel_count += self.labeler.update_labels(teacher, labels, step.label_round)
            self.optimizer.param_groups[0]["lr"] = self.optimizer.defaults["lr"] * step.lr_factor
            self.log.step_losses.append(self.train_step(batch))
        return self.student

    def reset_state(self) -> None:
        """Create the teacher, student, losses and optimizer from the unadapted model."""
        self.rng = np.random.default_rng(self.seed)
        self.student = copy_trainable_parts(self.model, self.trainable_names, requires_grad=True)
        self.teacher = copy_trainable_parts(self.model, self.trainable_names, requires_grad=False)
        self.student_parameters = {name: self.student.get_parameter(name) for name in self.trainable_names}
        self._teacher_parameters = [self.teacher.get_parameter(name) for name in self.trainable_names]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            self.losses: list[AdaptationLoss] = [
                build_with_context(ADAPTATION, loss, small_object_area_ratio=self.small_share)
                for loss in self.loss_configs
            ]
        groups = [dict(params=list(self.student_parameters.values()))] + [
            dict(params=list(loss.to(get_model_device(self.model)).parameters()), lr=loss.lr)
            for loss in self.losses
            if isinstance(loss, nn.Module)
        ]
        self.optimizer = OPTIMIZERS.build({"type": "AdamW", **self.optimizer_config, "params": groups})

    @torch.enable_grad()
    def train_step(self, batch: Sequence[Sample]) -> dict[str, float]:
        """Equation 6 for the student and the discriminator, then equation 7 for the teacher."""
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        for _, samples in groupby(sorted(batch, key=lambda s: s.view.size), key=lambda s: s.view.size):
            losses = self._compute_losses(list(samples))
            torch.autograd.backward(
                [loss for loss in losses.values() if loss.requires_grad], inputs=parameters
            )
        self.optimizer.step()
        self.optimizer.zero_grad()
        with torch.no_grad():
            for teacher, student in zip(
                self._teacher_parameters, self.student_parameters.values(), strict=True
            ):
                teacher.lerp_(student, 1 - self.ema_decay)
        return {name: value.item() for name, value in losses.items()}

    def _create_samples(self, teacher: ViewPredictor, labels: Sequence[PseudoLabel]) -> list[Sample]:
        samples = [Sample(label, self.identity_view) for label in labels]
        if self.train_on_all_views:
            samples += [
                Sample(label, view)
                for label in labels
                for view, _ in label.views
                if view != self.identity_view
            ]
        if self.least_error is None:
            return samples
        weights = []
        for sample, logits in zip(
            samples, teacher.get_latest_logits([s.request for s in samples]), strict=True
        ):
            probability = logits.sigmoid().cpu()
            error = compute_soft_iou_loss(probability, *_stack_targets([sample], probability))
            weights.append(error.item() + self.least_error)
        return resample_by_weight(samples, weights)

    def _compute_losses(self, batch: Sequence[Sample]) -> dict[str, torch.Tensor]:
        motion_dropout_mask = self.rng.random(len(batch)) < self.motion_dropout
        student = ViewPredictor(self.student, self.store)
        logits = student.decode_batch(
            [sample.request for sample in batch], motion_dropout_mask
        ).logits.float()
        is_identity_view = torch.tensor(
            [view == self.identity_view for _, view in batch], device=logits.device
        )
        inputs = LossInputs(logits, *_stack_targets(batch, logits), is_identity_view)
        return {name: value for loss in self.losses for name, value in loss(inputs).items()}


def _stack_targets(batch: Sequence[Sample], logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The targets and pixel weights, with the shape and device of the (B, 1, h, w) ``logits``."""
    size = logits.shape[2], logits.shape[3]
    maps = np.stack([label.get_target_and_weights(view, size) for label, view in batch])
    targets, weights = torch.from_numpy(maps).to(logits.device).split(1, dim=1)
    return targets, weights
