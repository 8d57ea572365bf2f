"""The OpenMMLab-style entry point for `oast-mm pseudo-label`."""

import sys

from oast_mm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["pseudo-label", *sys.argv[1:]]))
