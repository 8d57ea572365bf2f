"""The paper's data and schedule, section 4.1."""

pipeline = [
    dict(type="RandomView", size=(384, 640), flip_prob=0.5, crop=0.8, max_angle=10),
    dict(type="PackFlowInputs"),
]
train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    sampler=dict(
        type="SeededInfiniteSampler", stages=[dict(epochs=30, sources=[0, 1]), dict(epochs=25, sources=[0])]
    ),
    dataset=dict(
        type="FrameDataset",
        sources=[
            dict(type="DAVIS2016", root="data/DAVIS2016", split="train"),
            dict(type="YouTubeVOS", root="data/YouTube-VOS", split="train", frame_stride=10),
        ],
        pipeline=pipeline,
    ),
)
train_cfg = dict(
    type="AdversarialTrainLoop",
    unlabelled_dataloader=dict(
        batch_size=2,
        num_workers=2,
        sampler=dict(type="SeededInfiniteSampler"),
        dataset=dict(
            type="FrameDataset",
            sources=[dict(type="YouTubeObjects", root="data/YouTube-Objects")],
            labelled=False,
            pipeline=pipeline,
        ),
    ),
)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-2))
