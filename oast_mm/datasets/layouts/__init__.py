"""A layout turns a dataset's directory into a list of `VideoEntry`."""

from . import (
    benchmarks,
    davis,
    directories,
    fbms,
    generated,
    generated_scenes,
    pseudo_labelled,
    referring,
    shifted,
)
from .base import Layout, Pattern, PatternLayout
from .listing import list_videos
