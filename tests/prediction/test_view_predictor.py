from dataclasses import replace

import numpy as np
import pytest
import torch
from support import QUICK, make_panning_frames

from oast_mm.apis.model_zoo import load_config
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.fileio.sources import convert_arrays_to_frames
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.ops.views import View
from oast_mm.prediction.feature_store import FeatureStore, ViewRequest
from oast_mm.prediction.view_predictor import ViewPredictor
from oast_mm.registry import MODELS, build_component
from oast_mm.utils.devices import get_compute_dtype

CROP = View((64, 96), (0.2, 0.2, 0.7, 0.7))


@pytest.fixture(scope="module")
def frames():
    return list(
        FlowPipeline(dict(type="DISFlow")).attach_flow(
            convert_arrays_to_frames(make_panning_frames(3, step=9))
        )
    )


@pytest.fixture(scope="module")
def model(quick_weights):
    """It has two slices, so the order of a batch matters."""
    model = build_component(MODELS, load_config(QUICK).model)
    model.load_weights(read_checkpoint(quick_weights)["state_dict"], "quick")
    return model.eval()


def test_batches_equal_single_requests_and_skip_cached_views(model, frames):
    requests = [
        ViewRequest(frame, view) for frame in frames for view in (CROP, View((32, 64)), View((64, 96)))
    ]
    expected = ViewPredictor(model, FeatureStore()).predict_views(requests)
    predictor, batch_sizes = ViewPredictor(model, FeatureStore(batch_size=4)), []
    predictor.store.retain_frames(frames[:1])
    with model.backbone.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0]) // 2)):
        for _ in range(2):
            for output, single in zip(predictor.predict_views(requests), expected, strict=True):
                tolerance = 1e-4 if get_compute_dtype(torch.device("cpu")) == torch.float32 else 0.05
                np.testing.assert_allclose(output.probability, single.probability, atol=tolerance)
    assert batch_sizes == [4, 2, 3, 2, 2, 2]
    assert np.abs(expected[2].probability - expected[5].probability).max() > 0.1


def test_nearly_equal_crop_resolves_to_the_cached_view_until_release(model, frames):
    store, nearly_equal = FeatureStore(), replace(CROP, box=(0.22, 0.2, 0.7, 0.68))
    store.retain_frames(frames)
    store.get_features(model, [ViewRequest(frames[0], CROP)])
    assert store.find_cached_view(frames[0], nearly_equal) == CROP
    for other in (replace(CROP, box=(0.2, 0.2, 0.9, 0.7)), replace(nearly_equal, flip=True)):
        assert store.find_cached_view(frames[0], other) == other
    store.release_frames(frames)
    assert store.find_cached_view(frames[0], nearly_equal) == nearly_equal
