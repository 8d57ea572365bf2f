"""`scenes.py` scaled down for a CPU: a frozen encoder, and the decoder of `balanced` as initialization."""

_base_ = "scenes.py"

load_from = "work_dirs/scenes_cpu/initial.safetensors"  # from tools/widen_checkpoint.py
model = dict(
    backbone=dict(_delete_=True, type="FrozenDINOv2", pretrained="facebook/dinov2-small", layers=(3, 9, 12)),
    decoder=dict(channels=128, heads=4),
    cache_features=True,
)
train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        scene_count=6000,
        deterministic_augmentation=True,
        pipeline=[
            dict(_base_.train_dataloader.dataset.pipeline[0], size=(266, 266)),
            dict(type="PackFlowInputs"),
        ],
    ),
)
train_cfg = dict(max_iters=1800)
optim_wrapper = dict(optimizer=dict(lr=8e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=30),
    dict(type="CosineAnnealingLR", eta_min=1e-5, by_epoch=False, begin=30),
]
default_hooks = dict(checkpoint=dict(interval=100))
