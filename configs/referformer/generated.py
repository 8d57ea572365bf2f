"""The baseline on synthetic scenes: the quick model with three queries, more iterations and two scales."""

_base_ = "../quick/referformer.py"

# Each query specializes on one object early, so only its score must depend on the text.
model = dict(transformer=dict(queries=3), loss=dict(weights=dict(ce=20, mask=2)))
optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_dataloader = dict(
    dataset=dict(
        pipeline=[dict(type="RandomClipView", scales=(56, 64), crop_prob=0), dict(type="PackClipInputs")]
    )
)
train_cfg = dict(max_iters=3000)
test_dataloader = dict(dataset=dict(source=dict(clips=100)))
