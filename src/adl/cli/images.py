"""``adl inpaint`` and ``adl denoise``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adl._io.pictures.picture import Picture


def add_commands(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add ``inpaint`` and ``denoise``."""

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        parser = subparsers.add_parser(name, help=summary, description=summary.capitalize())
        parser.add_argument("image", type=Path, help="a picture file, or a TIFF stack")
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
    from adl.cli.masks import lay_over, read_masks
    from adl.cli.no_data import inpaint_around

    pictures = _read(arguments, arguments.mask)
    masks = [plane for own in lay_over(read_masks(arguments.mask), pictures) for plane in own]

    def restore(number: int, pixels: Any, no_data: float | None, **options: Any) -> Any:
        return inpaint_around(no_data, pixels, masks[number] ^ arguments.invert_mask, **options)

    _restore(arguments, pictures, restore)


def _denoise(arguments: argparse.Namespace) -> None:
    from adl.cli.no_data import denoise_around

    def restore(number: int, pixels: Any, no_data: float | None, **options: Any) -> Any:
        return denoise_around(no_data, pixels, arguments.sigma, **options)

    _restore(arguments, _read(arguments), restore)


def _read(arguments: argparse.Namespace, *other_inputs: Path) -> list[Picture]:
    """The pictures, once it is known that the output can take them."""
    from adl._io.pictures.files import check_writable, read_pictures
    from adl.cli.outputs import check_output

    check_output(arguments.output, [arguments.image, *other_inputs])
    pictures = read_pictures(arguments.image)
    check_writable(arguments.output, *pictures)
    return pictures


def _restore(
    arguments: argparse.Namespace, pictures: list[Picture], restore: Callable[..., Any]
) -> None:
    """Restore each slice, numbered through the file, and write them all."""
    import numpy as np

    from adl._estimator.progress import progress_bar
    from adl._io.pictures.files import write_picture

    total, number = sum(len(picture.slices) for picture in pictures), 0
    verbose = sys.stderr.isatty() and not arguments.quiet
    options = {"method": arguments.method, "n_jobs": arguments.jobs, "channel_axis": -1}
    options["verbose"] = verbose and total == 1
    restored = []
    with progress_bar(total, "Restoring", verbose and total > 1, "slice") as bar:
        for picture in pictures:
            slices = np.require(picture.slices, requirements="W")  # in place, to spare memory
            own = options | {"no_data": picture.no_data, "has_alpha": picture.has_alpha}
            for pixels in slices:
                try:
                    pixels[...] = restore(number, pixels, **own)
                except ValueError as error:
                    place = f"slice {number + 1} of {total}: " if total > 1 else ""
                    raise ValueError(f"{place}{error}") from error
                number += 1
                bar.update()
            restored.append(picture.with_slices(slices))
    write_picture(arguments.output, *restored)
