"""The bundled model, adapted to a directory of unlabeled videos; see docs/training.md."""

_base_ = "finetune.py"

model = dict(discriminator=None)
train_dataloader = dict(dataset=dict(sources=[]))
train_cfg = dict(unlabelled_dataloader=None)
test_dataloader = test_evaluator = test_cfg = None
rounds = [
    dict(label=[dict(type="VideoFolder", root="data/mine/videos", max_frames_per_video=30, repeat_count=2)])
]
