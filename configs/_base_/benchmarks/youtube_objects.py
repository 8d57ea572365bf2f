_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="YouTubeObjects", root="data/YouTube-Objects")))
test_evaluator = [dict(type="VideoMetric", protocol="youtube-objects")]
