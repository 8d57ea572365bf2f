_base_ = "../video_testing.py"

test_dataloader = dict(dataset=dict(source=dict(type="RefCOCO", root="data/coco", split="refcoco_val")))
test_evaluator = [dict(type="VideoMetric", protocol="labelled")]
