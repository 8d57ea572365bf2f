"""The entry point."""

import argparse
import importlib
import io
import sys
from collections.abc import Callable, Sequence

from oast_mm.errors import OastError
from oast_mm.installation import translate_import_errors
from oast_mm.version import __version__

_COMMANDS = (
    "segment", "eval", "export", "train", "test", "pseudo-label", "spread", "check-dataset", "cache-flow"
)  # fmt: skip


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="oast-mm", description="Mask the main object in every frame of a video."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = importlib.import_module(f"oast_mm.cli.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # an unencodable file name must not end a batch
        sys.stdout.reconfigure(errors="backslashreplace")
    return run_command(lambda: args.run(args))


def run_command(action: Callable[[], int | None]) -> int:
    """Run ``action``, turning errors that the user can correct into messages without a traceback."""
    try:
        with translate_import_errors():
            return action() or 0
    except (OastError, OSError) as error:
        for message in (error, *getattr(error, "__notes__", ())):
            print(f"error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
