"""The full method at a small scale, on synthetic clips, with no download."""

_base_ = ["../_base_/runtime.py", "../_base_/models/mobilevit3d.py", "../_base_/video_testing.py"]

flow = dict(estimator=dict(_delete_=True, type="DISFlow"))
model = dict(
    backbone=dict(size="xxs", pretrained=False), decoder=dict(max_channels=64), discriminator=dict(upscale=8)
)
inference = dict(size=(64, 96))
self_tuning = dict(schedule=dict(epochs=1, min_relabel_count=1), ema_decay=0.9)

pipeline = [dict(type="RandomView", size=(64, 96)), dict(type="PackFlowInputs")]
train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(type="FrameDataset", sources=[dict(type="GeneratedClips", clips=8)], pipeline=pipeline),
)
train_cfg = dict(
    type="AdversarialTrainLoop",
    max_iters=100,
    val_interval=50,
    unlabelled_dataloader=dict(
        batch_size=2,
        sampler=dict(type="SeededInfiniteSampler"),
        dataset=dict(
            type="FrameDataset",
            sources=[dict(type="GeneratedClips", clips=8, seed=1, tint=(1.0, 0.8, 0.5))],
            labelled=False,
            pipeline=pipeline,
        ),
    ),
)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=3e-3, weight_decay=1e-2))
param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]
default_hooks = dict(logger=dict(interval=10), checkpoint=dict(interval=50, save_best="davis2016/J&F"))

val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="VideoShardSampler"),
    dataset=dict(type="VideoDataset", source=dict(type="GeneratedClips", clips=2, seed=2)),
)
val_evaluator = dict(type="VideoMetric", protocol="davis2016")
val_cfg = dict(type="VideoValLoop")
test_dataloader = dict(dataset=dict(source=dict(type="GeneratedClips", clips=3, seed=3)))
test_evaluator = [dict(type="VideoMetric", protocol="davis2016"), dict(type="VideoMetric", protocol="davsod")]
