"""Sanity check: the smallest MobileViT overfits one real clip from random weights."""

_base_ = ["../_base_/runtime.py", "../_base_/models/mobilevit3d.py", "../_base_/video_testing.py"]

flow = dict(estimator=dict(_delete_=True, type="DISFlow"))
model = dict(backbone=dict(size="xxs", pretrained=False), decoder=dict(max_channels=64), discriminator=None)
inference = dict(size=(128, 192))
self_tuning = dict(
    pseudo_labeler=dict(max_frames=4), schedule=dict(epochs=1, min_relabel_count=1), ema_decay=0.75
)

clip = dict(type="VideoFolder", root="data/davis-train/videos", masks="data/davis-train/masks", only=["bear"])
train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="FrameDataset",
        sources=[clip],
        pipeline=[
            dict(type="RandomView", size=(128, 192), flip_prob=0, crop=1, max_angle=0),
            dict(type="PackFlowInputs"),
        ],
    ),
)
train_cfg = dict(type="AdversarialTrainLoop", max_iters=200)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=3e-3, fused=True))
param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]

test_dataloader = dict(dataset=dict(source=clip))
test_evaluator = dict(type="VideoMetric", protocol="davis2016")
