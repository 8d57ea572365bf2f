"""Sparsely labeled DAVIS training videos. Every fifth is held out, for hyperparameter selection."""

videos = dict(type="VideoFolder", root="data/davis-train/videos", masks="data/davis-train/masks")
set_aside = ["bmx-bumps", "dance-jump", "hike", "mallard-fly", "rollerblade", "swing"]
