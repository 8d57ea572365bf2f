"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

if TYPE_CHECKING:
    from mmengine.config import Config

    from oast_mm.apis.inferencer import Inferencer


class _InferencerSettings(TypedDict, total=False):
    adapt: bool
    refiner: str | None


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="NAME_OR_CONFIG", help="fast, balanced (default), best, or a config file"
    )
    parser.add_argument("--checkpoint", metavar="FILE", help="weights to use instead of the bundled ones")
    parser.add_argument("--encoder", metavar="DIR", help="the frozen encoder's files, instead of a download")
    add_device(parser)
    add_overrides(parser)


def build_inferencer(args: argparse.Namespace, **settings: Unpack[_InferencerSettings]) -> Inferencer:
    from oast_mm.apis.inferencer import Inferencer

    shared = dict(device=args.device, encoder=args.encoder, options=args.cfg_options)
    return Inferencer(args.model, args.checkpoint, **shared, **settings)


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a bundled model")
    parser.add_argument("--data-root", help="the directory that replaces `data/` in the config's paths")
    add_overrides(parser)


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="override settings of the config"
    )


def add_experiment(parser: argparse.ArgumentParser) -> None:
    """Add the options that training and testing share."""
    add_config(parser)
    parser.add_argument("--work-dir", help="for logs and checkpoints (default: work_dirs/<config's name>)")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)


def load_experiment_config(args: argparse.Namespace, benchmark: str | None = None) -> Config:
    from oast_mm.apis.model_zoo import load_config

    cfg = load_config(args.config, args.cfg_options, args.data_root, benchmark)
    cfg.launcher = args.launcher
    cfg.work_dir = (
        args.work_dir
        or cfg.get("work_dir")
        or str(Path("work_dirs", Path(args.config.rpartition("::")[2]).stem))
    )
    return cfg
