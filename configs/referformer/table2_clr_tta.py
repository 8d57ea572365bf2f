"""Table 2, row 3."""

_base_ = "table2_clr.py"

inference = dict(scales=(288, 352, 448, 512, 640), flip=True)
