"""``adl inpaint`` and ``adl denoise``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add ``inpaint`` and ``denoise``."""

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        parser = subparsers.add_parser(name, help=summary, description=summary.capitalize())
        parser.add_argument("image", type=Path, help="a PNG, JPEG, TIFF or BMP file")
        parser.add_argument(
            "-o",
            "--output",
            type=Path,
            required=True,
            metavar="FILE",
            help="the file to write; its ending chooses the format",
        )
        parser.add_argument(
            "--method",
            choices=["adl", "ksvd", "bayesian-ksvd"],
            default="adl",
            help="the model to learn from the picture (default: %(default)s)",
        )
        parser.add_argument("--jobs", type=int, help="threads (default: all usable cores)")
        parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")
        return parser

    inpaint = add("inpaint", "fill in the missing pixels of a picture")
    inpaint.add_argument("mask", type=Path, help="a picture of the same size, white where missing")
    inpaint.add_argument("--invert-mask", action="store_true", help="black marks what is missing")
    inpaint.set_defaults(run=_inpaint)

    denoise = add("denoise", "remove noise from a picture")
    denoise.add_argument(
        "--sigma",
        type=float,
        help="standard deviation of the noise in the file's units, where white is 255 "
        "at 8 bits and 65535 at 16 (default: estimated)",
    )
    denoise.set_defaults(run=_denoise)


def _inpaint(arguments: argparse.Namespace) -> None:
    from adl._image_files import read_mask
    from adl.image import inpaint

    def restore(pixels: Any, **options: Any) -> Any:
        missing = read_mask(arguments.mask) ^ arguments.invert_mask
        if missing.shape != pixels.shape[:2]:
            raise ValueError(
                f"the mask is {missing.shape[1]}x{missing.shape[0]} pixels "
                f"but the image is {pixels.shape[1]}x{pixels.shape[0]}"
            )
        return inpaint(pixels, missing, **options)

    _restore_file(arguments, restore, arguments.mask)


def _denoise(arguments: argparse.Namespace) -> None:
    from adl.image import denoise

    _restore_file(arguments, lambda pixels, **options: denoise(pixels, arguments.sigma, **options))


def _restore_file(arguments: argparse.Namespace, restore: Callable[..., Any], *masks: Path) -> None:
    from adl._image_files import check_writable, read_picture, write_picture
    from adl.cli.outputs import check_output

    check_output(arguments.output, [arguments.image, *masks])
    picture = read_picture(arguments.image)
    check_writable(arguments.output, picture)
    restored = restore(
        picture.pixels,
        method=arguments.method,
        channel_axis=picture.channel_axis,
        has_alpha=picture.has_alpha,
        n_jobs=arguments.jobs,
        verbose=sys.stderr.isatty() and not arguments.quiet,
    )
    write_picture(arguments.output, picture._replace(pixels=restored))
