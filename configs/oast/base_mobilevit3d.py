"""Table 3, row 1: neither adversarial training nor self-tuning."""

_base_ = "online_mobilevit3d.py"

self_tuning = None
