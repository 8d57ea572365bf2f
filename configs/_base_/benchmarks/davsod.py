_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="DAVSOD", root="data/DAVSOD", split="test")))
test_evaluator = [dict(type="VideoMetric", protocol="davsod")]
