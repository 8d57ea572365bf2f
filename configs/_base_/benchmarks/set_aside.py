"""The held-out training videos, for hyperparameter selection."""

_base_ = ["../video_testing.py", "../set_aside.py"]

test_dataloader = dict(dataset=dict(source=dict(_base_.videos, only=_base_.set_aside)))
test_evaluator = [dict(type="VideoMetric", protocol="labelled")]
