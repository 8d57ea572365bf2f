"""Score a directory of predicted masks against ground truth."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions", metavar="PRED", help="holds <video>/<frame>.png; a directory or a zip file"
    )
    parser.add_argument("ground_truth", metavar="TRUTH", help="likewise")
    parser.add_argument(
        "--protocol",
        default="davis2016",
        help="davis2016 (default), davis2017, fbms, youtube-objects, labelled, davsod, saliency-pooled, "
        "ref-youtube-vos, ref-davis17 or mevis",
    )
    parser.add_argument("--layout", help="TRUTH is the root of this dataset, such as DAVIS2016 or FBMS")
    parser.add_argument("--split", help="the layout's split (default: its validation set)")
    parser.add_argument("--videos", type=Path, metavar="FILE", help="score only the videos in this list")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every metric to this file")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="also write an HTML page with curves and the worst frames"
    )


def run(args: argparse.Namespace) -> None:
    from oast_mm.evaluation.directories import Comparison
    from oast_mm.evaluation.table import format_table
    from oast_mm.fileio.atomic import write_json
    from oast_mm.fileio.text_files import read_split_list

    ground_truth, video_paths = args.ground_truth, {}
    if args.layout:
        from oast_mm.datasets.layouts import list_videos

        entries = list_videos(args.layout, args.ground_truth, split=args.split)
        ground_truth = {entry.name: entry.masks for entry in entries}
        video_paths = {entry.name: entry.path for entry in entries}
    comparison = Comparison(
        args.predictions, ground_truth, args.protocol, args.videos and read_split_list(args.videos)
    )
    report = comparison.build_report()
    print(format_table(report))
    if report["unscored"]:
        print(f"predicted, but not scored: {', '.join(report['unscored'])}", file=sys.stderr)
    if args.json:
        write_json(args.json, report)
    if args.report:
        from oast_mm.evaluation.page import write_page

        write_page(args.report, report, comparison, video_paths)
