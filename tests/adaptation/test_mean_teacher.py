import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import QUICK, are_weights_equal, make_square_mask

from oast_mm import Inferencer
from oast_mm.adaptation.mean_teacher import Sample
from oast_mm.adaptation.pseudo_labels.pseudo_label import PseudoLabel
from oast_mm.errors import ConfigError
from oast_mm.fileio.sources import open_source
from oast_mm.ops.regions import compute_mask_iou
from oast_mm.ops.views import View
from oast_mm.prediction.feature_store import FeatureStore, ViewRequest
from oast_mm.prediction.view_predictor import ViewPredictor
from oast_mm.structures.window import FrameWindow

VIEWS = [dict(type="FullFrameView"), dict(type="FullFrameView", flip=True), dict(type="CropView")]
IDENTITY_VIEW = View((64, 96))
CROSS_ENTROPY = dict(type="PseudoLabelCrossEntropy")
DECODER, HEAD = dict(trainable_prefixes=("decoder",)), dict(trainable_prefixes=("decoder.head",))


class InvertMasks:
    def __init__(self, frame_index=None):
        self.frame_index = frame_index

    def __call__(self, masks, window):
        return [
            replace(item, probabilities=1 - item.probabilities)
            if self.frame_index in (None, item.frame.index)
            else item
            for item in masks
        ]


INVERTED_LABELS = dict(views=VIEWS, transforms=[dict(type=InvertMasks)])


@pytest.fixture(scope="module")
def predictor(quick_weights):
    return Inferencer(QUICK, quick_weights, device="cpu").predictor


@pytest.fixture(scope="module")
def frames(predictor, clips):
    return list(predictor.prepare_frames(open_source(clips.videos()[0].path)))


@pytest.fixture
def make_adapter(predictor):
    return lambda **cfg: predictor.create_session(()).create_adapter(
        {"pseudo_labeler": dict(views=VIEWS), **cfg}
    )


def make_window(frames, starts_shot=True):
    return FrameWindow(frames, frozenset(frame.index for frame in frames), starts_shot)


def find_changed_keys(first, second):
    return {
        key for key, value in first.state_dict().items() if not torch.equal(value, second.state_dict()[key])
    }


def test_only_the_students_trainable_parameters_change(predictor, make_adapter, frames):
    original = copy.deepcopy(predictor.model)
    prefixes = ("decoder.stages", "decoder.head")
    student = make_adapter(schedule=dict(steps=2), trainable_prefixes=prefixes).adapt_model(
        make_window(frames)
    )
    keys = find_changed_keys(student, original)
    assert "decoder.head.weight" in keys
    assert all(key.startswith(prefixes) and ".bn." not in key for key in keys)
    assert not find_changed_keys(predictor.model, original)
    assert all(
        parameter.grad is None and parameter.requires_grad for parameter in predictor.model.parameters()
    )


def test_teacher_and_student_share_everything_that_is_frozen(predictor, make_adapter):
    adapter = make_adapter(**HEAD)
    adapter.reset_state()
    models = predictor.model, adapter.teacher, adapter.student
    assert predictor.model.backbone is adapter.teacher.backbone is adapter.student.backbone
    for name, _ in predictor.model.named_parameters():
        copy_count = len({model.get_parameter(name).data_ptr() for model in models})
        assert copy_count == (3 if name.startswith("decoder.head") else 1)


def test_teacher_follows_equation_7(make_adapter, frames):
    adapter = make_adapter(schedule=dict(steps=1), ema_decay=0.9, optimizer=dict(lr=1e-2))
    adapter.reset_state()
    for _ in range(2):
        previous = copy.deepcopy(adapter.teacher)
        student = adapter.adapt_model(make_window(frames[:1], starts_shot=False))
        assert "backbone.network.stem.conv.weight" in find_changed_keys(adapter.teacher, previous)
        for name, parameter in adapter.teacher.named_parameters():
            expected = 0.9 * previous.get_parameter(name) + 0.1 * student.get_parameter(name)
            torch.testing.assert_close(parameter, expected)


def test_discriminator_learns_to_distinguish_teacher_from_student(make_adapter, frames):
    adapter = make_adapter(
        pseudo_labeler=INVERTED_LABELS,
        schedule=dict(steps=21, relabel_interval=99),
        optimizer=dict(lr=0),
        losses=[dict(type="PseudoLabelAdversarialLoss", lr=1e-3)],
        **HEAD,
    )
    adapter.adapt_model(make_window(frames))
    first, *_, last = adapter.log.step_losses
    assert last["loss_adversarial"] < first["loss_adversarial"] / 2
    assert last["discriminator_accuracy"] > 0.9


