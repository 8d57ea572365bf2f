"""Table 3, row 5: the full method on a 3D ResNet-101."""

_base_ = "oast_mobilevit3d.py"

model = dict(backbone=dict(_delete_=True, type="ResNet3D", depth=101), decoder=dict(block="residual"))
