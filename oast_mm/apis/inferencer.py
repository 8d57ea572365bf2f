"""Segmenting videos from Python."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import torch
from mmengine.config import Config
from torch import nn

from oast_mm.errors import CheckpointError, ConfigError, InputError
from oast_mm.fileio.checkpoints import Checkpoint, read_checkpoint
from oast_mm.fileio.sources import convert_arrays_to_frames, open_source
from oast_mm.inference.base import VideoSession, build_predictor, get_predictor_type
from oast_mm.inference.input_config import find_config_mismatch
from oast_mm.models.referring.official import OFFICIAL_REPOSITORY_URL, is_official_checkpoint
from oast_mm.registry import MODELS, build_component
from oast_mm.structures.frame import Frame, FrameResult
from oast_mm.structures.frame_range import FULL_RANGE, FrameRange
from oast_mm.structures.prompts import Prompt, TextPrompt
from oast_mm.utils.devices import select_device

from .model_zoo import (
    BUNDLED_WEIGHTS,
    DEFAULT_MODEL,
    REFERRING_MODEL,
    ConfigOptions,
    apply_checkpoint_architecture,
    configure_official_backbone,
    load_config,
)

type Video = str | os.PathLike | Iterable[np.ndarray]


class _ConfiguredModel(Protocol):
    """The attributes that `init_model` adds to a network."""

    cfg: Config
    pseudo_labelled: frozenset[str]


class Inferencer:
    """Loads a model once, then segments any number of videos.

    >>> for result in Inferencer()("clip.mp4"):
    ...     print(result.name, result.mask.mean())

    Args:
        model: A bundled model's name, a config file, or the result of `init_model`. By default ``balanced``,
            or ``referformer`` for an official ReferFormer checkpoint.
        checkpoint: Its weights. A config file needs them; a bundled model has its own.
        adapt: Self-tune on each video.
        device: By default, the fastest one available.
        encoder: A directory with the frozen encoder's or the tokenizer's files, in place of a download.
        refiner: The same for the refiner of a model that has one.
        options: Overrides of the config, each ``KEY=VALUE``.
    """

    def __init__(
        self,
        model: str | Path | nn.Module | None = None,
        checkpoint: str | Path | None = None,
        *,
        adapt: bool = True,
        device: str | None = None,
        encoder: str | Path | None = None,
        refiner: str | Path | None = None,
        options: Sequence[str] = (),
    ) -> None:
        self.model: Any = model
        if not isinstance(model, nn.Module):
            self.model = init_model(model, checkpoint, device, options, encoder=encoder, refiner=refiner)
        elif checkpoint or device or encoder or refiner or options:
            raise ConfigError("pass checkpoint, device, encoder, refiner and options to init_model instead")
        self.cfg: Config = copy.deepcopy(self.model.cfg)
        if not adapt:
            self.cfg.self_tuning = None
        self.pseudo_labelled: frozenset[str] = self.model.pseudo_labelled
        self.predictor = build_predictor(self.cfg, self.model)
        if self.cfg.get("self_tuning"):  # reports an invalid config now, and not once for each video
            self.predictor.create_session(()).create_adapter(self.cfg.self_tuning)

    def __call__(
        self,
        video: Video,
        text: str | Sequence[str] | None = None,
        *,
        start: float | str | None = None,
        end: float | str | None = None,
    ) -> Iterator[Any]:
        """Yield a `FrameResult` for each frame, in order.

        Args:
            video: A video file, a directory of frames, an image, or (H, W, 3) uint8 RGB arrays.
            text: For a referring model, a text prompt. A list of them gives a list of results for each frame.
            start: With ``end``, the range of a file or directory to segment; see `FrameRange`.

        Raises:
            InputError: For a corrupt video, after the results of its decodable frames.
        """
        frame_range = FrameRange(*(None if bound is None else str(bound) for bound in (start, end)))
        texts = [text] if isinstance(text, str) else list(text or ())
        rows = self.segment(_read_frames(video, frame_range), texts)
        return (row[0] for row in rows) if text is None or isinstance(text, str) else rows

    def validate_prompts(self, texts: Sequence[str]) -> None:
        """Raise an `OastError` unless the model can run with exactly these text prompts."""
        self.predictor.validate_prompts(_create_prompts(texts))

    def segment(self, frames: Iterable[Frame], texts: Sequence[str] = ()) -> Iterator[list[FrameResult]]:
        """For each frame, its one result, or one result per text."""
        errors: list[InputError] = []
        frames = self.predictor.prepare_frames(_defer_input_error(frames, errors))
        rows = self._predict_video(self.predictor.start_session(frames, _create_prompts(texts)))
        # Self-tuning needs gradients even if the caller has disabled them.
        yield from iter(torch.inference_mode(False)(lambda: next(rows, None)), None)
        if errors:
            raise errors[0]

    def _predict_video(self, session: VideoSession) -> Iterator[list[FrameResult]]:
        adapter = session.create_adapter(self.cfg.self_tuning) if self.cfg.get("self_tuning") else None
        for window in session.read_windows():
            model = adapter.adapt_model(window) if adapter else self.predictor.model
            yield from session.predict_window(window, model)


def init_model(
    config: str | Path | None = None,
    checkpoint: str | Path | None = None,
    device: str | None = None,
    cfg_options: ConfigOptions | None = None,
    *,
    encoder: str | Path | None = None,
    refiner: str | Path | None = None,
) -> nn.Module:
    """The network in evaluation mode, with its config as ``model.cfg``. See `Inferencer` for the arguments.

    Args:
        cfg_options: Overrides of the config: values by dotted key, or ``KEY=VALUE`` strings.
    """
    selected_device = select_device(device)
    content = read_checkpoint(Path(checkpoint)) if checkpoint else None
    is_official = content and is_official_checkpoint(content["state_dict"])
    config = config or (REFERRING_MODEL if is_official else DEFAULT_MODEL)
    options = cfg_options or ()
    cfg = load_config(config, options)
    if checkpoint and content:
        apply_checkpoint_architecture(cfg, content, checkpoint, config, options)
    if encoder:
        cfg.model[get_predictor_type(cfg).encoder_key].pretrained = str(encoder)
    if refiner:
        if not cfg.inference.get("refiner"):
            raise ConfigError(f"{config}: this model has no refiner")
        cfg.inference.refiner.pretrained = str(refiner)
    checkpoint = checkpoint or _get_bundled_weights(cfg, str(config))
    content = content or read_checkpoint(Path(checkpoint))
    model = load_model(cfg, content, checkpoint, selected_device, strict_inputs=config in BUNDLED_WEIGHTS)
    configured = cast(_ConfiguredModel, model)
    configured.cfg, configured.pseudo_labelled = cfg, frozenset(content["meta"].get("pseudo_labelled", ()))
    return model


def inference_model(
    model: nn.Module, video: Video, text: str | Sequence[str] | None = None
) -> list[FrameResult] | list[list[FrameResult]]:
    """All the results of one video, for a model from `init_model`. `Inferencer` streams them instead."""
    return list(Inferencer(model)(video, text))


@torch.inference_mode(False)
def load_model(
    cfg: Config,
    content: Checkpoint,
    origin: str | Path,
    device: torch.device,
    strict_inputs: bool = False,
) -> nn.Module:
    """The config's model with a checkpoint's weights, without its training-only parts, in evaluation mode.

    Args:
        strict_inputs: Reject weights that were trained with another input config. Otherwise that is a
            warning, since a research config may differ on purpose.
    """
    configure_official_backbone(cfg, content["state_dict"], origin)
    model = build_component(MODELS, {**cfg.model, **get_predictor_type(cfg).model_overrides})
    model.load_weights(content["state_dict"], str(origin))
    if mismatch := find_config_mismatch(content, cfg):
        if strict_inputs:
            raise CheckpointError(f"{origin}: {mismatch}; give the config that it was trained with")
        warnings.warn(f"{origin}: {mismatch}", stacklevel=2)
    return model.to(device).eval()


def _create_prompts(texts: Sequence[str]) -> list[Prompt]:
    return [TextPrompt(text, output_index=index) for index, text in enumerate(texts)]


def _get_bundled_weights(cfg: Config, name: str) -> Path:
    if TextPrompt in get_predictor_type(cfg).prompt_types:
        raise CheckpointError(
            f"a sentence needs a ReferFormer checkpoint; download one from {OFFICIAL_REPOSITORY_URL}"
        )
    if name not in BUNDLED_WEIGHTS:
        raise CheckpointError(f"{name}: a config has no weights of its own; give a checkpoint")
    return BUNDLED_WEIGHTS[name]


def _read_frames(video: Video, frame_range: FrameRange) -> Iterator[Frame]:
    if isinstance(video, str | os.PathLike):
        source = open_source(Path(video), frame_range)
        yield from source
        if source.damage:
            raise InputError(f"{source.path}: {source.damage}")
    elif frame_range != FULL_RANGE:
        raise ConfigError("start and end are for files and directories; slice the arrays instead")
    else:
        is_single_image = isinstance(video, np.ndarray) and video.ndim == 3 and video.shape[2] == 3
        yield from convert_arrays_to_frames([np.asarray(video)] if is_single_image else video)


def _defer_input_error(frames: Iterable[Frame], errors: list[InputError]) -> Iterator[Frame]:
    """Frames are read ahead, so raising at once would discard the results of earlier frames."""
    try:
        yield from frames
    except InputError as error:
        errors.append(error)
