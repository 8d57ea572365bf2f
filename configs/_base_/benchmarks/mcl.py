_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="MCL", root="data/MCL")))
test_evaluator = [dict(type="VideoMetric", protocol="davsod")]
