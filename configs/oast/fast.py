"""The real-time model: `balanced` trained on at a smaller size, and shown a sixth of the frames."""

_base_ = "balanced_stage1.py"

flow = dict(estimator=dict(max_size=320), max_size=512)
# No IoU triggers another forward pass, so the cost of a frame does not depend on its content.
inference = dict(
    size=(224, 224),
    window=48,
    postprocessors=[dict(type="IdentityTracker", max_size=128)],
    key_frames=dict(gap=12, skip_iou_threshold=0, prior_iou_threshold=0.3, max_propagation_distance=3),
)
self_tuning = dict(
    schedule=dict(steps=2, min_relabel_count=0),
    ema_decay=0.999,
    optimizer=dict(lr=2e-4),
    tracking=None,
    cords=None,
    small_share=0,
    least_error=None,
)

load_from = "balanced"
train_dataloader = dict(
    dataset=dict(
        sources=[
            dict(_base_.videos, exclude=_base_.set_aside, max_frames_per_video=10, repeat_count=8),
            _base_.ecssd,
            _base_.duts,
        ],
        pipeline=[
            dict(_base_.train_dataloader.dataset.pipeline[0], size=(224, 224)),
            *_base_.train_dataloader.dataset.pipeline[1:],
        ],
    )
)
train_cfg = dict(max_iters=800)
optim_wrapper = dict(optimizer=dict(lr=4e-4))
