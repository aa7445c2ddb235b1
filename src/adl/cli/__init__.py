"""The ``adl`` command.

Each module adds its commands with ``add_commands(subparsers)`` and sets ``run`` on them.
They import the library inside ``run``, so that ``adl --help`` needs no NumPy.
"""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence

from adl.cli import demo, images, models

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status; a failure is one line on standard error."""
    parser = argparse.ArgumentParser(prog="adl", description="Learned sparse models.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (models, images, demo):
        module.add_commands(subparsers)
    arguments = parser.parse_args(argv)
    # The decoders log, and Pillow warns of, each flaw of a damaged file before the error we report.
    for decoder in ("tifffile", "imagecodecs"):
        logging.getLogger(decoder).disabled = True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            arguments.run(arguments)
    except (OSError, ValueError, MemoryError) as error:
        print(f"adl: error: {_one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("adl: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__
