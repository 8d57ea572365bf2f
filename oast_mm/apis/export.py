"""Exporting an inferencer's network."""

import copy
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

from oast_mm.deploy.standalone import write_verified_onnx
from oast_mm.errors import ConfigError, InputError
from oast_mm.fileio.sources import open_source
from oast_mm.inference.provenance import build_provenance
from oast_mm.inference.unsupervised import UnsupervisedPredictor

from .inferencer import Inferencer

_SAMPLE_VIDEO = Path(__file__).parents[1] / "assets" / "bunny.mp4"


def export(inferencer: Inferencer, path: Path, tune_on: Path | None = None) -> float:
    """Returns the largest difference from PyTorch's probabilities, on frames of ``tune_on`` or the demo."""
    predictor, model = inferencer.predictor, inferencer.model
    if not isinstance(predictor, UnsupervisedPredictor):
        raise ConfigError("only the unsupervised models can be exported")
    source = open_source(tune_on or _SAMPLE_VIDEO)
    if tune_on:
        if not inferencer.cfg.get("self_tuning"):
            raise ConfigError("this config has no self_tuning to tune with")
        # As one shot, or the student would be reset at each cut.
        session = predictor.create_session(
            replace(frame, shot=0) for frame in predictor.prepare_frames(source)
        )
        adapter = session.create_adapter(inferencer.cfg.self_tuning)
        for window in session.read_windows():
            adapter.adapt_model(window)
            session.store.release_frames(window.frames)
            window.frames.clear()
        if source.damage:
            raise InputError(f"{tune_on}: {source.damage}")
        model = copy.deepcopy(model)
        with torch.no_grad():
            for name, parameter in adapter.student_parameters.items():
                model.get_parameter(name).copy_(parameter)
    metadata = dict(build_provenance(inferencer.cfg, model), tuned_on=tune_on and tune_on.name)
    frames = list(predictor.prepare_frames(islice(source, 3)))
    return write_verified_onnx(model, predictor.size, frames, path, metadata)
