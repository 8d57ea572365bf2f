"""Mask the main object, or the one that a text prompt describes, in every frame of each video."""

import argparse
import os
import sys
from pathlib import Path

from .options import add_model, build_inferencer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a video, a directory of frames, or a tree of either"
    )
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--save",
        default="masks",
        metavar="TYPES",
        help="any of masks,objects,tracks,probabilities,overlay,cutout,cutout-webm,cutout-png,coco "
        "(default: masks)",
    )
    parser.add_argument("--start", metavar="AT", help="seconds (12.5, 1:30) or a frame counted from 0 (120f)")
    parser.add_argument("--end", metavar="AT", help="likewise; the frame there is excluded")
    parser.add_argument(
        "--text",
        action="append",
        default=[],
        metavar="TEXT",
        help="mask what this describes; may repeat, and needs a ReferFormer checkpoint",
    )
    parser.add_argument("--no-adapt", action="store_true", help="turn self-tuning off")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace results of another input, request or version"
    )
    parser.add_argument("--refiner", metavar="DIR", help="the files of `best`'s SAM 2, instead of a download")
    add_model(parser)


def run(args: argparse.Namespace) -> int:
    from oast_mm.ops.text import normalize_text
    from oast_mm.outputs.directory import OutputDirectory
    from oast_mm.structures.frame_range import FrameRange
    from oast_mm.utils.startup import import_mmengine_for_inference, pause_garbage_collection

    # Invalid arguments are reported before the model takes seconds to load.
    frame_range, texts = FrameRange(args.start, args.end), [normalize_text(text) for text in args.text]
    output = OutputDirectory(args.output, [name.strip() for name in args.save.split(",")], {}, args.overwrite)
    discovery = output.discover_inputs(map(Path, args.inputs))
    # Under torchrun, every process finds the same errors.
    if os.environ.get("RANK", "0") == "0" or not discovery.videos:
        for error in discovery.errors:
            _print_error(str(error))
    if not discovery.videos:
        return 1

    with pause_garbage_collection():
        import_mmengine_for_inference()
        from oast_mm.apis.batch import Batch, shard_videos
        from oast_mm.apis.requests import build_request, load_default_settings

    failed = bool(discovery.errors)
    with shard_videos(discovery.videos) as videos:
        args.model = args.model or ("referformer" if texts else None)
        settings = dict(adapt=not args.no_adapt, refiner=args.refiner)
        batch = Batch(build_inferencer(args, **settings), output, texts, frame_range)
        output.request = build_request(
            args.model, args.checkpoint, encoder=args.encoder, options=args.cfg_options, **settings
        )
        output.default_settings = load_default_settings
        for number, video in enumerate(videos, start=1):
            if message := batch.segment_video(video, f"[{number}/{len(videos)}] {video.name}"):
                _print_error(message)
                failed = True
    return int(failed)


def _print_error(message: str) -> None:
    print("error:", *message.splitlines(), file=sys.stderr, flush=True)
