"""A synthetic domain shift: the unlabeled clips have a color cast. Compare `model.domain_weight=0`."""

_base_ = "oast_mobilevit3d.py"

# The paper's 1e-4 suits a schedule thousands of times longer.
model = dict(domain_weight=1.0, decoder=dict(max_channels=16), discriminator=dict(upscale=4))
train_cfg = dict(unlabelled_dataloader=dict(batch_size=4))
# A lagging discriminator makes the domains oscillate, and a saturated one gives no gradient. It therefore
# has a high learning rate and weight decay, and both networks have low momentum.
optim_wrapper = dict(
    optimizer=dict(lr=2e-3, betas=(0.5, 0.99)),
    paramwise_cfg=dict(custom_keys=dict(discriminator=dict(lr_mult=5, decay_mult=300))),
)
val_cfg = val_dataloader = val_evaluator = None
default_hooks = dict(checkpoint=dict(save_best=None))
