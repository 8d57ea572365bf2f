"""Measure and plot the distance between labeled and unlabeled features, as in the paper's figure 4."""

import argparse
import sys
from pathlib import Path

from oast_mm.cli.main import run_command
from oast_mm.cli.options import add_config, add_device, parse_positive_int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_config(parser)
    parser.add_argument(
        "checkpoints", nargs="+", help="such as one with adversarial training and one without"
    )
    parser.add_argument("-o", "--output", required=True, type=Path, help="the plot, as PNG, SVG or PDF")
    parser.add_argument("--frames", type=parse_positive_int, default=500, help="per domain")
    add_device(parser)
    args = parser.parse_args()

    from oast_mm.apis.feature_shift import extract_domain_features
    from oast_mm.apis.model_zoo import load_config
    from oast_mm.evaluation.shift import compute_distribution_shift
    from oast_mm.visualization.shift_plot import plot_shift

    cfg = load_config(args.config, args.cfg_options, args.data_root)
    features = {
        name: extract_domain_features(cfg, name, args.frames, args.device) for name in args.checkpoints
    }
    distances = {name: compute_distribution_shift(*domains) for name, domains in features.items()}
    for name, distance in distances.items():
        print(f"{distance:.4f}  {name}")
    plot_shift(args.output, features, distances)


if __name__ == "__main__":
    sys.exit(run_command(main))
