import numpy as np
import pytest
import torch
from support import QUICK

from oast_mm import Inferencer
from oast_mm.apis import inference_model, init_model
from oast_mm.apis.model_zoo import BUNDLED_WEIGHTS
from oast_mm.errors import CheckpointError, ConfigError
from oast_mm.fileio.sources import open_source

OPTIONS = ["self_tuning.optimizer.lr=1e-3", "self_tuning.pseudo_labeler.max_frames=2"]


@pytest.fixture(scope="module")
def inferencer(quick_weights):
    return Inferencer(QUICK, quick_weights, options=OPTIONS)


@pytest.fixture(scope="module")
def arrays(clips):
    return [[frame.image for frame in open_source(video.path)] for video in clips.videos()]


def stack_probabilities(results):
    return np.array([result.probability for result in results])


def test_a_result_does_not_depend_on_earlier_videos_or_on_the_form_of_input(
    inferencer, quick_weights, clips, arrays
):
    alone = stack_probabilities(Inferencer(QUICK, quick_weights, options=OPTIONS)(clips.videos()[1].path))
    list(inferencer(arrays[0]))
    assert np.array_equal(stack_probabilities(inferencer(np.array(arrays[1]))), alone)
    assert not np.array_equal(
        stack_probabilities(Inferencer(QUICK, quick_weights, adapt=False)(arrays[1])), alone
    )


def test_self_tuning_resets_after_a_cut(inferencer, arrays):
    second = [image[::-1, ::-1] for image in arrays[2]]
    joined = stack_probabilities(inferencer(arrays[0] + second))
    assert np.array_equal(joined[len(arrays[0]) :], stack_probabilities(inferencer(second)))


def test_results_come_before_a_long_stream_ends(quick_weights, arrays):
    stream = iter([arrays[0][0]] * 100)
    next(Inferencer(QUICK, quick_weights, options=[*OPTIONS, "inference.window=4"])(stream))
    assert len(list(stream)) >= 94 - (2 * torch.get_num_threads() if torch.get_num_threads() > 1 else 0)


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_self_tuning_works_where_the_caller_turned_gradients_off(context, inferencer, quick_weights, arrays):
    with context():
        inside = stack_probabilities(Inferencer(QUICK, quick_weights, options=OPTIONS)(arrays[0][:2]))
        assert not torch.is_grad_enabled()
    assert np.array_equal(inside, stack_probabilities(inferencer(arrays[0][:2])))


def test_init_model_and_inference_model_equal_the_inferencer(inferencer, quick_weights, arrays):
    options = {"self_tuning.optimizer.lr": 1e-3, "self_tuning.pseudo_labeler.max_frames": 2}
    model = init_model(QUICK, quick_weights, cfg_options=options)
    assert isinstance(model, torch.nn.Module) and model.cfg.self_tuning.optimizer.lr == 1e-3
    results = inference_model(model, arrays[0][:3])
    assert np.array_equal(stack_probabilities(results), stack_probabilities(inferencer(arrays[0][:3])))


def test_ema_decay_changes_the_result(quick_weights, arrays):
    frozen_teacher, repeated, default = (
        stack_probabilities(Inferencer(QUICK, quick_weights, options=[*OPTIONS, *options])(arrays[0][:2]))
        for options in (["self_tuning.ema_decay=1"], ["self_tuning.ema_decay=1"], [])
    )
    assert np.array_equal(frozen_teacher, repeated)
    assert np.abs(default - frozen_teacher).max() > 1 / 255


def test_documented_keys_reach_their_components():
    options = ["tracking.max_growth=9", "cords=None", "small_share=0", "least_error=None"]
    inferencer = Inferencer(
        options=[*(f"self_tuning.{option}" for option in options), "inference.accelerate=False"]
    )
    adapter = inferencer.predictor.create_session(()).create_adapter(inferencer.cfg.self_tuning)
    adapter.reset_state()
    assert (adapter.labeler.tracker.max_growth, adapter.labeler.segment_detector) == (9, None)
    assert (adapter.losses[0].small_object_area_ratio, adapter.least_error) == (0, None)


def test_replaced_key_in_a_config_file_names_its_replacement(tmp_path):
    (tmp_path / "config.py").write_text(f"_base_ = {str(QUICK)!r}\nself_tuning = dict(lr=1e-3)")
    with pytest.raises(ConfigError, match=r"'self_tuning\.lr'; it is now self_tuning\.optimizer\.lr$"):
        Inferencer(tmp_path / "config.py")


def test_masks_have_the_inputs_size(inferencer):
    (result,) = inferencer(np.zeros((1101, 1999, 3), np.uint8))
    assert (result.mask.shape, result.mask.dtype) == ((1101, 1999), bool)


def test_nothing_runs_on_random_or_foreign_weights(quick_weights):
    with pytest.raises(CheckpointError, match="give a checkpoint"):
        Inferencer(QUICK)
    with pytest.raises(CheckpointError, match="does not fit"):
        Inferencer(QUICK, BUNDLED_WEIGHTS["balanced"])
    with pytest.raises(CheckpointError, match="was trained with flow"):
        Inferencer("balanced", options=["flow.remove_camera=False"])
