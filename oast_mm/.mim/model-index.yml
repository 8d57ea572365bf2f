# mmengine reads this file and `configs` beside it to resolve `_base_ = "oast_mm::..."`.
Import: []
