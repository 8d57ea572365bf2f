_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="DAVIS2016", root="data/DAVIS2016", split="val")))
test_evaluator = [dict(type="VideoMetric", protocol="davis2016"), dict(type="VideoMetric", protocol="davsod")]
