"""Sanity check: the smallest ResNet overfits one real clip from random weights."""

_base_ = "overfit_mobilevit3d.py"

model = dict(
    backbone=dict(_delete_=True, type="ResNet3D", depth=18, pretrained=False),
    decoder=dict(block="residual", width=0.5),
)
train_cfg = dict(max_iters=120)
