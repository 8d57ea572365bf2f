"""Overlays, plots and result writers."""
