"""The full method on DAVIS-2016: tables 1 and 2, and the last rows of tables 3 and 4."""

_base_ = [
    "../_base_/runtime.py",
    "../_base_/models/mobilevit3d.py",
    "../_base_/paper_training.py",
    "../_base_/benchmarks/davis2016.py",
]
