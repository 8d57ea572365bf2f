"""The challenge baseline: Video Swin-B, trained jointly with RefCOCO, RefCOCO+ and RefCOCOg."""

_base_ = [
    "../_base_/runtime.py",
    "../_base_/models/referformer.py",
    "../_base_/referring_training.py",
    "../_base_/benchmarks/ref_youtube_vos.py",
]

model = dict(
    backbone=dict(
        _delete_=True,
        type="ClipSwin",
        width=128,
        depths=(2, 2, 18, 2),
        video=True,
        pretrained="data/weights/swin_base_patch244_window877_kinetics400_22k.pth",
    )
)
static_images = [
    dict(type="RefCOCO", root="data/coco", split=f"refcoco{suffix}_train") for suffix in ("", "+", "g")
]
train_dataloader = dict(
    sampler=dict(stages=[dict(epochs=12)]),
    dataset=dict(sources=[dict(_base_.ref_youtube_vos, split="train"), *static_images]),
)
param_scheduler = [dict(type="MultiStepLR", milestones=[8, 10], gamma=0.1, convert_to_iter_based=True)]
randomness = dict(seed=42)
