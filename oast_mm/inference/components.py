"""Imported by the registry on first use."""

from . import referring, unsupervised

__all__ = ["referring", "unsupervised"]
