"""Propagate a few ground-truth masks to the other frames with SAM 2, to make a training set."""

import argparse
from pathlib import Path

from oast_mm.errors import InputError, OutputError

from .options import add_device, parse_positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("videos", help="a directory of video files or of frame directories")
    parser.add_argument("masks", help="ground-truth masks, as <video>/<frame>.png")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("-o", "--output", type=Path, help="a new directory for all the masks")
    mode.add_argument("--check", action="store_true", help="write nothing; score against held-out masks")
    parser.add_argument("--rough", help="another model's masks, to refine instead of warping along the flow")
    parser.add_argument(
        "--every", type=parse_positive_int, default=1, metavar="N", help="label every Nth frame"
    )
    parser.add_argument(
        "--refiner", default="facebook/sam2.1-hiera-tiny", help="a SAM 2 model's name or directory"
    )
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    from statistics import mean

    from oast_mm.apis.label_propagation import LabelPropagator
    from oast_mm.datasets.layouts.directories import VideoFolder
    from oast_mm.models.refiners.sam2 import SAM2Refiner
    from oast_mm.utils.devices import select_device

    if args.output and args.output.exists() and any(args.output.iterdir()):
        raise OutputError(f"{args.output}: is not empty; choose a new directory")
    videos = VideoFolder(args.videos, args.masks).videos()
    coarse_videos = (
        {video.name: video for video in VideoFolder(args.videos, args.rough).videos()} if args.rough else {}
    )
    propagator = LabelPropagator(SAM2Refiner(args.refiner, device=select_device(args.device)), args.every)
    if not args.check:
        for video in videos:
            count = propagator.write_masks(video, coarse_videos.get(video.name), args.output / video.name)
            print(f"{video.name}: {len(video.masks)} ground-truth masks, {count} model-labeled", flush=True)
        return
    scores = [
        video_scores
        for video in videos
        if (video_scores := propagator.evaluate_holdout(video, coarse_videos.get(video.name)))
    ]
    if not scores:
        raise InputError(
            f"{args.masks}: no held-out mask is within the propagation distance; label nearby frames"
        )
    print(
        f"J&F {mean(map(mean, scores)):.1f} on {sum(map(len, scores))} held-out masks of {len(scores)} videos"
    )
