"""Ablation: `balanced` fine-tuned adversarially against low-quality versions of its training videos."""

_base_ = "balanced.py"

load_from = "balanced"
model = dict(discriminator=dict(type="FeatureDiscriminator"), domain_weight=1e-2)
corrupted_videos = dict(
    type="ShiftedCopies", source=dict(_base_.videos, exclude=_base_.set_aside), shift="poor-camera"
)
train_cfg = dict(
    max_iters=200,
    unlabelled_dataloader=dict(
        batch_size=4,
        sampler=dict(type="SeededInfiniteSampler"),
        dataset=dict(
            type="FrameDataset",
            sources=[dict(corrupted_videos, max_frames_per_video=10)],
            labelled=False,
            deterministic_augmentation=True,
            pipeline=[dict(type="RandomView", size=(364, 364), crop=0.5), dict(type="PackFlowInputs")],
        ),
    ),
)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
