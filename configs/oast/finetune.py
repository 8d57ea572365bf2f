"""The bundled model, fine-tuned adversarially on your own videos; see docs/training.md."""

_base_ = ["../_base_/runtime.py", "../_base_/models/dinov2_flow.py", "../_base_/video_testing.py"]

load_from = "balanced"
model = dict(discriminator=dict(type="FeatureDiscriminator"), domain_weight=1e-4)

videos = dict(type="VideoFolder", root="data/mine/videos", masks="data/mine/spread-masks")
view = dict(type="RandomView", size=(364, 364), crop=0.75, zoom_prob=0.42, background_prob=0.04)
pipeline = [view, dict(type="SyntheticMotion"), dict(type="RandomDegrade"), dict(type="PackFlowInputs")]
train_dataloader = dict(
    batch_size=8,
    num_workers=1,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="FrameDataset",
        sources=[dict(videos, repeat_count=6)],
        pipeline=pipeline,
        deterministic_augmentation=True,
    ),
)
train_cfg = dict(
    type="AdversarialTrainLoop",
    max_iters=200,
    unlabelled_dataloader=dict(
        batch_size=2,
        num_workers=1,
        sampler=dict(type="SeededInfiniteSampler"),
        dataset=dict(
            type="FrameDataset",
            sources=[dict(videos, max_frames_per_video=50)],
            labelled=False,
            pipeline=pipeline,
            deterministic_augmentation=True,
        ),
    ),
)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=2e-4), clip_grad=dict(max_norm=1.0))
param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=50))

test_dataloader = dict(
    dataset=dict(source=dict(videos, root="data/mine/test-videos", masks="data/mine/test-masks"))
)
test_evaluator = dict(type="VideoMetric", protocol="labelled")
