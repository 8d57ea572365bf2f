"""Table 3: steps 1 to 3. Testing and pseudo-labeling use test-time augmentation."""

_base_ = "table2_clr_tta.py"

valid = dict(_base_.ref_youtube_vos, split="valid")
rounds = [dict(label=[]), dict(label=[valid], options={"train_dataloader.sampler.stages": [dict(epochs=5)]})]
