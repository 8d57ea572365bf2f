"""`python -m oast_mm`, which is the form that `torchrun` starts."""

import sys

from .cli.main import main

sys.exit(main())
