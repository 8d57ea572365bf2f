"""Imported by the registry on first use."""

from . import losses, mean_teacher, schedule
from .pseudo_labels import consensus, labeler, line_segments, tracking

__all__ = ["consensus", "labeler", "line_segments", "losses", "mean_teacher", "schedule", "tracking"]
