"""Train a model from a config."""

import argparse

from .options import add_experiment, load_experiment_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    parser.add_argument("--amp", action="store_true", help="float16 on CUDA, bfloat16 on a CPU")
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        default=False,
        metavar="FILE",
        help="default: the newest checkpoint",
    )


def run(args: argparse.Namespace) -> None:
    from oast_mm.apis.experiments import train

    train(load_experiment_config(args), args.amp, args.resume)
