"""ReferFormer's optimizer and augmentation, on Ref-YouTube-VOS."""

ref_youtube_vos = dict(type="RefYouTubeVOS", root="data/Ref-YouTube-VOS")
train_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="ClipDataset",
        sources=[dict(ref_youtube_vos, split="train")],
        frames=5,
        pipeline=[
            dict(type="RandomClipView"),
            dict(type="PerFrameTransform", transform=dict(type="mmseg.PhotoMetricDistortion")),
            dict(type="PackClipInputs"),
        ],
    ),
)
train_cfg = dict(type="AdversarialTrainLoop")
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=5e-4),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5), text_encoder=dict(lr_mult=0.1))),
    clip_grad=dict(max_norm=0.1),
)
