"""The OpenMMLab-style entry point for `oast-mm train`."""

import sys

from oast_mm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
