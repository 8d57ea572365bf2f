"""The default model: the second training stage, with more augmented samples per video frame."""

_base_ = "balanced_stage1.py"

load_from = "work_dirs/balanced_stage1/final.safetensors"
train_dataloader = dict(
    dataset=dict(
        sources=[
            dict(_base_.videos, exclude=_base_.set_aside, max_frames_per_video=10, repeat_count=14),
            dict(
                _base_.videos,
                masks="work_dirs/spread-masks",
                exclude=_base_.set_aside,
                max_frames_per_video=24,
                repeat_count=3,
            ),
            dict(_base_.ecssd, repeat_count=2),
            dict(_base_.duts, repeat_count=2),
        ]
    )
)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
randomness = dict(seed=1)
