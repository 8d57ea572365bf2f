"""Table 3, row 3: adversarial training alone."""

_base_ = "oast_mobilevit3d.py"

self_tuning = None
