"""Table 4, row 1: self-tuning with cross-entropy alone."""

_base_ = "oast_mobilevit3d.py"

self_tuning = dict(losses=[dict(type="PseudoLabelCrossEntropy")])
