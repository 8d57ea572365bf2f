"""Table 1, row 4."""

_base_ = "table1_scales.py"

inference = dict(flip=True)
