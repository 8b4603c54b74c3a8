"""The command line."""

import atexit
import gc
import signal
from collections.abc import Sequence
from importlib import import_module

from gpuseg.cli import messages
from gpuseg.cli.parser import build_parser

INTERRUPTED = 128 + signal.SIGINT  # as shells report it


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = build_parser().parse_args(argv)
    atexit.register(gc.freeze)  # a last search for garbage takes a twentieth of a short command
    try:
        with messages.plain_notices():
            # Imported now, so that `--help` does not wait for GDAL.
            return import_module(f"gpuseg.cli.{args.command}").run(args)
    except KeyboardInterrupt:
        messages.say("interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        return 1
    except Exception as error:
        messages.failure(error)
        return 1
