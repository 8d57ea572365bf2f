"""Write a model and its preprocessing as ONNX, and verify it against PyTorch."""

import argparse
from pathlib import Path

from oast_mm.errors import OutputError

from .options import add_model, build_inferencer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE.onnx")
    parser.add_argument(
        "--tune-on", type=Path, metavar="VIDEO", help="export the model as self-tuned on this video"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_model(parser)


def run(args: argparse.Namespace) -> None:
    if args.output.is_dir() or (args.output.exists() and not args.overwrite):
        raise OutputError(
            f"{args.output}: already exists; choose another path, or pass --overwrite to replace a file"
        )

    from oast_mm.apis.export import export
    from oast_mm.deploy.onnx_files import require_onnxruntime

    require_onnxruntime()
    difference = export(build_inferencer(args), args.output, args.tune_on)
    print(f"{args.output}: its probabilities are within {difference:.1e} of PyTorch's")
