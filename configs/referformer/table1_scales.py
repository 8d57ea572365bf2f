"""Table 1, row 3."""

_base_ = "baseline.py"

inference = dict(scales=(288, 352, 448, 512, 640))
