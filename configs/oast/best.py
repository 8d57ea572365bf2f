"""`balanced` on every frame, with each mask refined by SAM 2. For a larger one, change `pretrained`."""

_base_ = "balanced.py"

inference = dict(
    key_frames=dict(gap=1),
    refiner=dict(
        type="SAM2Refiner",
        pretrained="facebook/sam2.1-hiera-tiny",
        size=512,
        weight=0.5,
        prompt_scale=0.3,
        thin_structure_width=11,
    ),
)
