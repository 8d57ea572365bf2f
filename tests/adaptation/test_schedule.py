import numpy as np
import pytest

from oast_mm.adaptation.schedule import AdaptationSchedule
from oast_mm.apis.model_zoo import load_config
from oast_mm.registry import ADAPTATION, build_component

RELABELING_CONFIGS = [
    "balanced",
    "best",
    *(
        f"oast_mm::quick/{name}.py"
        for name in ("oast_mobilevit3d", "overfit_mobilevit3d", "overfit_resnet3d", "planted_shift")
    ),
]


def test_steps_cover_each_sample_once_per_epoch_with_a_decaying_lr():
    schedule = AdaptationSchedule(epochs=2, batch_size=2, linear_lr_decay=True)
    steps = list(schedule.generate_steps(3, np.random.default_rng(0)))
    assert [(step.label_round, step.lr_factor) for step in steps] == [(0, 1), (0, 0.75), (1, 0.5), (1, 0.25)]
    assert sorted(steps[2].sample_indices + steps[3].sample_indices) == [0, 1, 2]


@pytest.mark.parametrize("name", RELABELING_CONFIGS)
def test_teacher_relabels_in_a_window_of_any_size(name):
    schedule = build_component(ADAPTATION, load_config(name).self_tuning.schedule)
    for sample_count in range(1, 130):
        first, *_, last = schedule.generate_steps(sample_count, np.random.default_rng(0))
        assert first.label_round == 0 < last.label_round
