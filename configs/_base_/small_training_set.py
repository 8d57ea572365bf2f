"""Training data of the CPU-trained models: sparsely labeled videos and static images."""

_base_ = "set_aside.py"

ecssd = dict(type="Stills", root="data/stills/ECSSD.zip")
duts = dict(type="Stills", root="data/stills/DUTS-TR.zip")

val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="VideoShardSampler"),
    dataset=dict(type="VideoDataset", source=dict(_base_.videos, only=_base_.set_aside)),
)
val_evaluator = dict(type="VideoMetric", protocol="labelled")
val_cfg = dict(type="VideoValLoop")
