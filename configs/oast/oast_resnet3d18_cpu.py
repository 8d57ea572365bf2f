"""The paper's method on a 3D ResNet-18, scaled down to train in about an hour on one CPU core."""

_base_ = [
    "../_base_/runtime.py",
    "../_base_/models/mobilevit3d.py",
    "../_base_/small_training_set.py",
    "../_base_/benchmarks/davis2016.py",
]

flow = dict(estimator=dict(_delete_=True, type="DISFlow", max_size=512), remove_camera=True)
model = dict(
    backbone=dict(_delete_=True, type="ResNet3D", depth=18),
    decoder=dict(block="residual", width=0.5),
    discriminator=dict(upscale=4),
)
inference = dict(size=(192, 320))
self_tuning = dict(pseudo_labeler=dict(max_frames=8), schedule=dict(epochs=1))

view = dict(type="RandomView", size=(192, 320))
color_jitter = dict(
    type="mmseg.PhotoMetricDistortion", brightness_delta=24, contrast_range=(0.7, 1.3), hue_delta=8
)
train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="FrameDataset",
        sources=[
            dict(_base_.videos, exclude=_base_.set_aside, max_frames_per_video=10, repeat_count=8),
            _base_.ecssd,
            _base_.duts,
        ],
        pipeline=[view, dict(type="SyntheticMotion"), color_jitter, dict(type="PackFlowInputs")],
    ),
)
train_cfg = dict(
    type="AdversarialTrainLoop",
    max_iters=2400,
    val_interval=1200,
    unlabelled_dataloader=dict(
        batch_size=1,
        sampler=dict(type="SeededInfiniteSampler"),
        dataset=dict(
            type="FrameDataset",
            sources=[dict(_base_.videos, exclude=_base_.set_aside, frame_stride=4)],
            labelled=False,
            pipeline=[view, color_jitter, dict(type="PackFlowInputs")],
        ),
    ),
)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=1e-2, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.3))),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=50),
]
default_hooks = dict(checkpoint=dict(interval=200, save_best="labelled/J&F"))
