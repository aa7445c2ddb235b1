"""``adl demo``."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add ``demo``."""
    summary = "learn a dictionary on bundled digits, classify them and draw the atoms"
    parser = subparsers.add_parser("demo", help=summary, description=summary.capitalize())
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("adl-demo"),
        metavar="FOLDER",
        help="where the pictures go (default: %(default)s)",
    )
    parser.set_defaults(run=_demo)


def _demo(arguments: argparse.Namespace) -> None:
    from adl.cli.digits import run

    run(arguments.output)
