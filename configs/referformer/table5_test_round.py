"""Table 5: steps 5 and 6. The test videos are pseudo-labeled too, and predicted at one scale with a flip."""

_base_ = "table4_second_round.py"

test = dict(_base_.ref_youtube_vos, split="test")
on_test = {**_base_.large, "inference.scales": (720,), "test_dataloader.dataset.source.split": "test"}
rounds = [
    *_base_.rounds,
    dict(label=[_base_.valid, test], label_options={"inference.scales": (720,)}, options=on_test),
]
