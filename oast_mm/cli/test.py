"""Score a checkpoint on a config's test set, self-tuning on each video."""

import argparse

from .options import add_experiment, load_experiment_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    parser.add_argument("checkpoint", help="a file, or the name of a bundled model")
    parser.add_argument("--no-adapt", action="store_true", help="turn self-tuning off")
    parser.add_argument("--benchmark", help="test on this instead, such as fbms or davsod")
    parser.add_argument("--out", help="also save masks in this directory, as `oast-mm segment` does")
    parser.add_argument("--show-dir", help="save each frame with its mask drawn on it in this directory")
    parser.add_argument("--tta", action="store_true", help="also average over horizontally flipped views")


def run(args: argparse.Namespace) -> None:
    from oast_mm.apis.experiments import evaluate

    evaluate(
        load_experiment_config(args, args.benchmark),
        args.checkpoint,
        not args.no_adapt,
        args.out,
        args.show_dir,
        args.tta,
    )
