"""Run a config's pseudo-label rounds: predict, label, fine-tune, repeat. Run it again to resume."""

import argparse

from .options import add_experiment, load_experiment_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    parser.add_argument(
        "--checkpoint", help="initial weights of every round (default: the config's load_from)"
    )
    parser.add_argument("--amp", action="store_true", help="train with mixed precision")


def run(args: argparse.Namespace) -> None:
    from oast_mm.apis.rounds import run_rounds

    if args.checkpoint:
        args.cfg_options = [*args.cfg_options, f"load_from={args.checkpoint}"]
    print(f"weights: {run_rounds(load_experiment_config(args), args.amp)}")
