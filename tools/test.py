"""The OpenMMLab-style entry point for `oast-mm test`."""

import sys

from oast_mm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
