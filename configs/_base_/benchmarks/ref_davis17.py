_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="RefDAVIS17", root="data/DAVIS2017", split="val")))
test_evaluator = [dict(type="VideoMetric", protocol="ref-davis17")]
