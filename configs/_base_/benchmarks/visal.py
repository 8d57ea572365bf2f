_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="ViSal", root="data/ViSal")))
test_evaluator = [dict(type="VideoMetric", protocol="davsod")]
