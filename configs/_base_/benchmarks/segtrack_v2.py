_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="SegTrackV2", root="data/SegTrackv2")))
test_evaluator = [dict(type="VideoMetric", protocol="labelled")]
