"""A small ReferFormer on synthetic scenes where only the text identifies the target. No download."""

_base_ = ["../_base_/runtime.py", "../_base_/models/referformer.py", "../_base_/video_testing.py"]

words = ["the", "one", "red", "green", "blue", "yellow", "on", "in", "left", "middle", "right", "moving"]
model = dict(
    channels=32,
    heads=4,
    hidden=64,
    dropout=0.0,
    backbone=dict(_delete_=True, type="ClipSwin", width=16, depths=(1, 1, 1, 1), window=3, drop_path=0.0),
    text_encoder=dict(
        frozen=False,
        vocabulary=words,
        sizes=dict(
            hidden_size=32,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=64,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
            initializer_range=0.2,
        ),
    ),
    transformer=dict(encoder_layers=1, decoder_layers=1, queries=1),
    loss=dict(weights=dict(ce=2, bbox=1, giou=1, mask=20, dice=5)),
)
inference = dict(scales=(64,))

train_dataloader = dict(
    batch_size=8,
    num_workers=1,
    sampler=dict(type="SeededInfiniteSampler"),
    dataset=dict(
        type="ClipDataset",
        sources=[dict(type="GeneratedScenes", clips=400)],
        frames=1,
        pipeline=[dict(type="RandomClipView", scales=(64,), crop_prob=0), dict(type="PackClipInputs")],
    ),
)
train_cfg = dict(type="AdversarialTrainLoop", max_iters=1000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=5e-4, fused=True),
    paramwise_cfg=dict(custom_keys=dict(text_encoder=dict(lr_mult=0.25))),
    clip_grad=dict(max_norm=0.1),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=20),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=20),
]

test_dataloader = dict(dataset=dict(source=dict(type="GeneratedScenes", clips=30, seed=1)))
test_evaluator = dict(type="VideoMetric", protocol="ref-youtube-vos")
