"""The default model's first training stage; docs/model-card.md has the commands."""

_base_ = [
    "../_base_/runtime.py",
    "../_base_/models/dinov2_flow.py",
    "../_base_/small_training_set.py",
    "../_base_/benchmarks/davis2016.py",
]

train_dataloader = dict(
    batch_size=8,
    num_workers=1,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="FrameDataset",
        sources=[
            dict(_base_.videos, exclude=_base_.set_aside, max_frames_per_video=10, repeat_count=8),
            dict(
                _base_.videos,
                masks="work_dirs/spread-masks",
                exclude=_base_.set_aside,
                max_frames_per_video=24,
                repeat_count=2,
            ),
            dict(_base_.ecssd, repeat_count=2),
            dict(_base_.duts, repeat_count=2),
        ],
        deterministic_augmentation=True,
        pipeline=[
            dict(type="RandomView", size=(364, 364), crop=0.75, zoom_prob=0.42, background_prob=0.04),
            dict(type="PasteObject", source=_base_.ecssd, prob=0.3),
            dict(type="SyntheticMotion", drop_prob=0.15),
            dict(
                type="mmseg.PhotoMetricDistortion",
                brightness_delta=24,
                contrast_range=(0.7, 1.3),
                hue_delta=8,
            ),
            dict(type="RandomDegrade"),
            dict(type="PackFlowInputs"),
        ],
    ),
)
train_cfg = dict(type="AdversarialTrainLoop", max_iters=3000, val_interval=3000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1.5e-3, weight_decay=0.05),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=60),
    dict(type="CosineAnnealingLR", eta_min=1e-5, by_epoch=False, begin=60),
]
default_hooks = dict(checkpoint=dict(interval=250))
