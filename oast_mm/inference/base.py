"""The interfaces that `Inferencer` and `VideoTestLoop` drive, and the one builder for both."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from torch import nn

from oast_mm.adaptation.mean_teacher import MeanTeacherAdapter
from oast_mm.errors import ConfigError
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.prediction.segmentor import get_model_device
from oast_mm.registry import PREDICTORS, ComponentConfig, build_with_context, get_component_type
from oast_mm.structures.frame import Frame, FrameResult
from oast_mm.structures.prompts import Prompt
from oast_mm.structures.window import FrameWindow

_DEFAULT_PREDICTORS = {"ReferFormer": "ReferringPredictor"}  # by model type, if `inference` has no `type`


class VideoSession[Model](ABC):
    """All the state of one video. Add prompts and create the adapter before reading windows."""

    def add_prompt(self, prompt: Prompt) -> None:
        raise ConfigError(f"{type(self).__name__} takes no prompts")

    def create_adapter(self, cfg: ComponentConfig) -> MeanTeacherAdapter:
        """The adapter for this video, from the config's ``self_tuning``."""
        raise ConfigError("this model does not support self_tuning; set it to None")

    @abstractmethod
    def read_windows(self) -> Iterator[FrameWindow]:
        """Each window must be predicted before the next is read."""

    @abstractmethod
    def predict_window(self, window: FrameWindow, model: Model) -> Iterator[list[FrameResult]]:
        """For each frame in order, one result per output. The last results may come with the next window.

        Args:
            window: It may be emptied, so that two windows are never in memory at once.
            model: The predictor's model, or the adapter's student.
        """


class BaseVideoPredictor[Model](ABC):
    """A model with its inference settings. It holds no state of any video.

    Attributes:
        prompt_types: The prompts that its sessions take. If there are any, a video needs at least one.
        requires_flow: Its sessions take frames from `flow_pipeline`.
        encoder_key: The key in ``model`` of the pretrained part that ``--encoder`` locates.
        model_overrides: Arguments that remove the training-only parts from the model.
    """

    prompt_types: ClassVar[frozenset[type[Prompt]]] = frozenset()
    requires_flow: ClassVar[bool] = False
    encoder_key: ClassVar[str] = "backbone"
    model_overrides: ClassVar[Mapping[str, object]] = {}

    model: Model
    flow_pipeline: FlowPipeline | None = None

    @abstractmethod
    def create_session(self, frames: Iterable[Frame]) -> VideoSession[Model]: ...

    def prepare_frames(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """Decoded frames as `create_session` takes them."""
        return self.flow_pipeline.attach_flow(frames) if self.flow_pipeline else frames

    def validate_prompts(self, prompts: Sequence[Prompt]) -> None:
        """Raise an `OastError` unless a session can run with exactly these prompts."""
        if self.prompt_types and not prompts:
            raise ConfigError("this is a referring model; it needs a text prompt that describes the object")
        if any(type(prompt) not in self.prompt_types for prompt in prompts):
            raise ConfigError("this model takes no text prompt; that needs a ReferFormer and its checkpoint")

    def start_session(self, frames: Iterable[Frame], prompts: Sequence[Prompt]) -> VideoSession[Model]:
        """`create_session`, with ``prompts`` validated and added."""
        self.validate_prompts(prompts)
        session = self.create_session(frames)
        for prompt in prompts:
            session.add_prompt(prompt)
        return session


def get_predictor_type(cfg: ComponentConfig) -> type[BaseVideoPredictor]:
    """The class that ``inference.type`` names, or the default one for ``model.type``."""
    default = _DEFAULT_PREDICTORS.get(cfg["model"].get("type"), "UnsupervisedPredictor")
    return get_component_type(PREDICTORS, cfg.get("inference", {}).get("type", default))


def build_predictor(cfg: ComponentConfig, model: nn.Module) -> BaseVideoPredictor:
    """The predictor of a full config's ``inference`` and ``flow``, for the config's built ``model``."""
    predictor = build_with_context(PREDICTORS, cfg["inference"], get_predictor_type(cfg), model=model)
    if predictor.requires_flow:
        predictor.flow_pipeline = FlowPipeline(**cfg["flow"])
        predictor.flow_pipeline.estimator.device = get_model_device(model)
    return predictor
