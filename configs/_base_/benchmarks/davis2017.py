_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="DAVIS2017", root="data/DAVIS2017", split="val")))
test_evaluator = [dict(type="VideoMetric", protocol="davis2017")]
