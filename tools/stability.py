"""Measure the temporal stability of masks: the IoU of consecutive masks after alignment by the flow."""

import argparse
import sys

from oast_mm.cli.main import run_command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", help="a directory of video files or of frame directories")
    parser.add_argument("masks", nargs="+", help="directories with <video>/<frame>.png for every frame")
    args = parser.parse_args()

    from oast_mm.apis.stability import measure_stability

    for masks in args.masks:
        print(f"{measure_stability(args.videos, masks):.2f}  {masks}", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(main))
