"""The full method on FBMS: tables 1 and 2."""

_base_ = [
    "../_base_/runtime.py",
    "../_base_/models/mobilevit3d.py",
    "../_base_/paper_training.py",
    "../_base_/benchmarks/fbms.py",
]
