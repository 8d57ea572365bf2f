"""Table 2, row 2: the baseline fine-tuned with a cyclical learning rate, from 1e-7 to 1e-5."""

_base_ = "baseline.py"

load_from = "data/weights/referformer_video_swin_base_joint.pth"
train_dataloader = dict(
    sampler=dict(stages=[dict(epochs=4)]), dataset=dict(sources=[dict(_base_.ref_youtube_vos, split="train")])
)
optim_wrapper = dict(optimizer=dict(lr=1e-5))
param_scheduler = [dict(type="TriangularLR", period=1, floor=0.01, convert_to_iter_based=True)]
