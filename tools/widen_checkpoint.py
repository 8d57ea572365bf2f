"""Initialize a config's model from a checkpoint with fewer input channels, output channels or modules."""

import argparse
from pathlib import Path

import torch

from oast_mm.apis.model_zoo import BUNDLED_WEIGHTS, load_config
from oast_mm.cli.main import run_command
from oast_mm.fileio.checkpoints import read_checkpoint, write_checkpoint
from oast_mm.registry import MODELS, build_component

_NEW_WEIGHT_SCALE = 0.3  # so that new inputs and branches change the pretrained function little


def widen_checkpoint(config: str, source: str, output: Path) -> None:
    """New output channels repeat the existing ones. New inputs and normalization scales start small."""
    state = build_component(MODELS, load_config(config).model).state_dict()
    weights = read_checkpoint(BUNDLED_WEIGHTS.get(source, Path(source)))["state_dict"]
    for key, initial in state.items():
        if (weight := weights.get(key)) is None:
            if key.endswith("detail_projection.bn.weight"):
                initial *= _NEW_WEIGHT_SCALE**2
        elif weight.shape == initial.shape:
            initial.copy_(weight)
        elif len(weight) != len(initial):
            initial.copy_(weight[torch.arange(len(initial)) % len(weight)])
        else:
            initial.mul_(_NEW_WEIGHT_SCALE)[:, : weight.shape[1]] = weight
    write_checkpoint(output, dict(state_dict=state))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("checkpoint", help="a file, or a bundled model's name")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    return run_command(lambda: widen_checkpoint(args.config, args.checkpoint, args.output))


if __name__ == "__main__":
    raise SystemExit(main())
