"""The ``adl`` command. A command's module loads when it runs, so ``adl --help`` needs no NumPy."""

import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from adl.cli.arguments import build_parser

FAILURES = (OSError, ValueError, MemoryError)
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status; a failure is one line on standard error."""
    arguments = build_parser().parse_args(argv)
    # The decoders log, and Pillow warns of, each flaw of a damaged file before the error we report.
    for decoder in ("tifffile", "imagecodecs", "nibabel.global"):
        logging.getLogger(decoder).disabled = True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            getattr(import_module(f"adl.cli.{arguments.module}"), arguments.command)(arguments)
    except FAILURES as error:
        print(f"adl: error: {one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("adl: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0


def one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__
