"""Compute the flow of a config's datasets ahead of training and testing."""

import argparse

from oast_mm.errors import ConfigError

from .options import add_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--only", choices=["train", "unlabelled", "val", "test"], help="process only this dataset"
    )


def run(args: argparse.Namespace) -> None:
    from oast_mm.apis.dataset_tools import fill_flow_cache, get_dataset_configs
    from oast_mm.apis.model_zoo import load_config

    cfg = load_config(args.config, args.cfg_options, args.data_root)
    if "flow" not in cfg:
        raise ConfigError(f"{args.config}: this model uses no flow")
    for role, dataset in get_dataset_configs(cfg, args.only).items():
        print(f"{role}: computed flow for {fill_flow_cache(dataset, cfg.flow)} frames", flush=True)
