import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import make_panning_frames, make_square_mask
from torch import nn

from oast_mm.fileio.sources import convert_arrays_to_frames
from oast_mm.inference.base import build_predictor
from oast_mm.models.decoders.base import Decoded
from oast_mm.models.preprocessing import FlowDataPreprocessor
from oast_mm.prediction.views import CropView


class BrightnessSegmentor(nn.Module):
    """Bright pixels are foreground, with a bias to the left. The instance embedding is the color."""

    slices = 1

    def __init__(self):
        super().__init__()
        self.data_preprocessor = FlowDataPreprocessor(dict(type="FlowVectors"))
        self.decoder = nn.Linear(1, 1)
        self.decoder.instance_head = nn.Identity()

    def extract_features(self, inputs):
        return [inputs[:, :3]]

    def decode(self, inputs, features, with_instances=False):
        logits = 20 * (features[0].mean(dim=1, keepdim=True) - 0.5) + torch.linspace(1, -1, inputs.shape[3])
        return Decoded(logits, instance_embedding=features[0] if with_instances else None)


class KeyframeCounter:
    """A stateful tracker: the object id is 300 plus the number of frames with embeddings so far."""

    def __init__(self):
        self.count = 0

    def __call__(self, masks, window):
        for item in masks:
            if item.embeddings is not None:
                np.testing.assert_allclose(item.embeddings, item.frame.image / 255, atol=0.01)
                self.count += 1
            yield replace(item, id_map=np.full((1, 1), 300 + self.count, np.int32))


def make_predictor(**inference):
    cfg = dict(
        model={},
        flow=dict(estimator=dict(type="DISFlow"), offsets=(1, -1)),
        inference=dict(size=(64, 96), accelerate=False, **inference),
    )
    return build_predictor(cfg, BrightnessSegmentor())


def start_session(predictor, images):
    return predictor.create_session(predictor.prepare_frames(convert_arrays_to_frames(images)))


def predict_video(predictor, images):
    session = start_session(predictor, images)
    return [
        row[0] for window in session.read_windows() for row in session.predict_window(window, predictor.model)
    ]


def predict_probabilities(images, **inference):
    return np.array([result.probability for result in predict_video(make_predictor(**inference), images)])


@pytest.mark.parametrize("settings", [dict(window=4), dict(chunk_size=2), dict(batch_size=3)])
def test_result_does_not_depend_on_window_chunk_or_batch_size(settings):
    shared = dict(
        key_frames=dict(gap=4, max_propagation_distance=1), postprocessors=[dict(type="TemporalSmoothing")]
    )
    expected = predict_probabilities(make_panning_frames(15), window=None, chunk_size=None, **shared)
    assert len(expected) == 15
    np.testing.assert_allclose(
        predict_probabilities(make_panning_frames(15), **settings, **shared), expected, atol=1e-5
    )


def test_tracker_gets_keyframe_embeddings_and_keeps_state_within_one_video():
    predictor = make_predictor(window=3, key_frames=dict(gap=3), postprocessors=[dict(type=KeyframeCounter)])
    for _ in range(2):
        object_ids = [result.object_ids for result in predict_video(predictor, make_panning_frames(8))]
        assert object_ids == [(301,)] * 3 + [(302,)] * 3 + [(303,), (304,)]


def test_flip_averages_each_view_with_its_mirror_image():
    views = [dict(type="FullFrameView", flip=flip) for flip in (False, True)]
    identity, flipped = (predict_probabilities(make_panning_frames(1), views=[view]) for view in views)
    assert np.abs(identity - flipped).max() > 0.2
    np.testing.assert_allclose(
        predict_probabilities(make_panning_frames(1), flip=True), (identity + flipped) / 2, atol=1e-6
    )


@pytest.mark.parametrize(("threshold", "uses_prior"), [(0.4, True), (0.1, False)])
def test_configured_crop_threshold_decides_when_the_propagated_mask_selects_the_views(threshold, uses_prior):
    maxima = []

    class RecordingCropView(CropView):
        def __call__(self, size, coarse_mask, rng):
            maxima.append(coarse_mask.max())
            return []

    # The middle frame's probability is about 0.2, and that of its keyframes about 1.
    images = [
        np.repeat(np.uint8(level) * make_square_mask(left=38)[..., None], 3, axis=2)
        for level in (190, 108, 190)
    ]
    predictor = make_predictor(
        views=[dict(type=RecordingCropView, threshold=threshold)],
        key_frames=dict(gap=2, skip_iou_threshold=2, prior_iou_threshold=2),
    )
    predict_video(predictor, images)
    assert len(maxima) == 3 and (maxima[2] > 0.9) == uses_prior


def test_predicted_window_releases_its_frames():
    predictor = make_predictor(window=8)
    session = start_session(predictor, make_panning_frames(12))
    windows = session.read_windows()
    window = next(windows)
    reference = weakref.ref(window.frames[1])
    list(session.predict_window(window, predictor.model))
    gc.collect()
    assert reference() is None
