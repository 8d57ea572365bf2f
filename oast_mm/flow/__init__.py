"""Optical flow: estimators, the pipeline that applies them to a video, and its cache."""
