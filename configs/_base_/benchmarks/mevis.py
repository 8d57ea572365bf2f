_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="MeViS", root="data/MeViS", split="valid_u")))
test_evaluator = [dict(type="VideoMetric", protocol="mevis")]
