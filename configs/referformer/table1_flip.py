"""Table 1, row 2."""

_base_ = "baseline.py"

inference = dict(flip=True)
