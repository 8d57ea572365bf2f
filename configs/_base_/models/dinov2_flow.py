flow = dict(estimator=dict(type="DISFlow", max_size=512), offsets=(1, -1), remove_camera=True)
model = dict(
    type="FlowSegmentor",
    data_preprocessor=dict(type="FlowDataPreprocessor", motion=dict(type="FlowVectors", offsets=2)),
    backbone=dict(type="FrozenDINOv2", pretrained="facebook/dinov2-small", layers=(3, 9, 12)),
    decoder=dict(type="FlowGuidedDecoder"),
    losses=[
        dict(type="mmseg.CrossEntropyLoss", use_sigmoid=True, avg_non_ignore=True),
        dict(type="SoftIoULoss"),
    ],
    cache_features=True,
)

# The full frame locates the object, and a crop around it gives the boundary.
tta_views = [dict(type="FullFrameView", weight=0.1), dict(type="CropView")]
inference = dict(
    type="UnsupervisedPredictor",
    size=(364, 364),
    views=tta_views,
    window=128,
    key_frames=dict(gap=4, skip_iou_threshold=0.9, max_propagation_distance=1, learn_from=26),
    postprocessors=[dict(type="TemporalSmoothing", weight=0.7), dict(type="IdentityTracker")],
)
self_tuning = dict(
    type="MeanTeacherAdapter",
    pseudo_labeler=dict(
        type="PseudoLabeler",
        views=tta_views,
        max_frames=32,
        consensus=dict(type="ShotConsensus", reference_count=12),
        transforms=[
            dict(type="ThinStructureEnhancement", ridge_threshold=0.1),
            dict(type="TemperatureSharpening", temperature=0.5),
        ],
    ),
    tracking=dict(type="PseudoLabelTracker", max_missed_frames=2),
    cords=dict(type="LineSegmentDetector", min_length=0.1),
    losses=[
        dict(type="PseudoLabelCrossEntropy"),
        dict(type="PseudoLabelIoULoss", loss_weight=1.0),
        dict(type="PseudoLabelAdversarialLoss", loss_weight=1e-4),
    ],
    optimizer=dict(type="FunctionalAdamW", lr=5e-4),
    schedule=dict(
        type="AdaptationSchedule",
        epochs=1.25,
        max_steps=32,
        batch_size=2,
        relabel_interval=2,
        min_relabel_count=1,
        linear_lr_decay=True,
    ),
    ema_decay=0.97,  # an average over about max_steps steps
    trainable_prefixes=("decoder",),
    train_on_all_views=True,
    motion_dropout=0.5,
    small_share=0.05,
    least_error=0.05,
)
