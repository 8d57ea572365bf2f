"""The paper's network, flow and self-tuning: sections 3.2, 3.4 and 4.1."""

flow = dict(estimator=dict(type="RAFTFlow", variant="large", size=(384, 640), iterations=20), offsets=(1,))
model = dict(
    type="FlowSegmentor",
    data_preprocessor=dict(type="FlowDataPreprocessor", motion=dict(type="FlowToImage")),
    backbone=dict(type="MobileViT3D", size="s"),
    flow_in_backbone=True,
    decoder=dict(type="SymmetricDecoder", block="mobilevit"),
    losses=[
        dict(type="mmseg.CrossEntropyLoss", use_sigmoid=True, avg_non_ignore=True),
        dict(type="SoftIoULoss", loss_weight=1.0),
    ],
    discriminator=dict(type="FeatureDiscriminator", upscale=32),
    domain_weight=1e-4,
)
inference = dict(type="UnsupervisedPredictor", size=(384, 640), window=None)
self_tuning = dict(
    type="MeanTeacherAdapter",
    pseudo_labeler=dict(
        type="PseudoLabeler",
        views=[
            dict(type="FullFrameView"),
            dict(type="FullFrameView", flip=True),
            dict(type="ColorView"),
            dict(type="ScaleView", scales=(0.5, 0.75, 1.25, 1.5)),
        ],
    ),
    losses=[dict(type="PseudoLabelCrossEntropy"), dict(type="PseudoLabelAdversarialLoss", loss_weight=1e-4)],
    optimizer=dict(type="AdamW", lr=1e-5, fused=True),
    schedule=dict(type="AdaptationSchedule", epochs=10),
    ema_decay=0.999,
    trainable_prefixes=("backbone", "decoder"),
)
