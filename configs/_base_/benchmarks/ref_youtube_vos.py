"""Its masks are not public, so testing writes a submission."""

_base_ = "../video_testing.py"

test_dataloader = dict(
    dataset=dict(source=dict(type="RefYouTubeVOS", root="data/Ref-YouTube-VOS", split="valid"))
)
test_evaluator = []
