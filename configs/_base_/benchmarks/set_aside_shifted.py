"""Corrupted held-out videos. `test_dataloader.dataset.source.shift` selects the corruption."""

_base_ = ["../video_testing.py", "../set_aside.py"]

originals = dict(_base_.videos, only=_base_.set_aside)
test_dataloader = dict(dataset=dict(source=dict(type="ShiftedCopies", source=originals, shift="poor-camera")))
test_evaluator = [dict(type="VideoMetric", protocol="labelled")]
