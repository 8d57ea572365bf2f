"""Table 3, row 2: neither adversarial training nor self-tuning."""

_base_ = "oast_resnet3d101.py"

model = dict(discriminator=None)
train_cfg = dict(unlabelled_dataloader=None)
self_tuning = None
