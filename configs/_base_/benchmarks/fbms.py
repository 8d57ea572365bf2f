_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="FBMS", root="data/FBMS", split="test")))
test_evaluator = [dict(type="VideoMetric", protocol="fbms"), dict(type="VideoMetric", protocol="davsod")]
