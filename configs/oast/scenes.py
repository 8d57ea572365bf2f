"""Fine-tuned encoder blocks, a background model and an instance head, trained on composed scenes."""

_base_ = ["../_base_/runtime.py", "../_base_/models/dinov2_flow.py", "../_base_/benchmarks/davis2016.py"]

# DAVIS-2017 training videos that are used only to choose settings.
development_videos = [
    "bmx-bumps", "boxing-fisheye", "cat-girl", "crossing", "dance-jump", "disc-jockey", "dog-gooses", "hike",
    "mallard-fly", "miami-surf", "planes-water", "rallye", "rollerblade", "sheep", "swing", "walking",
]  # fmt: skip

flow = dict(min_size=448, background=dict(max_offset=24))
model = dict(
    data_preprocessor=dict(use_change=True),
    backbone=dict(type="FineTunedDINOv2", block_count=4),
    decoder=dict(channels=192, heads=6, detail_to_context=True, instance_channels=8),
    instance_loss=dict(type="InstanceEmbeddingLoss"),
    cache_features=False,
)

train_dataloader = dict(
    batch_size=48,
    num_workers=14,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="SceneDataset",
        scene_count=18000,
        sources=[
            dict(
                type="VideoFolder",
                root="data/davis2017-train/videos",
                masks="data/davis2017-train/masks",
                exclude=development_videos,
            ),
            dict(type="Stills", root="data/stills/ECSSD.zip"),
            dict(type="Stills", root="data/stills/DUTS-TR.zip"),
        ],
        pipeline=[
            dict(
                type="RandomView",
                size=(364, 364),
                max_angle=6,
                zoom_prob=0.33,
                background_prob=0.03,
                tile_prob=0.1,
                color_strength=0.3,
            ),
            dict(type="PackFlowInputs"),
        ],
    ),
)
train_cfg = dict(type="AdversarialTrainLoop", max_iters=3600)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.04))),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", eta_min=1e-6, by_epoch=False, begin=100),
]
default_hooks = dict(checkpoint=dict(interval=400))
