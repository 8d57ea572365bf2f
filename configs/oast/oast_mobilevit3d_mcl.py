"""The full method on MCL: table 2."""

_base_ = [
    "../_base_/runtime.py",
    "../_base_/models/mobilevit3d.py",
    "../_base_/paper_training.py",
    "../_base_/benchmarks/mcl.py",
]
