"""Table 4: step 4, on larger frames."""

_base_ = "table3_first_round.py"

large = {
    "train_dataloader.sampler.stages": [dict(epochs=7)],
    "train_dataloader.dataset.pipeline.0.scales": (608, 672, 720),
    "train_dataloader.dataset.pipeline.0.max_size": 1280,
}
rounds = [
    *_base_.rounds,
    dict(label=[_base_.valid], options={**large, "inference.scales": (352, 512, 720, 896)}),
]
