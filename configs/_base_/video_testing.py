test_dataloader = dict(
    batch_size=1, sampler=dict(type="VideoShardSampler"), dataset=dict(type="VideoDataset")
)
test_cfg = dict(type="VideoTestLoop")
