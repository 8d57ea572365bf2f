"""The challenge solution's rounds on synthetic scenes, with learning rates for the small model."""

_base_ = "generated.py"

load_from = "work_dirs/generated/final.safetensors"
train_dataloader = dict(sampler=dict(stages=[dict(epochs=1)]))
train_cfg = dict(max_iters=None)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
param_scheduler = [dict(type="TriangularLR", period=1, floor=0.01, convert_to_iter_based=True)]

tta = {"inference.scales": (56, 64), "inference.flip": True}
on_test_set = dict(label=[_base_.test_dataloader.dataset.source], label_options=tta)
rounds = [dict(label=[]), on_test_set, on_test_set]
