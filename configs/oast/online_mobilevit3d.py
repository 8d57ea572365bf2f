"""Table 3, row 4: self-tuning alone."""

_base_ = "oast_mobilevit3d.py"

model = dict(discriminator=None)
train_cfg = dict(unlabelled_dataloader=None)
