"""Read every frame and mask of a dataset, report errors, and draw samples."""

import argparse
import sys
from pathlib import Path

from .options import add_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a config file or, with --layout, a dataset's root")
    parser.add_argument("--layout", help="such as DAVIS2016, FBMS, VideoFolder or Stills")
    parser.add_argument("--split", help="for a benchmark's layout (default: val)")
    parser.add_argument("--masks", help="for the layout VideoFolder")
    parser.add_argument("--data-root", help="the directory that replaces `data/` in the config's paths")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PNG", help="write a grid of samples to this image"
    )
    add_overrides(parser)


def run(args: argparse.Namespace) -> int:
    from oast_mm.apis import dataset_tools as tools
    from oast_mm.apis.model_zoo import load_config
    from oast_mm.datasets.layouts import list_videos
    from oast_mm.visualization.contact_sheet import write_contact_sheet

    if args.layout:
        videos_by_source = {
            args.layout: list_videos(args.layout, args.path, split=args.split, masks=args.masks)
        }
    else:
        cfg = load_config(args.path, args.cfg_options, args.data_root)
        videos_by_source = tools.list_configured_videos(cfg)
    errors = []
    for name, videos in videos_by_source.items():
        report = tools.validate_videos(videos)
        print(f"{name}: {report.format_summary()}", flush=True)
        errors += report.errors
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    if args.output and not errors:
        has_training_data = not args.layout and cfg.get("train_dataloader")
        samples = (
            tools.draw_training_samples(cfg)
            if has_training_data
            else tools.draw_labeled_samples(next(iter(videos_by_source.values())))
        )
        write_contact_sheet(args.output, samples)
        print(f"samples: {args.output}")
    return int(bool(errors))
