"""Mask transforms, for ``inference.postprocessors`` and ``self_tuning.pseudo_labeler.transforms``."""

from oast_mm.tracking import identity_tracker

from . import frame_transforms, temporal_smoothing
