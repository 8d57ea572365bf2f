"""Predictors and their per-video sessions, which turn frames and prompts into results."""