def test_adversarial_loss_changes_the_student(make_adapter, frames):
    students = (
        make_adapter(schedule=dict(steps=2), losses=losses, **DECODER).adapt_model(make_window(frames[:1]))
        for losses in (
            [CROSS_ENTROPY],
            [CROSS_ENTROPY, dict(type="PseudoLabelAdversarialLoss", loss_weight=1)],
        )
    )
    assert find_changed_keys(*students)


def test_student_learns_the_transformed_labels(make_adapter, frames):
    schedule = dict(epochs=5, relabel_interval=5)
    adapter = make_adapter(pseudo_labeler=INVERTED_LABELS, schedule=schedule, optimizer=dict(lr=0.1), **HEAD)
    adapter.adapt_model(make_window(frames))
    (student,), (teacher,) = (
        ViewPredictor(model, FeatureStore()).predict_views([ViewRequest(frames[2], IDENTITY_VIEW)])
        for model in (adapter.student, adapter.teacher)
    )
    assert compute_mask_iou(student.probability > 0.5, teacher.probability <= 0.5) > 0.8


def test_small_share_scales_only_the_identity_views_loss(make_adapter, frames):
    label = PseudoLabel(frames[0], 0, probability=np.uint8(255) * make_square_mask(frames[0].size, 0, 0, 4))

    def compute_loss(view, small_share):
        adapter = make_adapter(small_share=small_share, **HEAD)
        adapter.reset_state()
        return adapter.train_step([Sample(label, view)])["loss_ce"]

    crop = View((64, 96), (0, 0, 0.9, 0.9))
    assert compute_loss(IDENTITY_VIEW, 0.1) > compute_loss(IDENTITY_VIEW, 0) + 0.05
    assert compute_loss(crop, 0.1) == compute_loss(crop, 0)


@pytest.mark.parametrize(("least_error", "expected_counts"), [(None, {1}), (0.05, {2, 3, 4})])
def test_least_error_oversamples_views_with_a_high_loss(make_adapter, frames, least_error, expected_counts):
    labeler = dict(transforms=[dict(type=InvertMasks, frame_index=1)])
    adapter, samples = (
        make_adapter(pseudo_labeler=labeler, schedule=dict(epochs=1), least_error=least_error),
        [],
    )
    adapter.train_step = samples.extend
    adapter.adapt_model(make_window(frames[:4]))
    assert len(samples) == 4 and [label.position for label, _ in samples].count(1) in expected_counts


def test_relabeling_reuses_a_frozen_backbones_features(predictor, make_adapter, frames):
    labeler = dict(views=VIEWS, max_frames=2)
    adapter = make_adapter(
        pseudo_labeler=labeler, schedule=dict(epochs=3), train_on_all_views=True, **DECODER
    )
    calls = []
    with predictor.model.backbone.register_forward_hook(lambda *_: calls.append(1)):
        adapter.adapt_model(make_window(frames))
    assert (len(calls), adapter.log.relabel_count) == (2 * len(VIEWS), 4)


def test_adaptation_is_deterministic_and_preserves_global_rng_state(make_adapter, frames):
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()
    cfg = dict(
        pseudo_labeler=dict(views=[dict(type="ColorView"), dict(type="ScaleView")]),
        schedule=dict(steps=2, batch_size=2),
    )
    first, second = (make_adapter(**cfg).adapt_model(make_window(frames[:2])) for _ in range(2))
    assert are_weights_equal(first.state_dict(), second.state_dict())
    assert torch.equal(torch_state, torch.get_rng_state())
    np.testing.assert_equal(np.random.get_state(), numpy_state)


@pytest.mark.parametrize(
    ("cfg", "message"),
    [
        (dict(trainable_prefixes=("decodr",)), "matches no trainable parameter"),
        (dict(ema_decay=1.5), "ema_decay is 1.5"),
        (dict(schedule=dict(epoch=1)), "AdaptationSchedule: .*'epoch'"),
        (dict(pseudo_labeler=dict(transforms=[dict(temperature=1)])), "needs a `type`"),
    ],
)
def test_invalid_config_is_rejected(make_adapter, cfg, message):
    with pytest.raises(ConfigError, match=message):
        make_adapter(**cfg)
