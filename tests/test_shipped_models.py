"""The bundled weights, on the demo clip."""

from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
import torch
from support import ROOT, needs_onnxruntime

from oast_mm import Inferencer
from oast_mm.apis.model_zoo import BUNDLED_WEIGHTS
from oast_mm.deploy.acceleration import Int8Backbone
from oast_mm.fileio.sources import convert_arrays_to_frames, open_source
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.prediction.feature_store import FeatureStore
from oast_mm.prediction.view_ensemble import ViewEnsemble
from oast_mm.prediction.view_predictor import ViewPredictor

BELLY, GRASS, STONES = (320, 290), (400, 650), (230, 740)  # row and column in the clip's later frames


@pytest.fixture(scope="module")
def bunny():
    return [frame.image for frame in islice(open_source(ROOT / "oast_mm" / "assets" / "bunny.mp4"), 36, 42)]


@pytest.fixture(scope="module")
def balanced():
    return Inferencer()


def predict_masks(inferencer, images):
    return [result.mask for result in inferencer(images)]


def erase_identity_predictions(monkeypatch, indices):
    """The identity view misses the object in these frames, as happens with a small object."""
    predict_identity_views = ViewEnsemble.predict_identity_views

    def predict_with_misses(self, predictor, frames, **options):
        return [
            replace(output, probability=output.probability * (frame.index not in indices))
            for frame, output in zip(
                frames, predict_identity_views(self, predictor, frames, **options), strict=True
            )
        ]

    monkeypatch.setattr(ViewEnsemble, "predict_identity_views", predict_with_misses)


def test_weight_files_are_small():
    assert all(file.stat().st_size < 15e6 for file in BUNDLED_WEIGHTS.values())


def test_object_stays_segmented_after_it_stops_moving(balanced, bunny):
    masks = predict_masks(balanced, bunny + bunny[-1:] * 6)
    assert all(mask[BELLY] and not mask[GRASS] and not mask[STONES] for mask in masks)
    assert compute_mask_iou(masks[-1], masks[5]) > 0.93


@pytest.mark.parametrize("scene", ["grass", "noise", "black"])
def test_video_without_an_object_gives_empty_masks(scene, balanced, bunny):
    images = {
        "grass": [image[300:, 460 + 4 * n : 820 + 4 * n] for n, image in enumerate(bunny[:4])],
        "noise": np.random.default_rng(0).normal(110, 6, (4, 180, 320, 3)).astype(np.uint8),
        "black": np.zeros((4, 180, 320, 3), np.uint8),
    }[scene]
    assert not np.any(predict_masks(balanced, images))


def test_teacher_recovers_an_object_that_the_identity_view_missed(balanced, bunny, monkeypatch):
    predictor = balanced.predictor
    labeler = predictor.create_session(()).create_adapter(balanced.cfg.self_tuning).labeler
    labeler.consensus = None
    erase_identity_predictions(monkeypatch, {3})
    teacher = ViewPredictor(predictor.model, FeatureStore())
    frames = list(predictor.prepare_frames(convert_arrays_to_frames(bunny[:4])))
    teacher.store.retain_frames(frames)
    *detected, missed = labeler.create_labels(teacher, frames)
    assert missed.location_prior is not None and all(label.location_prior is None for label in detected)
    assert compute_mask_iou(missed.mask, detected[-1].mask) > 0.85


def test_propagated_mask_selects_the_crop_where_the_identity_view_is_empty(bunny, monkeypatch):
    erase_identity_predictions(monkeypatch, {1, 2})
    masks = predict_masks(Inferencer(adapt=False, options=["inference.postprocessors=None"]), bunny[:3])
    assert [mask[BELLY] for mask in masks] == [True, True, False]


def test_best_refines_the_boundary_of_the_same_object(balanced, bunny):
    (unrefined, *_), (refined, *_) = (
        predict_masks(balanced, bunny[:2]),
        predict_masks(Inferencer("best"), bunny[:2]),
    )
    assert 0.9 < compute_mask_iou(unrefined, refined) < 1


@needs_onnxruntime
def test_int8_encoder_matches_pytorch(bunny):
    int8, reference = (
        Inferencer(adapt=False, options=[f"inference.accelerate={on}"]) for on in (True, False)
    )
    assert isinstance(int8.predictor.model.backbone, Int8Backbone)
    assert (
        min(
            map(
                compute_mask_iou,
                predict_masks(int8, bunny[:2]),
                predict_masks(reference, bunny[:2]),
                strict=True,
            )
        )
        > 0.97
    )


def test_fast_has_bounded_latency_on_an_infinite_stream(bunny):
    frame_counter = count()
    stream = (bunny[min(index, 5)] for index in frame_counter)
    masks = [result.mask for result in islice(Inferencer("fast")(stream), 6)]
    assert all(mask[BELLY] and not mask[GRASS] for mask in masks)
    assert next(frame_counter) < 53 + 2 * torch.get_num_threads()
