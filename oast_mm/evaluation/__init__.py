"""Metric functions, benchmark protocols, and the mmengine metric over them."""
